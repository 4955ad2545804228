"""Sends runs to worker processes: quick ones to one lane, heavy ones to another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from apps.workbench.controls import form_controls, validate
from apps.workbench.jobs import Job
from apps.workbench.lanes import Lane
from apps.workbench.registry import Registry
from apps.workbench.worker import Task
from backend.threads import thread_budget


class Runner:
    """Workers start with their first job, so an unused runner holds no process."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self._quick = Lane(registry.modules, threads=1)
        self._heavy = Lane(registry.modules, threads=thread_budget())

    def submit(
        self, tab: str, experiment: str | None, values: Mapping[str, Any], from_run: Path | None = None
    ) -> Job:
        """Queue a run. Bad settings raise `InputError` here, before anything waits."""
        chosen = self.registry.tab(tab).experiment(experiment)
        settings = validate(chosen.settings, values)
        checked = {
            control.name: getattr(settings, control.name) for control in form_controls(chosen.settings)
        }
        lane = self._quick if chosen.live else self._heavy
        return lane.submit(Task(tab, chosen.id, checked, from_run))

    def warm_up(self, tab: str, live_experiment: str) -> None:
        """Load what the experiment needs, so that the first move of its slider is as quick as the rest."""
        if self._quick.is_cold:
            self.submit(tab, live_experiment, {})

    def preload(self, tab: str, experiment: str) -> Job | None:
        """Have an idle heavy worker load the experiment's models. A run of anything else displaces this."""
        if self.registry.tab(tab).experiment(experiment).preload is None:
            return None
        return self._heavy.preload(Task(tab, experiment, preload=True))

    def preview(self, tab: str, experiment: str, upload: str, path: Path) -> Job:
        return self._quick.submit(Task(tab, experiment, {upload: path}, preview=upload))

    def close(self) -> None:
        self._quick.close()
        self._heavy.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
