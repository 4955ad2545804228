"""One experiment on the page: its form in the sidebar, and its report."""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from apps.streamlit_ui.form import draw_form, put_in_form
from apps.streamlit_ui.views import as_text, draw_findings, draw_table, draw_views
from apps.workbench.comparison import compare
from apps.workbench.links import command_for, query_for
from apps.workbench.payloads import Source
from apps.workbench.report import Report
from apps.workbench.runs import Run
from apps.workbench.shelf import Shelved
from apps.workbench.visits import Panel, Visit
from apps.workbench.waits import Queued
from apps.workbench.wording import badge, origin, reasons_for

_REDRAW_SECONDS = 0.7  # fixed: a change of pace in the middle of a run can break the page


def draw_experiment(visit: Visit, panel: Panel, settings_area: DeltaGenerator) -> None:
    visit.settle(panel)
    with settings_area:
        st.caption(as_text(panel.experiment.summary))
        buttons = st.container(horizontal=True)
        values, previews = draw_form(visit, panel)
    pressed = buttons.button("Run", type="primary", width="stretch") | st.session_state.pop(
        "run-asked", False
    )
    if pressed or (panel.experiment.live and (_edited(panel, values) or visit.should_rerun(panel))):
        job = visit.start(panel, values)
        if job and panel.experiment.live:
            job.wait()
        visit.settle(panel)
    visit.services.runner.preload(panel.tab.id, panel.experiment.id)
    if not panel.experiment.live:
        buttons.button("Stop", disabled=panel.job is None, on_click=panel.stop)
    with st.container():
        for preview in previews:
            draw_table(preview.table)
    # Thirty waiting visitors must not each redraw a whole report, so a queued run redraws only its place.
    queued = _is_queued(panel)
    with st.container():
        if queued:
            st.fragment(_draw_place, run_every=_REDRAW_SECONDS)(panel)
    st.fragment(_draw_result, run_every=_REDRAW_SECONDS if panel.job and not queued else None)(panel, queued)


def _is_queued(panel: Panel) -> bool:
    snapshot = panel.job and panel.job.snapshot
    return bool(snapshot and not snapshot.ended and isinstance(snapshot.progress, Queued))


def _draw_place(panel: Panel) -> None:
    if not panel.job or not _is_queued(panel):
        st.rerun()
    st.info(as_text(panel.job.snapshot.progress.message), icon=":material/hourglass_top:")


def _edited(panel: Panel, values: dict[str, Any]) -> bool:
    names = {name: value.name if isinstance(value, Path) else value for name, value in values.items()}
    return any(value != panel.values.get(name) for name, value in names.items())


def _draw_result(panel: Panel, queued: bool) -> None:
    snapshot = panel.job and panel.job.snapshot
    if (snapshot and snapshot.ended) or st.session_state.pop("form-changed", False):
        st.rerun()
    unfinished = snapshot.report if snapshot else panel.partial
    report = unfinished or (panel.shown and panel.shown.run)
    # Separate containers let a widget keep its place, and so its camera, as other parts come and go.
    with st.container():
        if snapshot and not queued:
            st.progress(min(max(snapshot.progress.fraction, 0.0), 1.0), as_text(snapshot.progress.message))
        if panel.notice:
            (st.error if panel.notice.kind == "error" else st.info)(as_text(panel.notice.text))
        if not report:
            st.write("Press Run to see a result.")
            return
        if panel.shown and not unfinished:
            _draw_origin(panel, panel.shown)
        draw_findings(report, reasons_for(panel.tab, None if unfinished else panel.shown))
        if has_uploads := isinstance(report, Run) and bool(report.inputs):
            _draw_notes(report)  # what was dropped from the visitor's own file must not be missed
        pinned = panel.pinned if unfinished or panel.pinned is not panel.shown else None
        if pinned and panel.shown and not unfinished:
            for table in compare(panel.tab, pinned.run, panel.shown.run):
                draw_table(table)
    with st.container():
        source = Source.of(panel.shown) if panel.shown and not unfinished else Source.unfinished(panel.job)
        draw_views(panel.tab, report, source, pinned, partial(_adjust, panel))
    if not has_uploads:
        _draw_notes(report)
    if panel.shown and not unfinished:
        _draw_take_away(panel, panel.shown)


def _draw_notes(report: Report) -> None:
    if report.notes:
        st.caption("\n".join(f"- {as_text(note)}" for note in report.notes))


def _adjust(panel: Panel, values: dict[str, Any], run: bool) -> None:
    """A widget has sent back settings."""
    put_in_form(panel, values)
    st.session_state["form-changed"] = True
    st.session_state["run-asked"] = run


def _draw_origin(panel: Panel, shown: Shelved) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.badge(badge(shown), color="gray" if shown.run.stored or shown.opened else "blue")
        st.caption(origin(shown))
        st.button("Unpin" if panel.pinned else "Pin to compare", on_click=panel.toggle_pin)


def _draw_take_away(panel: Panel, shown: Shelved) -> None:
    with st.container(border=True):
        st.markdown("**Take it away**")
        with st.container(horizontal=True):
            st.download_button("Run file", shown.path.read_bytes, shown.file_name, on_click="ignore")
            for name in shown.run.files:
                st.download_button(as_text(name), partial(shown.file, name), name, on_click="ignore")
        home = (st.context.url or "").removesuffix(f"/{panel.tab.id}").rstrip("/")
        st.code(
            f"{home}/?{query_for(panel.tab, panel.experiment, shown.run.settings)}", None, wrap_lines=True
        )
        st.code(command_for(panel.tab, shown.run), "bash", wrap_lines=True)
