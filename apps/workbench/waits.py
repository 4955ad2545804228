"""How long a queued run is likely to wait."""

import statistics
from collections import defaultdict, deque
from collections.abc import Callable

from apps.workbench.report import Progress
from apps.workbench.worker import Task

_RUNS_REMEMBERED = 5
_TELLING_FRACTION = 0.15  # before it, a run's progress is mostly loading


class Forecast:
    """An experiment takes the median of its last few runs here, or at first what `guess` says."""

    def __init__(self, guess: Callable[[Task], float]) -> None:
        self._guess = guess
        self._seen: dict[tuple[object, ...], deque[float]] = defaultdict(
            lambda: deque(maxlen=_RUNS_REMEMBERED)
        )

    def record(self, task: Task, seconds: float) -> None:
        self._seen[_kind(task)].append(seconds)

    def seconds(self, task: Task) -> float:
        seen = list(self._seen[_kind(task)])
        return statistics.median(seen) if seen else self._guess(task)

    def seconds_left(self, task: Task, elapsed: float, fraction: float) -> float:
        if _TELLING_FRACTION < fraction <= 1:
            return elapsed * (1 - fraction) / fraction
        return max(self.seconds(task) - elapsed, 1.0)


def _kind(task: Task) -> tuple[object, ...]:
    return task.target, task.purpose, bool(task.values.get("quick"))


class Queued(Progress):
    """The progress of a run that waits for others."""


def place_in_queue(place: int, seconds: float) -> Queued:
    wait = f"{round(seconds / 60)} min" if seconds > 90 else f"{max(5, 5 * round(seconds / 5))} s"
    where = "You are next" if place == 1 else f"You are number {place}"
    return Queued(0.0, f"{where} in the queue. The likely wait is about {wait}.")
