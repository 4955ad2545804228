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
from apps.workbench.settings import has_header
from backend.errors import InputError, MissingDependencyError

STOP = "stop"


@dataclass(frozen=True)
class Task:
    """A run, or by its `purpose`:

    preview: a look at the one upload in `values`
    preload: a call of the experiment's `preload`
    warm: a small run whose result is dropped, for the sake of what it loads
    """

    tab: str
    experiment: str
    values: Mapping[str, Any] = field(default_factory=dict)
    from_run: Path | None = None
    purpose: Literal["run", "preview", "preload", "warm"] = "run"

    @property
    def target(self) -> tuple[str, str]:
        return self.tab, self.experiment


@dataclass(frozen=True)
class Ended:
    """A task's last event."""

    how: Literal["done", "stopped", "refused", "failed"]
    message: str = ""


STOPPED = Ended("stopped", "Stopped.")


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
        registry, task, stop = tasks.get()
        with closing(perform(registry, task)) as steps:
            for event in steps:
                if isinstance(event, Ended):
                    break
                if event is not None:
                    send(events, event)
                if stop.is_set():
                    event = STOPPED
                    break
        send(events, event)  # after the experiment's `finally` blocks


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


def perform(registry: Registry, task: Task) -> Generator[Any, None, None]:
    """The task's events, the last of them `Ended`. None is a step with nothing to show."""
    try:
        yield from _events(registry, task)
        ended = Ended("done")
    except (InputError, MissingDependencyError) as error:
        ended = Ended("refused", str(error))
    except MemoryError:
        ended = Ended("refused", "The run ran out of memory. Use a smaller input or smaller settings.")
    except Exception as error:
        traceback.print_exc(file=sys.stderr)
        ended = Ended(
            "failed", f"The run met a bug ({type(error).__name__}). The server's log has the details."
        )
    yield ended


def _events(registry: Registry, task: Task) -> Generator[Any, None, None]:
    tab = registry.tab(task.tab)
    experiment = tab.experiment(task.experiment)
    if task.purpose == "run":
        yield from execute(tab, experiment, task.values, task.from_run)
    elif task.purpose == "warm":
        with closing(execute(tab, experiment, task.values)) as events:
            yield from (None for _ in events)
    elif task.purpose == "preload" and experiment.preload:
        pkgutil.resolve_name(experiment.preload)()
    else:
        for control in controls_of(experiment.settings):
            if control.name in task.values and control.hints.preview:
                header = has_header(task.values.get("header", "auto"))
                yield control.hints.preview(task.values[control.name], header)
