"""One visitor's state, and what their clicks do to it. Every web front end draws a `Panel`."""

import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from apps.workbench.controls import controls_of
from apps.workbench.examples import examples_of
from apps.workbench.jobs import Job
from apps.workbench.links import Destination, query_for, restore
from apps.workbench.registry import Registry
from apps.workbench.report import Report
from apps.workbench.runner import Runner
from apps.workbench.runs import Run, open_run
from apps.workbench.shelf import Shelf, Shelved
from apps.workbench.tab import Experiment, Tab
from backend.errors import InputError


class Services:
    """What all the visitors of one server share."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.runner = Runner(registry)
        self.shelf = Shelf(registry)
        self.jobs: weakref.WeakValueDictionary[str, Job] = (
            weakref.WeakValueDictionary()
        )  # by their secret keys

    def close(self) -> None:
        self.runner.close()
        self.shelf.close()


@dataclass(frozen=True)
class Notice:
    kind: Literal["info", "error"]
    text: str


@dataclass
class Panel:
    """One experiment, as one visitor sees it."""

    tab: Tab
    experiment: Experiment
    values: dict[str, Any]  # the settings last run or restored
    shown: Shelved | None  # the last complete result
    pinned: Shelved | None = None
    job: Job | None = None
    source: Shelved | None = None  # the run whose artifacts the last job took
    partial: Report | None = None  # what a stopped job had drawn
    notice: Notice | None = None
    awaits_run: bool = False  # a link has set values that no stored run has

    @property
    def query(self) -> str:
        return query_for(self.tab, self.experiment, self.values)

    def stop(self) -> None:
        if job := self.job:
            job.stop()

    def toggle_pin(self) -> None:
        self.pinned = None if self.pinned else self.shown


class Visit:
    def __init__(self, services: Services) -> None:
        self.services = services
        self._panels: dict[tuple[str, str], Panel] = {}
        self._lock = threading.RLock()

    def __deepcopy__(self, _: dict[int, Any]) -> "Visit":
        """Gradio copies a state's first value for each visitor, who gets a new visit."""
        return Visit(self.services)

    def panel(self, tab: Tab, experiment: Experiment) -> Panel:
        with self._lock:
            if (tab.id, experiment.id) not in self._panels:
                stored = self.services.shelf.stored(examples_of(tab)[experiment.id])
                defaults = restore(tab, experiment, {}).values
                self._panels[tab.id, experiment.id] = Panel(tab, experiment, defaults, stored)
            return self._panels[tab.id, experiment.id]

    def start(self, panel: Panel, values: Mapping[str, Any]) -> Job | None:
        """Begin a run in place of any earlier one. Bad settings leave a notice and return None."""
        with self._lock:
            source = self._artifact_source(panel)
            try:
                job = self.services.runner.submit(
                    panel.tab.id, panel.experiment.id, values, source.path if source else None
                )
            except InputError as error:
                panel.notice = Notice("error", str(error))
                return None
            self._clear(panel)
            panel.job, panel.source = job, source
            self.services.jobs[job.key] = job
            return job

    def settle(self, panel: Panel) -> None:
        """If the panel's job has ended, show its result, or the reason that there is none."""
        with self._lock:
            if panel.job is None or (ended := (snapshot := panel.job.snapshot).ended) is None:
                return
            panel.job = None
            if isinstance(snapshot.result, Run):
                panel.shown, panel.values = self.services.shelf.add(snapshot.result), snapshot.result.settings
            elif ended.how == "stopped":
                panel.partial = snapshot.report
                which = "These results are incomplete." if snapshot.report else "This is the last result."
                panel.notice = Notice("info", f"Stopped. {which}")
            else:
                panel.notice = Notice("error", ended.message)

    def should_rerun(self, panel: Panel) -> bool:
        """Whether a live experiment lags behind a link, or behind the run that feeds it."""
        return panel.experiment.live and (
            panel.awaits_run or self._artifact_source(panel) is not panel.source
        )

    def follow_link(self, query: Mapping[str, str]) -> Panel | None:
        """Returns None if the link names no tab, and raises `InputError` for an unknown one."""
        if not query.get("tab"):
            return None
        tab = self.services.registry.tab(query["tab"])
        return self._arrive(restore(tab, tab.experiment(query.get("experiment") or None), query))

    def _arrive(self, destination: Destination) -> Panel:
        """Restore the settings, with the stored run that has them if there is one."""
        tab, experiment = destination.tab, destination.experiment
        stored = (
            self.services.shelf.stored(example)
            for example in examples_of(tab).values()
            if example.experiment is experiment
        )
        match = next((item for item in stored if item and item.run.settings == destination.values), None)
        panel = self._show(destination, match)
        sentences = list(destination.problems)
        if match is None and not experiment.live:
            sentences.append("The link's settings are in the form. Press Run to replace the result below.")
        panel.awaits_run = match is None
        panel.notice = (
            Notice("error" if destination.problems else "info", " ".join(sentences)) if sentences else None
        )
        return panel

    def show_preset(self, tab: Tab, preset_id: str) -> Panel:
        preset = next((preset for preset in tab.presets if preset.id == preset_id), None)
        if preset is None:
            raise InputError(f"{tab.id} has no preset {preset_id!r}. Reload the page.")
        panel = self._arrive(restore(tab, tab.experiment(preset.experiment), preset.settings))
        panel.notice = panel.notice or Notice("info", f"{preset.title}. {preset.look_for}")
        return panel

    def open_run_file(self, path: Path) -> Panel:
        run = open_run(path)
        tab = self.services.registry.tab(run.method)
        destination = restore(tab, tab.experiment(run.experiment), run.settings)
        panel = self._show(destination, self.services.shelf.add(run, opened=True))
        inputs = [item.name for name, item in run.inputs.items() if name in run.settings]
        again = f" To run it again, upload {' and '.join(inputs)}." if inputs else ""
        sentences = [f"Opened {path.name}. Nothing was computed.{again}", *destination.problems]
        panel.notice = Notice("error" if destination.problems else "info", " ".join(sentences))
        return panel

    def _show(self, destination: Destination, run: Shelved | None) -> Panel:
        with self._lock:
            panel = self.panel(destination.tab, destination.experiment)
            self._clear(panel)
            panel.values, panel.shown = destination.values, run or panel.shown
            panel.source = self._artifact_source(panel)
            return panel

    def _clear(self, panel: Panel) -> None:
        panel.stop()
        panel.job = panel.partial = panel.notice = None
        panel.awaits_run = False

    def _artifact_source(self, panel: Panel) -> Shelved | None:
        """The visitor's latest run that has the panel's artifact. None stands for the shipped one."""
        for control in controls_of(panel.experiment.settings):
            if maker := control.hints.made_by:
                latest = self.panel(panel.tab, panel.tab.experiment(maker)).shown
                shipped = self.services.shelf.stored(examples_of(panel.tab)[maker])
                if latest and latest is not shipped and control.hints.artifact_file in latest.run.files:
                    return latest
        return None
