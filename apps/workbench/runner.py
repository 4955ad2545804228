"""Sends runs to workers: quick ones to one lane, heavy ones to another."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from apps.workbench.controls import form_controls, validate
from apps.workbench.examples import examples_of
from apps.workbench.hosting import Hosting
from apps.workbench.jobs import Computation, Job
from apps.workbench.lanes import Keep, Lane, Ration
from apps.workbench.processes import Worker, WorkerProcess
from apps.workbench.registry import Registry
from apps.workbench.tab import Experiment, Tab
from apps.workbench.waits import Forecast
from apps.workbench.worker import Task
from apps.workbench.zero_gpu import gpu_workers, on_zero_gpu
from backend.errors import InputError
from backend.limits import RUN_MEGABYTES, TURN_SECONDS
from backend.threads import thread_budget

_QUICK_TURN_SECONDS = 15.0  # enough for a new worker to load its libraries
_QUICK_MEMORY_SHARE = 0.4
_QUICK_CHECK_SECONDS = 120.0
_LOADING_SECONDS = 10.0


class Runner:
    """Workers start with their first job, so an unused runner holds no process."""

    def __init__(
        self, registry: Registry, hosting: Hosting | None = None, keep: Keep = lambda run, _: run
    ) -> None:
        """Without `hosting` it works for one trusted user, as on the command line."""
        self.registry, self._hosting = registry, hosting or Hosting()
        self._on_gpu = hosting is not None and on_zero_gpu()
        self._stored_seconds = cache(self._read_stored_seconds)
        public = self._hosting.public
        quick = Ration(_QUICK_TURN_SECONDS, _QUICK_MEMORY_SHARE * RUN_MEGABYTES.value) if public else Ration()
        heavy = Ration(TURN_SECONDS.value, RUN_MEGABYTES.value) if public else Ration()
        threads = max(1, thread_budget() - public)  # a class needs a core for its sliders
        new_heavy: Callable[[], Worker] = partial(WorkerProcess, registry.modules, threads, gives_way=public)
        if self._on_gpu:
            new_heavy = gpu_workers(registry.modules)
        self._quick = Lane(partial(WorkerProcess, registry.modules, 1), Forecast(lambda _: 1.0), quick, keep)
        self._heavy = Lane(new_heavy, Forecast(self._first_guess), heavy, keep)

    def task(
        self, tab: str, experiment: str | None, values: Mapping[str, Any], from_run: Path | None = None
    ) -> Task:
        """Every run passes here. Bad or locked settings raise `InputError`, before anything waits."""
        paper = self.registry.tab(tab)
        chosen = paper.experiment(experiment)
        settings = validate(chosen.settings, self._hosting.enforce(paper, chosen, values))
        checked = {
            control.name: getattr(settings, control.name) for control in form_controls(chosen.settings)
        }
        return Task(tab, chosen.id, checked, from_run)

    def submit(
        self, tab: str, experiment: str | None, values: Mapping[str, Any], from_run: Path | None = None
    ) -> Job:
        return self.queue(Computation(self.task(tab, experiment, values, from_run)))

    def queue(self, computation: Computation) -> Job:
        return (self._heavy if self.is_heavy(computation.task) else self._quick).submit(computation)

    def is_heavy(self, task: Task) -> bool:
        return task.purpose != "preview" and not self.registry.tab(task.tab).experiment(task.experiment).live

    def preload(self, tab: str, experiment: str) -> Job | None:
        """A visitor has opened the experiment. If its lane is idle, load what their first run will need."""
        paper = self.registry.tab(tab)
        chosen = paper.experiment(experiment)
        if chosen.live:
            return self._quick.load_ahead(self._warm_up(paper, chosen))
        if chosen.preload and not self._on_gpu:
            return self._heavy.load_ahead(Task(tab, experiment, purpose="preload"))
        return None

    def keep_warm(self) -> None:
        """Keep loaded the tabs that the operator has named, and in public mode every live experiment."""
        quick, heavy = [], []
        for tab in self.registry:
            named = tab.id in self._hosting.warm
            for experiment in tab.experiments:
                if experiment.live and (named or self._hosting.public):
                    quick.append(self._warm_up(tab, experiment))
                elif named and experiment.id != "check" and not self._on_gpu:
                    heavy.append(self._warm_up(tab, experiment))
        self._quick.keep_warm(quick)
        self._heavy.keep_warm(heavy)

    @property
    def warm_tabs(self) -> list[str]:
        """Those that the operator has named, less any that failed to load or found no room."""
        return [tab for tab in self._hosting.warm if tab not in self._quick.left_cold | self._heavy.left_cold]

    def wait_until_idle(self) -> None:
        self._quick.wait_until_idle()
        self._heavy.wait_until_idle()

    def _warm_up(self, tab: Tab, experiment: Experiment) -> Task:
        """The experiment's miniature, less its choices, which can decide what is loaded."""
        choices = {control.name for control in form_controls(experiment.settings) if control.kind == "choice"}
        values = {name: value for name, value in experiment.miniature.items() if name not in choices}
        return Task(tab.id, experiment.id, values | self._hosting.locked(tab, experiment), purpose="warm")

    def _first_guess(self, task: Task) -> float:
        if task.purpose != "run":
            return _LOADING_SECONDS
        seconds = self._stored_seconds(*task.target)
        return min(seconds, _QUICK_CHECK_SECONDS) if task.values.get("quick") else seconds

    def _read_stored_seconds(self, tab: str, experiment: str) -> float:
        try:
            stored = examples_of(self.registry.tab(tab))[experiment].load()
        except InputError:
            stored = None  # `refresh` may be about to replace it
        return stored.seconds if stored else _LOADING_SECONDS

    def close(self) -> None:
        self._quick.close()
        self._heavy.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
