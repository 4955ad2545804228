"""A lane's handle on its worker process."""

import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import psutil

from apps.workbench.jobs import Computation
from apps.workbench.locations import ROOT
from apps.workbench.worker import STOP, send

# Threads that spin while they wait make a run many times slower once a browser has a core. Threads that
# sleep at once halve a small transformer's speed.
_BRIEF_SPIN = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "20000"}


class Worker(Protocol):
    events: queue.SimpleQueue[Any]  # a task's events up to its `Ended`; None once the worker has died

    def start(self, computation: Computation) -> None: ...
    def ask_to_stop(self) -> None: ...
    def kill(self) -> None: ...
    def is_alive(self) -> bool: ...
    def megabytes(self) -> float: ...


class WorkerProcess:
    """A fresh interpreter, so it shares no threads or memory with the UI."""

    def __init__(self, modules: Mapping[str, str], threads: int, *, gives_way: bool = False) -> None:
        """One that `gives_way` gets the processor only after the server and the other worker."""
        budget = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        search_path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        self._modules = modules
        # A killed worker cannot delete what it has unpacked of a visitor's files.
        self._scratch = tempfile.TemporaryDirectory(prefix="livepaper-", ignore_cleanup_errors=True)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from apps.workbench.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={
                **_BRIEF_SPIN,
                **os.environ,
                **budget,
                "PYTHONPATH": search_path,
                "TMPDIR": self._scratch.name,
            },
        )
        self.events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        with suppress(OSError):  # out of memory, Linux then kills the worker and spares the server
            Path(f"/proc/{self._process.pid}/oom_score_adj").write_text("1000")
        if gives_way and os.name == "posix":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._process.pid, 15)
        threading.Thread(target=self._receive, daemon=True).start()

    def _receive(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                self.events.put(pickle.load(pipe))
        self.events.put(None)

    def start(self, computation: Computation) -> None:
        self._send((self._modules, computation.task))

    def ask_to_stop(self) -> None:
        self._send(STOP)

    def _send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # a dead worker shows as the end of its events
            send(self._process.stdin, message)

    def kill(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()
        self._scratch.cleanup()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def megabytes(self) -> float:
        try:
            return psutil.Process(self._process.pid).memory_info().rss / 1e6
        except psutil.Error:
            return 0.0
