"""A lane: a queue of jobs, and the worker process that serves them in turn."""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from apps.workbench.jobs import Job
from apps.workbench.locations import ROOT
from apps.workbench.worker import STOP, Ended, Task, send

STOP_GRACE_SECONDS = 1.0  # then the worker is killed
IDLE_SECONDS = 600.0  # then the worker exits and gives its memory back
_POLL_SECONDS = 0.05

# Threads that spin while they wait make a run many times slower once a browser has a core. Threads that
# sleep at once halve a small transformer's speed.
_BRIEF_SPIN = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "20000"}


class WorkerProcess:
    """A fresh interpreter, so it shares no threads or memory with the UI."""

    def __init__(self, threads: int) -> None:
        budget = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        search_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from apps.workbench.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_BRIEF_SPIN, **os.environ, **budget, "PYTHONPATH": search_path},
        )
        self.served: set[tuple[str, str]] = set()  # the tabs and experiments that it has been sent
        self.events: queue.SimpleQueue[Any] = queue.SimpleQueue()  # None once the process has ended
        threading.Thread(target=self._receive, daemon=True).start()

    def _receive(self) -> None:
        assert self.process.stdout
        with self.process.stdout as pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                self.events.put(pickle.load(pipe))
        self.events.put(None)

    def send(self, message: object) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):  # a dead worker shows as the end of its events
            send(self.process.stdin, message)

    def kill(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()


class Lane:
    def __init__(self, modules: Mapping[str, str], threads: int) -> None:
        self._modules, self._threads = modules, threads
        self._waiting: deque[Job] = deque()
        self._changed = threading.Condition()
        self._worker: WorkerProcess | None = None
        self._current: Job | None = None
        self._closed = False
        threading.Thread(target=self._serve, daemon=True).start()

    @property
    def is_cold(self) -> bool:
        """Whether the next job would have to wait for a worker to start and load its libraries."""
        return self._worker is None and not self._waiting

    def submit(self, task: Task) -> Job:
        job = Job(task)
        with self._changed:
            for other in filter(None, [self._current, *self._waiting]):
                if other.task.preload and other.task.target != task.target:
                    other.stop()
            self._waiting.append(job)
            self._changed.notify()
        return job

    def preload(self, task: Task) -> Job | None:
        """Submit `task` if the lane is idle, and a run of anything else would lose nothing by killing it."""
        with self._changed:
            busy = self._waiting or (self._current and not self._current.snapshot.ended)
            served = self._worker.served if self._worker else set()
            if busy or task.target in served or any(tab != task.tab for tab, _ in served):
                return None
            return self.submit(task)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for job in self._waiting:
                job.stop()
            self._changed.notify()
            self._retire_worker()

    def _serve(self) -> None:
        while True:
            with self._changed:
                if not self._changed.wait_for(lambda: self._waiting or self._closed, IDLE_SECONDS):
                    self._retire_worker()
                    continue
                if self._closed:
                    return
                job = self._current = self._waiting.popleft()
            if job.begin():
                try:
                    job.receive(self._perform(job))
                except OSError as error:
                    job.receive(Ended("failed", f"No worker process could start: {error.strerror}."))
            self._current = None

    def _perform(self, job: Job) -> Ended:
        with self._changed:
            if self._worker is None or self._worker.process.poll() is not None:
                self._retire_worker()
                self._worker = WorkerProcess(self._threads)
            worker = self._worker
            worker.served.add(job.task.target)
        worker.send((self._modules, job.task))
        kill_at = None
        while True:
            if job.stop_requested and kill_at is None:
                worker.send(STOP)
                kill_at = time.monotonic() + (0 if job.task.preload else STOP_GRACE_SECONDS)
            if kill_at is not None and time.monotonic() > kill_at:
                self._retire_worker()
                return Ended("stopped", "Stopped.")
            try:
                event = worker.events.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if event is None:
                self._retire_worker()
                return _crash(job)
            if isinstance(event, Ended):
                return event
            job.receive(event)

    def _retire_worker(self) -> None:
        with self._changed:
            if self._worker is not None:
                self._worker.kill()
                self._worker = None


def _crash(job: Job) -> Ended:
    files = [value.name for value in job.task.values.values() if isinstance(value, Path)]
    if files:
        return Ended(
            "refused",
            f"The run crashed while working on {' and '.join(files)}. A file may be damaged, or too large "
            "for this machine's memory. Export it again, or try a smaller one.",
        )
    return Ended("failed", "The run crashed, perhaps for lack of memory. Try smaller settings.")
