"""The heavy lane's worker on a ZeroGPU Space, where a GPU is lent only to a `spaces.GPU` function."""

import os
import queue
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any

from apps.workbench.jobs import Computation
from apps.workbench.registry import Registry
from apps.workbench.worker import STOPPED, Ended, Task, perform
from backend.limits import GPU_SECONDS


def on_zero_gpu() -> bool:
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def _perform(modules: Mapping[str, str], task: Task) -> Iterator[Any]:
    yield from perform(Registry(modules), task)


def gpu_workers(modules: Mapping[str, str]) -> Callable[[], "GpuWorker"]:
    """Call this before Gradio launches: a Space does not start without a decorated function."""
    import spaces

    on_gpu = spaces.GPU(duration=GPU_SECONDS.value)(_perform)
    return lambda: GpuWorker(modules, on_gpu)


class GpuWorker:
    """`spaces` forks a process for the run and kills it when its time is up. A thread relays its events."""

    def __init__(self, modules: Mapping[str, str], on_gpu: Callable[..., Any]) -> None:
        self._modules, self._on_gpu = modules, on_gpu
        self._stop = threading.Event()
        self.events: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def start(self, computation: Computation) -> None:
        self._stop = threading.Event()
        arguments = (self._relay, computation.task, self._stop)
        threading.Thread(target=computation.context.run, args=arguments, daemon=True).start()

    def _relay(self, task: Task, stop: threading.Event) -> None:
        ended = STOPPED
        try:
            with closing(self._on_gpu(self._modules, task)) as events:
                for event in events:
                    if isinstance(event, Ended):
                        ended = event  # held back until the GPU has been returned
                    elif stop.is_set():
                        break
                    elif event is not None:
                        self.events.put(event)
        except Exception as error:  # a spent quota, a busy cluster or a run past its time
            said = re.sub(r"<[^>]*>", "", str(getattr(error, "message", error))).rstrip(". ")
            remedy = f"A run has {GPU_SECONDS.value} s of GPU. Try smaller settings, or try later."
            ended = Ended("refused", f"ZeroGPU says: {said}. {remedy}")
        self.events.put(ended)

    def ask_to_stop(self) -> None:
        self._stop.set()

    def kill(self) -> None:
        """Only `spaces` can kill its process. The lane goes on with a new worker."""
        self._stop.set()

    def is_alive(self) -> bool:
        return True

    def megabytes(self) -> float:
        return 0.0
