"""Deals cells to slots, each of which runs one at a time, here or on a node of a cluster."""

import os
import queue
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import urlsplit

from apps.sweeps.folder import Folder
from apps.sweeps.plan import Cell
from apps.workbench.runs import Run

_QUIET_SECONDS = 10.0
_CLOSING_SECONDS = 10.0
_KEY_VARIABLES = ("LIVEPAPER_API_KEY", "OPENAI_API_KEY", "HF_TOKEN")


@dataclass(frozen=True)
class Failure:
    message: str
    lost: bool = False  # its process or its node died, which may not be the cell's fault


class Slot(Protocol):
    def is_ready(self) -> bool:
        """Whether it can take a cell now. It waits a moment before it says no."""

    def run(self, cell: Cell) -> Run | Failure: ...

    def close(self) -> None:
        """Ends any run, for good. Any thread may call it, and more than once."""


@dataclass(frozen=True)
class Status:
    ended: int
    running: int
    failed: tuple[Cell, str] | None = None  # just now, with its message
    is_stalled: bool = False  # no slot has been free for a while


class Scheduler:
    """A thread drives each slot. A cell whose process is lost gets one more try."""

    def __init__(self, cells: Sequence[Cell], slots: Sequence[Slot], folder: Folder) -> None:
        self._waiting, self._slots, self._folder = deque(cells), slots, folder
        self._count = len(cells)
        self._running: set[str] = set()
        self._lost_once: set[str] = set()
        self._news: queue.SimpleQueue[tuple[Cell, Failure | None] | Exception | None] = queue.SimpleQueue()

    def run(self) -> Generator[Status, None, None]:
        """Yields when a cell starts or ends, and now and then. Closing it stops every slot."""
        stop = threading.Event()
        threads = [
            threading.Thread(target=self._work, args=(slot, stop), daemon=True) for slot in self._slots
        ]
        ended = 0
        try:
            for thread in threads:
                thread.start()
            while ended < self._count:
                failed = None
                try:
                    news = self._news.get(timeout=_QUIET_SECONDS)
                except queue.Empty:
                    yield Status(ended, len(self._running), is_stalled=not self._running)
                    continue
                if isinstance(news, Exception):
                    raise news
                if news:
                    cell, failure = news
                    ended += 1
                    if failure:  # recorded by this thread, so a cell that Ctrl-C has killed never is
                        failed = cell, without_secrets(failure.message, cell)
                        self._folder.record_failure(*failed)
                yield Status(ended, len(self._running), failed)
        finally:
            stop.set()
            for slot in self._slots:
                slot.close()
            deadline = time.monotonic() + _CLOSING_SECONDS
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join(max(0.0, deadline - time.monotonic()))  # it may be saving a finished cell

    def _work(self, slot: Slot, stop: threading.Event) -> None:
        try:
            while self._waiting and not stop.is_set():
                if slot.is_ready() and (cell := self._next()):
                    self._run_one(slot, cell)
        except Exception as error:
            self._news.put(error)
        finally:
            slot.close()  # an idle slot would hold a cluster's resources

    def _next(self) -> Cell | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None

    def _run_one(self, slot: Slot, cell: Cell) -> None:
        self._running.add(cell.id)
        self._news.put(None)
        result = slot.run(cell)
        self._running.discard(cell.id)
        if isinstance(result, Failure) and result.lost and cell.id not in self._lost_once:
            self._lost_once.add(cell.id)
            self._waiting.appendleft(cell)
        else:
            self._news.put((cell, result if isinstance(result, Failure) else self._keep(cell, result)))

    def _keep(self, cell: Cell, run: Run) -> Failure | None:
        for name, item in cell.inputs.items():
            if run.inputs[name].sha256 != item.sha256:
                return Failure(f"{item.name} changed while the sweep ran. Start the sweep again.")
        self._folder.keep(cell, run)
        return None


def without_secrets(message: str, cell: Cell) -> str:
    """An error may quote an endpoint's address, its host alone, or a key."""
    secrets = {os.environ.get(variable, ""): variable for variable in _KEY_VARIABLES}
    for name, value in cell.private.items():
        secrets[value] = secrets[value.rstrip("/")] = name.upper()
        with suppress(ValueError):
            address = urlsplit(value)
            secrets[address.netloc] = secrets[address.hostname or ""] = name.upper()
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(secret, secrets[secret])
    return message
