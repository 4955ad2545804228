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
from apps.workbench.shelf import Shelved
from apps.workbench.visits import Panel, Visit
from apps.workbench.wording import badge, origin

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
    if panel.experiment.live:
        visit.services.runner.warm_up(panel.tab.id, panel.experiment.id)
    else:
        visit.services.runner.preload(panel.tab.id, panel.experiment.id)
        buttons.button("Stop", disabled=panel.job is None, on_click=panel.stop)
    with st.container():
        for preview in previews:
            draw_table(preview.table)
    st.fragment(_draw_result, run_every=_REDRAW_SECONDS if panel.job else None)(panel)


def _edited(panel: Panel, values: dict[str, Any]) -> bool:
    names = {name: value.name if isinstance(value, Path) else value for name, value in values.items()}
    return names != panel.values


def _draw_result(panel: Panel) -> None:
    snapshot = panel.job and panel.job.snapshot
    if (snapshot and snapshot.ended) or st.session_state.pop("form-changed", False):
        st.rerun()
    unfinished = snapshot.report if snapshot else panel.partial
    report = unfinished or (panel.shown and panel.shown.run)
    # Separate containers let a widget keep its place, and so its camera, as other parts come and go.
    with st.container():
        if snapshot:
            st.progress(min(max(snapshot.progress.fraction, 0.0), 1.0), as_text(snapshot.progress.message))
        if panel.notice:
            (st.error if panel.notice.kind == "error" else st.info)(as_text(panel.notice.text))
        if not report:
            st.write("Press Run to see a result.")
            return
        if panel.shown and not unfinished:
            _draw_origin(panel, panel.shown)
        draw_findings(report)
        pinned = panel.pinned if unfinished or panel.pinned is not panel.shown else None
        if pinned and panel.shown and not unfinished:
            for table in compare(panel.tab, pinned.run, panel.shown.run):
                draw_table(table)
    with st.container():
        source = Source.of(panel.shown) if panel.shown and not unfinished else Source.unfinished(panel.job)
        draw_views(panel.tab, report, source, pinned, partial(_adjust, panel))
    if report.notes:
        st.caption("\n".join(f"- {as_text(note)}" for note in report.notes))
    if panel.shown and not unfinished:
        _draw_take_away(panel, panel.shown)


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
        st.code(
            f"{st.context.url}?{query_for(panel.tab, panel.experiment, shown.run.settings)}",
            None,
            wrap_lines=True,
        )
        st.code(command_for(panel.tab, shown.run), "bash", wrap_lines=True)
