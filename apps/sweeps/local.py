"""A slot on this machine."""

import threading
from collections.abc import Mapping

from apps.sweeps.plan import Cell
from apps.sweeps.scheduling import Failure
from apps.workbench.jobs import Computation
from apps.workbench.processes import WorkerProcess
from apps.workbench.runs import Run
from apps.workbench.worker import Ended, Task

_CRASHED = Failure(
    "The run crashed, perhaps for lack of memory or on a damaged file. Try smaller settings or fewer jobs.",
    lost=True,
)


class LocalSlot:
    """One worker process, which keeps its libraries and models from one cell to the next."""

    def __init__(self, modules: Mapping[str, str], threads: int) -> None:
        self._modules, self._threads = modules, threads
        self._worker: WorkerProcess | None = None
        self._closed = False
        self._lock = threading.Lock()

    def is_ready(self) -> bool:
        return True

    def run(self, cell: Cell) -> Run | Failure:
        return self.perform(cell.task)

    def perform(self, task: Task) -> Run | Failure:
        with self._lock:
            if self._closed:
                return _CRASHED
            worker = self._worker = self._worker or WorkerProcess(self._modules, self._threads)
        worker.start(Computation(task))
        run = None
        while (event := worker.events.get()) is not None and not isinstance(event, Ended):
            run = event if isinstance(event, Run) else run
        if event is None or event.how == "failed":
            self._retire()  # a bug may have left it, or its GPU, in any state
        return run or (_CRASHED if event is None else Failure(event.message))

    def _retire(self) -> None:
        with self._lock:
            if self._worker:
                self._worker.kill()
            self._worker = None

    def close(self) -> None:
        self._closed = True
        self._retire()
