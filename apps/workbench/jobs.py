"""A submitted task, as a front end watches it."""

import secrets
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from apps.workbench.execution import absorb
from apps.workbench.previews import Preview
from apps.workbench.report import Chunk, Progress, Report
from apps.workbench.runs import Run
from apps.workbench.worker import Ended, Task
from backend.errors import InputError


class RunError(RuntimeError):
    """A run was stopped, crashed or met a bug."""


@dataclass(frozen=True)
class Snapshot:
    """All that is known about a job at one moment. A slow watcher skips snapshots and loses nothing."""

    progress: Progress
    report: Report | None = None
    result: Run | Preview | None = None
    ended: Ended | None = None
    direct_views: frozenset[str] = frozenset()  # the widget views that have had a direct chunk


class Job:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.key = secrets.token_hex(16)
        self.snapshot = Snapshot(Progress(0.0, "Waiting for another run to finish"))
        self.stop_requested = False
        self._begun = False
        self._changed = threading.Condition()

    def stop(self) -> None:
        """End the job, whether it waits or runs. Does nothing once it has ended."""
        with self._changed:
            self.stop_requested = True
            if not self._begun:
                self.receive(Ended("stopped", "Stopped."))

    def begin(self) -> bool:
        """Called by the lane. False if the job was stopped while it waited."""
        with self._changed:
            self._begun = not self.stop_requested
            if self._begun:
                self.receive(Progress(0.0, "Starting"))
            return self._begun

    def receive(self, event: Any) -> None:
        with self._changed:
            now = self.snapshot
            if isinstance(event, Ended):
                self.snapshot = replace(now, ended=Ended("done") if now.result else event)
            elif isinstance(event, Run | Preview):
                self.snapshot = replace(now, result=event)
            elif isinstance(event, Progress):
                self.snapshot = replace(now, progress=event)
            else:
                direct = now.direct_views | (
                    {event.view} if isinstance(event, Chunk) and event.direct else set()
                )
                self.snapshot = replace(now, report=absorb(now.report, event), direct_views=direct)
            self._changed.notify_all()

    def watch(self, every: float = 0.25) -> Iterator[Snapshot]:
        """Yield a snapshot every so many seconds, and at once when a direct stream begins or the job ends."""
        streams: frozenset[str] = frozenset()

        def urgent() -> bool:
            return bool(self.snapshot.ended) or self.snapshot.direct_views != streams

        while True:
            with self._changed:
                self._changed.wait_for(urgent, every)
                snapshot = self.snapshot
            streams = snapshot.direct_views
            yield snapshot
            if snapshot.ended:
                return

    def wait(self) -> Ended:
        with self._changed:
            self._changed.wait_for(lambda: self.snapshot.ended)
        assert self.snapshot.ended
        return self.snapshot.ended

    def result(self) -> Any:
        """Wait for the `Run` or `Preview`. Raises `InputError` or `RunError` if there is none."""
        ended = self.wait()
        if self.snapshot.result is None:
            raise (InputError if ended.how == "refused" else RunError)(ended.message)
        return self.snapshot.result
