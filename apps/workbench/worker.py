"""The worker process. It owns the models, takes one task at a time and sends back events.

Messages are pickles on its standard input and output. Both ends are this program.
"""

import os
import pickle
import pkgutil
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal

from apps.workbench.controls import controls_of
from apps.workbench.execution import execute
from apps.workbench.registry import Registry
from backend.errors import InputError, MissingDependencyError

STOP = "stop"


@dataclass(frozen=True)
class Task:
    """A run or, with `preview` set to the name of an upload in `values`, a look at that upload."""

    tab: str
    experiment: str
    values: Mapping[str, Any] = field(default_factory=dict)
    from_run: Path | None = None
    preview: str | None = None
    preload: bool = False  # only load the experiment's models

    @property
    def target(self) -> tuple[str, str]:
        return self.tab, self.experiment


@dataclass(frozen=True)
class Ended:
    """A task's last event."""

    how: Literal["done", "stopped", "refused", "failed"]
    message: str = ""


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def main() -> None:
    # Libraries print to standard output, so the events get a private copy of it.
    events = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    tasks: queue.SimpleQueue[tuple[Registry, Task, threading.Event]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(os.dup(0), "rb"), tasks), daemon=True).start()
    while True:
        send(events, _perform(*tasks.get(), events))


def _listen(pipe: IO[bytes], tasks: "queue.SimpleQueue[tuple[Registry, Task, threading.Event]]") -> None:
    stop = threading.Event()
    try:
        while True:
            message = pickle.load(pipe)
            if message == STOP:
                stop.set()
            else:
                modules, task = message
                stop = threading.Event()
                tasks.put((Registry(modules), task, stop))
    except EOFError:
        os._exit(0)  # the parent is gone


def _perform(registry: Registry, task: Task, stop: threading.Event, pipe: IO[bytes]) -> Ended:
    try:
        with closing(_events(registry, task)) as events:
            for event in events:
                send(pipe, event)
                if stop.is_set():
                    return Ended("stopped", "Stopped.")
    except (InputError, MissingDependencyError) as error:
        return Ended("refused", str(error))
    except MemoryError:
        return Ended("refused", "The run ran out of memory. Use a smaller input or smaller settings.")
    except Exception as error:
        traceback.print_exc(file=sys.stderr)
        return Ended(
            "failed", f"The run met a bug ({type(error).__name__}). The server's log has the details."
        )
    return Ended("done")


def _events(registry: Registry, task: Task) -> Generator[Any, None, None]:
    tab = registry.tab(task.tab)
    experiment = tab.experiment(task.experiment)
    if task.preload and experiment.preload:
        pkgutil.resolve_name(experiment.preload)()
        return
    if task.preview is None:
        yield from execute(tab, experiment, task.values, task.from_run)
        return
    for control in controls_of(experiment.settings):
        if control.name == task.preview and control.hints.preview:
            yield control.hints.preview(Path(task.values[control.name]))
