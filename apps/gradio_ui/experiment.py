"""One experiment on the page: its form, its report, and the events between them."""

import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from apps.gradio_ui.deferred import DeferringBlocks
from apps.gradio_ui.form import Form
from apps.gradio_ui.scripted import scripted
from apps.gradio_ui.sessions import visit_of
from apps.workbench.controls import Control
from apps.workbench.examples import examples_of
from apps.workbench.jobs import RunError
from apps.workbench.links import query_for
from apps.workbench.payloads import Source, report_payload, view_payload
from apps.workbench.shelf import stored_key
from apps.workbench.tab import Experiment, Tab
from apps.workbench.visitors import Visitors
from apps.workbench.visits import Panel, Visit
from backend.errors import InputError

QUIET: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
_AT_ONCE: dict[str, Any] = {**QUIET, "queue": False, "trigger_mode": "multiple"}
Updates = dict[Any, Any]


class ExperimentPage:
    def __init__(self, blocks: DeferringBlocks, tab: Tab, experiment: Experiment, visitors: Visitors) -> None:
        self.tab, self.experiment, self._visitors = tab, experiment, visitors
        example = examples_of(tab)[experiment.id]
        first = {
            "run": example.path.is_file() and stored_key(example),
            "query": query_for(tab, experiment, {}),
        }
        place = {"tab": tab.id, "experiment": experiment.id}
        with gr.Tab(experiment.title, id=experiment.id), gr.Row(elem_classes="lp-experiment"):
            with gr.Column(elem_classes="lp-form", elem_id=f"form-{tab.id}-{experiment.id}") as column:
                scripted("form", options={**place, "summary": experiment.summary})
                self.form = Form(experiment, visitors.services.hosting.open_controls(tab, experiment))
            with gr.Column(elem_classes="lp-result"):
                previews = [
                    (control, scripted("preview")) for control in self.form.controls if control.hints.preview
                ]
                self.report = scripted(
                    "report",
                    first,
                    options={**place, "tellsOfSight": experiment.live or bool(experiment.preload)},
                    events=("ask", "arrive", "pin", "adjust", "rerun", "seen"),
                    elem_id=f"report-{tab.id}-{experiment.id}",
                )
        with blocks.deferred(column, self.report.ask):
            self._connect()
            for control, preview in previews:
                self._connect_preview(control, preview)

    def _connect(self) -> None:
        form = self.form
        status = [self.report, form.stop]
        triggers: list[Any] = [form.run.click]
        restored = self.report.arrive(self._arrive, None, [*status, *form.inputs], **_AT_ONCE)
        adjusted = self.report.adjust(self._adjust, None, form.inputs, **_AT_ONCE)
        self.report.rerun(self._adjust, None, form.inputs, **_AT_ONCE).then(
            self._run, form.inputs, status, trigger_mode="multiple", **QUIET
        )
        if self.experiment.live:
            triggers += [_edit_event(component) for component in form.inputs]
            adjusted.then(self._run, form.inputs, status, trigger_mode="always_last", **QUIET)
            for listen in (restored.then, self.report.seen):
                listen(self._catch_up, form.inputs, status, **QUIET)
        else:
            adjusted.then(lambda: gr.Info("The settings have changed. Press Run to use them."), **QUIET)
        mode: Any = "always_last" if self.experiment.live else "multiple"
        gr.on(triggers, self._run, form.inputs, status, trigger_mode=mode, **QUIET)
        form.stop.click(self._stop, **_AT_ONCE)
        self.report.pin(self._pin, None, status, **_AT_ONCE)
        if self.experiment.preload and not self.experiment.live:
            self.report.seen(self._preload, **_AT_ONCE)
        if uploads := [form.components[control.name] for control in self._uploads]:
            gr.on([upload.change for upload in uploads], self._hold, uploads, **_AT_ONCE)  # type: ignore[attr-defined]

    @property
    def _uploads(self) -> list[Control]:
        return [control for control in self.form.controls if control.kind == "upload"]

    def _connect_preview(self, control: Control, preview: gr.HTML) -> None:
        upload: Any = self.form.components[control.name]
        pickers = [
            self.form.components[other.name]
            for other in self.form.controls
            if other.hints.column_of == control.name
        ]
        header: Any = self.form.components.get("header")

        def show(request: gr.Request, path: str | None, *others: Any) -> Any:
            picked, has_names = others[: len(pickers)], others[len(pickers) :]
            return self._preview(request, control.name, path, picked, *has_names)

        inputs = [upload, *pickers] + ([header] if header else [])
        triggers = [upload.change] + ([header.input] if header else [])
        gr.on(triggers, show, inputs, [preview, *pickers], trigger_mode="always_last", **QUIET)

    def _panel(self, request: gr.Request) -> tuple[Visit, Panel]:
        visit = visit_of(self._visitors, request)
        return visit, visit.panel(self.tab, self.experiment)

    def _status(self, panel: Panel) -> Updates:
        snapshot = job.snapshot if (job := panel.job) else None
        unfinished = snapshot.report if snapshot and not self.experiment.live else panel.partial
        state = {
            "run": panel.shown and panel.shown.key,
            "pinned": panel.pinned and panel.pinned.key,
            "partial": unfinished and _as_texts(report_payload(self.tab, unfinished, Source.unfinished(job))),
            "progress": snapshot and vars(snapshot.progress),
            "notice": panel.notice and vars(panel.notice),
            "query": panel.query,
            "time": time.monotonic(),  # two events' answers can overtake each other
        }
        return {self.report: state, self.form.stop: gr.update(interactive=job is not None)}

    def _run(self, request: gr.Request, *raw: Any) -> Iterator[Updates]:
        yield from self._watch_run(*self._panel(request), self.form.read(raw))

    def _watch_run(self, visit: Visit, panel: Panel, values: dict[str, Any]) -> Iterator[Updates]:
        if job := visit.start(panel, values):
            try:
                sent = job.snapshot
                if not self.experiment.live and not sent.ended:
                    yield self._status(panel)
                for ticks, snapshot in enumerate(job.watch(every=0.4), start=1):
                    if panel.job is not job:
                        return  # a newer run, a preset or a run file has taken over
                    # Gradio closes this generator only at a yield, so a silent run yields now and then.
                    if not snapshot.ended and (snapshot is not sent or ticks % 5 == 0):
                        sent = snapshot
                        yield self._status(panel)
            finally:
                job.stop()  # the visitor may have left
            visit.settle(panel)
        yield self._status(panel)

    def _catch_up(self, request: gr.Request, *raw: Any) -> Iterator[Updates]:
        visit, panel = self._panel(request)
        if visit.should_rerun(panel):
            # A link's values may not have reached the form yet.
            yield from self._watch_run(
                visit, panel, panel.values if panel.awaits_run else self.form.read(raw)
            )
        else:
            self._preload()
            yield self._status(panel)

    def _preload(self) -> None:
        self._visitors.services.runner.preload(self.tab.id, self.experiment.id)

    def _stop(self, request: gr.Request) -> None:
        self._panel(request)[1].stop()

    def _pin(self, request: gr.Request) -> Updates:
        _, panel = self._panel(request)
        panel.toggle_pin()
        return self._status(panel)

    def _hold(self, request: gr.Request, *paths: str | None) -> None:
        visit = visit_of(self._visitors, request)
        for control, path in zip(self._uploads, paths, strict=True):
            visit.hold_upload(
                f"{self.tab.id} {self.experiment.id} {control.name}", Path(path) if path else None
            )

    def _arrive(self, request: gr.Request, event: gr.EventData) -> Updates:
        """The visitor comes by a preset, by a link or, with neither, by a run file that is open already."""
        visit, panel = self._panel(request)
        if event.preset:
            visit.show_preset(self.tab, event.preset)
        elif event.link:
            visit.follow_link(event.link)
        return self._status(panel) | self.form.updates(panel.values)

    def _adjust(self, event: gr.EventData) -> Updates:
        """A widget has sent back settings. They are validated like any others, at the next run.

        Only plain values pass: Gradio would take an object for a file, and copy it to where it is served.
        """
        plain = {name: value for name, value in event.settings.items() if _is_plain(value)}
        return self.form.updates(plain) or gr.skip()

    def _preview(
        self, request: gr.Request, name: str, path: str | None, picked: Sequence[Any], header: str = "auto"
    ) -> Any:
        shown: dict[str, Any] = {}
        columns: tuple[str, ...] = ()
        if path:
            try:
                visit, panel = self._panel(request)
                preview = visit.preview(panel, name, Path(path), header)
                shown, columns = {"view": view_payload(self.tab, preview.table)}, preview.columns
            except (InputError, RunError) as error:
                shown = {"error": str(error)}
        pickers = [gr.update(choices=columns, value=_still_there(value, columns)) for value in picked]
        return [shown, *pickers] if pickers else shown


def _as_texts(payload: dict[str, Any]) -> list[str]:
    """The findings, then each view, as JSON.

    Gradio sends what has changed since the last update, and gets that wrong when nested lists shrink.
    """
    views = payload.pop("views")
    return [json.dumps(part, separators=(",", ":")) for part in (payload, *views)]


def _is_plain(value: Any) -> bool:
    return not any(isinstance(item, dict | list) for item in (value if isinstance(value, list) else [value]))


def _still_there(picked: Any, columns: tuple[str, ...]) -> Any:
    if isinstance(picked, list):
        return [name for name in picked if name in columns]
    return picked if picked in columns else None


def _edit_event(component: Any) -> Any:
    """The event for an edit by the visitor, as opposed to one by the server."""
    return component.upload if isinstance(component, gr.File) else component.input
