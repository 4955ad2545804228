"""A lane: a queue of computations, and the worker that serves them in turn."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apps.workbench.execution import Kept
from apps.workbench.jobs import Computation, Job
from apps.workbench.processes import Worker
from apps.workbench.runs import Run
from apps.workbench.waits import Forecast, place_in_queue
from apps.workbench.worker import STOPPED, Ended, Task
from backend.errors import InputError
from backend.limits import CARRIED_MEGABYTES, QUEUE, RUN_MEGABYTES

STOP_GRACE_SECONDS = 1.0  # then the worker is killed
IDLE_SECONDS = 600.0  # then the worker exits and gives its memory back
_POLL_SECONDS = 0.05
_WARM = 0.55  # warming up ends at this share of a worker's memory, to leave room for runs
_FULL = 0.75  # a worker that a run leaves with this share of its memory is replaced

Keep = Callable[[Run, str | None], Any]  # turns a run, with its identity, into the jobs' result


@dataclass(frozen=True)
class Ration:
    """What one run may take of a lane."""

    turn_seconds: float = math.inf  # enforced only while others wait
    megabytes: float = math.inf


class Lane:
    def __init__(
        self,
        new_worker: Callable[[], Worker],
        forecast: Forecast,
        ration: Ration = Ration(),
        keep: Keep = lambda run, _: run,
    ) -> None:
        self._new_worker, self._forecast, self._ration, self._keep = new_worker, forecast, ration, keep
        self._waiting: list[Computation] = []
        self._warm_ups: list[Task] = []
        self._changed = threading.Condition()
        self._worker: Worker | None = None
        self._served: set[tuple[str, str]] = set()  # the tabs and experiments that the worker has been sent
        self._last_tab = ""
        self.left_cold: set[str] = set()  # tabs that could not be kept warm
        self._current: Computation | None = None
        self._started = 0.0
        self._closed = False
        threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, computation: Computation) -> Job:
        """Queue it, or follow an identical one that is waiting or running."""
        with self._changed:
            ahead = self._unfinished()
            for other in ahead:
                if computation.identity and other.identity == computation.identity and (job := other.join()):
                    return job
            if len(ahead) > QUEUE.value:
                raise InputError(
                    f"The queue is full, with {QUEUE.value} runs waiting. Try again in a minute: "
                    "presets and stored runs work meanwhile."
                )
            for other in ahead:
                if self._gives_way(other.task, computation.task):
                    other.stop()
            job = computation.join()
            assert job
            self._waiting.append(computation)
            self._tell_the_queue()
            self._changed.notify()
            return job

    def load_ahead(self, task: Task) -> Job | None:
        """Submit `task` if the lane is idle and the worker has not met its experiment.

        A run of anything else kills a preload, so the worker must have nothing to lose by one.
        """
        with self._changed:
            at_stake = self._warm_ups or any(tab != task.tab for tab, _ in self._served)
            if self._unfinished() or task.target in self._served or (task.purpose == "preload" and at_stake):
                return None
            return self.submit(Computation(task))

    def keep_warm(self, tasks: Sequence[Task]) -> None:
        """Run these whenever the lane is idle and its worker has not: now, and after it is replaced."""
        with self._changed:
            self._warm_ups = list(tasks)
            self._changed.notify_all()

    def wait_until_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or not (self._current or self._has_work()))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for computation in self._waiting:
                computation.stop()
            self._changed.notify_all()
            self._retire_worker()

    def _unfinished(self) -> list[Computation]:
        """The running computation, then the waiting ones."""
        self._waiting = [item for item in self._waiting if not item.snapshot.ended]
        running = [self._current] if self._current and not self._current.snapshot.ended else []
        return running + self._waiting

    def _gives_way(self, loading: Task, coming: Task) -> bool:
        """Whether to kill the worker sooner than make `coming` wait for a load that it does not need."""
        if loading.purpose == "warm":
            return loading.tab != coming.tab and all(tab == loading.tab for tab, _ in self._served)
        return loading.purpose == "preload" and loading.target != coming.target

    def _cold(self) -> list[Task]:
        return [task for task in self._warm_ups if task.target not in self._served]

    def _has_work(self) -> bool:
        return bool(self._waiting or self._cold())

    def _tell_the_queue(self) -> None:
        """Give each waiting run its place, and the likely wait."""
        with self._changed:
            turn, wait, place = self._ration.turn_seconds, 0.0, 0
            for index, computation in enumerate(self._unfinished()):
                task = computation.task
                if computation is self._current:
                    elapsed = time.monotonic() - self._started
                    left = self._forecast.seconds_left(task, elapsed, computation.snapshot.progress.fraction)
                    wait = min(left, turn - elapsed)
                    continue
                place += 1
                if index and (progress := place_in_queue(place, wait)) != computation.snapshot.progress:
                    computation.receive(progress)
                wait += min(self._forecast.seconds(task), turn)

    def _serve(self) -> None:
        while not self._closed:
            self._serve_one()

    def _serve_one(self) -> None:
        with self._changed:
            self._current = None
            self._changed.notify_all()
            if not self._changed.wait_for(lambda: self._closed or self._has_work(), IDLE_SECONDS):
                if not self._warm_ups:
                    self._retire_worker()
                return
            if self._closed:
                return
            computation = self._waiting.pop(0) if self._waiting else Computation(self._cold()[0])
            self._current, self._started = computation, time.monotonic()
        if not computation.begin():
            return
        try:
            ended = self._perform(computation)
        except OSError as error:
            ended = Ended("failed", f"No worker process could start: {error.strerror}.")
        except Exception as error:  # the lane must outlive any one run
            self._retire_worker()
            if isinstance(error, InputError):
                ended = Ended("refused", str(error))
            else:
                logging.getLogger("livepaper").exception("A run's events could not be passed on")
                ended = Ended("failed", "The run met a bug. The server's log has the details.")
        self._take_stock(computation.task, ended)
        computation.receive(ended)

    def _take_stock(self, task: Task, ended: Ended) -> None:
        with self._changed:
            if ended.how == "done":
                self._forecast.record(task, time.monotonic() - self._started)
            if task.purpose == "warm" and task in self._warm_ups:
                if ended.how in ("refused", "failed") and not self._closed:
                    self._leave_cold([task], ended.message)
                elif self._worker and self._worker.megabytes() > _WARM * self._ration.megabytes:
                    remedy = f"Warm fewer tabs, or raise {RUN_MEGABYTES.variable}."
                    self._leave_cold(self._cold(), f"The worker has no room. {remedy}")
            elif self._worker and self._worker.megabytes() > _FULL * self._ration.megabytes:
                self._retire_worker()  # or the next run would be blamed for this one's memory

    def _leave_cold(self, tasks: list[Task], reason: str) -> None:
        if tasks:
            self._warm_ups = [task for task in self._warm_ups if task not in tasks]
            self.left_cold |= {task.tab for task in tasks}
            names = ", ".join(" ".join(task.target) for task in tasks)
            logging.getLogger("livepaper").warning("Not kept warm: %s. %s", names, reason)

    def _perform(self, computation: Computation) -> Ended:
        task = computation.task
        with self._changed:
            if self._closed:
                return STOPPED
            if self._worker is None or not self._worker.is_alive() or self._carries_too_much(task):
                self._retire_worker()
                self._worker = self._new_worker()
            worker = self._worker
            if task.purpose != "preview":
                self._served.add(task.target)
                self._last_tab = task.tab
        worker.start(computation)
        stopped, kill_at, next_look = STOPPED, math.inf, 0.0
        while True:
            now = time.monotonic()
            if now > next_look:
                next_look = now + _POLL_SECONDS
                self._tell_the_queue()
                if worker.megabytes() > self._ration.megabytes:
                    self._retire_worker()
                    return _out_of_memory(self._ration.megabytes)
                if self._overstays(task, now) and not computation.stop_requested:
                    stopped = _turn_is_over(self._ration.turn_seconds)
                    computation.stop()
            if computation.stop_requested and kill_at == math.inf:
                worker.ask_to_stop()
                kill_at = now + (0 if task.purpose in ("preload", "warm") else STOP_GRACE_SECONDS)
            if now >= kill_at:
                self._retire_worker()
                return stopped
            try:
                event = worker.events.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if event is None:
                self._retire_worker()
                return _crash(task)
            if isinstance(event, Ended):
                return stopped if event.how == "stopped" else event
            if isinstance(event, Kept):
                event = Kept(self._keep(event.run, None))  # no other request may take it for a result
            computation.receive(self._keep(event, computation.identity) if isinstance(event, Run) else event)

    def _carries_too_much(self, task: Task) -> bool:
        """Each tab keeps its models, so without this a visitor to every tab would pile them all up."""
        moves_on = task.purpose != "preview" and task.tab != self._last_tab and not self._warm_ups
        return moves_on and self._worker is not None and self._worker.megabytes() > CARRIED_MEGABYTES.value

    def _overstays(self, task: Task, now: float) -> bool:
        return (
            task.purpose in ("run", "preview")
            and now - self._started > self._ration.turn_seconds
            and bool(self._waiting)
        )

    def _retire_worker(self) -> None:
        with self._changed:
            if self._worker is not None:
                self._worker.kill()
                self._worker, self._served = None, set()


def _turn_is_over(seconds: float) -> Ended:
    return Ended(
        "stopped",
        f"Stopped, because others are waiting and a turn on this server lasts {seconds:.0f} s. "
        "Try smaller settings or a quieter time. A check resumes where it stopped.",
    )


def _out_of_memory(megabytes: float) -> Ended:
    return Ended(
        "refused",
        f"The run needs more than the {megabytes:,.0f} MB of memory that this server allows. "
        f"Use a smaller input or smaller settings, or raise {RUN_MEGABYTES.variable}.",
    )


def _crash(task: Task) -> Ended:
    files = [value.name for value in task.values.values() if isinstance(value, Path)]
    if files:
        return Ended(
            "refused",
            f"The run crashed while working on {' and '.join(files)}. A file may be damaged, or too large "
            "for this machine's memory. Export it again, or try a smaller one.",
        )
    return Ended("failed", "The run crashed, perhaps for lack of memory. Try smaller settings.")
