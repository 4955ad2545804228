"""An experiment's settings as Streamlit widgets."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import streamlit as st

from apps.streamlit_ui.views import as_text
from apps.workbench.controls import Control, form_controls
from apps.workbench.jobs import RunError
from apps.workbench.previews import Preview
from apps.workbench.visits import Panel, Visit
from backend.errors import InputError

_LOG_STEPS = 60


def draw_form(visit: Visit, panel: Panel) -> tuple[dict[str, Any], list[Preview]]:
    """Returns the values by setting, and the previews of the uploads."""
    controls = visit.services.hosting.open_controls(panel.tab, panel.experiment)
    main = st.container()
    takes_data = any(control.about_own_data and not control.hints.advanced for control in controls)
    own_data = st.expander("Your own data", expanded=True) if takes_data else main
    more = st.expander("More settings")
    values: dict[str, Any] = {}
    previews: dict[str, Preview] = {}
    for control in controls:
        with more if control.hints.advanced else own_data if control.about_own_data else main:
            if control.kind == "upload":
                key = _key(panel, control)
                st.file_uploader(control.title, help=as_text(control.help), key=key)
                values[control.name] = path = saved_upload(
                    visit, key, f"{panel.tab.id} {panel.experiment.id} {control.name}"
                )
                if path and control.hints.preview and (preview := _preview(visit, panel, control, path)):
                    previews[control.name] = preview
            else:
                source = previews.get(control.hints.column_of or "")
                values[control.name] = _widget(panel, control, source.columns if source else ())
    return values, list(previews.values())


def put_in_form(panel: Panel, values: Mapping[str, Any]) -> None:
    """Set widgets before they are drawn. A file cannot be put back, so its upload is cleared."""
    for control in form_controls(panel.experiment.settings):
        if control.name in values and control.about_own_data:
            st.session_state[_generation_key(panel)] = st.session_state.get(_generation_key(panel), 0) + 1
        elif control.name in values:
            st.session_state[_key(panel, control)] = values[control.name]


def saved_upload(visit: Visit, key: str, slot: str) -> Path | None:
    """The uploader's file on disk, under its own name, for as long as the visit holds it in that slot."""
    file, saved = st.session_state.get(key), st.session_state.setdefault("saved-uploads", {})
    file_id, path = saved.get(slot, (None, None))
    if file is None:
        path = None
    elif file_id != file.file_id or not (path and path.exists()):
        try:
            path = visit.services.uploads.save(file.name, file.getvalue())
        except InputError as error:
            st.error(as_text(str(error)))
            path = None
    saved[slot] = file and file.file_id, path
    visit.hold_upload(slot, path)
    return path


def _generation_key(panel: Panel) -> str:
    return f"generation-{panel.tab.id}-{panel.experiment.id}"


def _key(panel: Panel, control: Control) -> str:
    """An uploader is cleared only by giving it a new key."""
    generation = st.session_state.get(_generation_key(panel), 0) if control.about_own_data else 0
    return _setting_key(panel, control.name, generation)


def _setting_key(panel: Panel, name: str, generation: int = 0) -> str:
    return f"{panel.tab.id}-{panel.experiment.id}-{name}-{generation}"


def _preview(visit: Visit, panel: Panel, control: Control, path: Path) -> Preview | None:
    key = f"preview-{_key(panel, control)}"
    header = st.session_state.get(_setting_key(panel, "header"), "auto")
    if st.session_state.get(key, (None,))[0] != (path, header):
        try:
            st.session_state[key] = ((path, header), visit.preview(panel, control.name, path, header))
        except (InputError, RunError) as error:
            st.session_state[key] = ((path, header), str(error))
    outcome = st.session_state[key][1]
    if isinstance(outcome, str):
        st.error(as_text(outcome))
        return None
    return outcome


def _widget(panel: Panel, control: Control, columns: tuple[str, ...]) -> Any:
    key = _key(panel, control)
    common: dict[str, Any] = {"help": as_text(control.help), "key": key, "persist_state": "session"}
    if control.kind == "column":
        return st.selectbox(control.title, columns, index=None, **common)
    if control.kind == "columns":
        return st.multiselect(control.title, columns, **common)
    value = st.session_state.setdefault(key, panel.values.get(control.name, control.default))
    if control.kind == "choice":
        return st.selectbox(control.title, control.choices, format_func=control.label, **common)
    if control.kind == "choices":
        return st.multiselect(control.title, control.choices, format_func=control.label, **common)
    if control.kind == "switch":
        return st.checkbox(control.title, **common)
    if control.kind == "text":
        return (st.text_area if control.hints.multiline else st.text_input)(control.title, **common)
    number: Any = int if control.kind == "integer" else float
    low, high, step = (
        None if end is None else number(end) for end in (control.minimum, control.maximum, control.hints.step)
    )
    if control.is_slider and control.hints.log:
        stops = sorted({*_log_stops(low, high, number), control.default, value})
        return st.select_slider(control.title, stops, format_func=lambda stop: f"{stop:g}", **common)
    shown: dict[str, Any] = {} if number is int else {"format": "%g"}
    if control.is_slider:
        return st.slider(control.title, low, high, step=step, **shown, **common)
    empty: dict[str, Any] = {"value": None, "placeholder": "auto"} if control.optional else {}
    return st.number_input(control.title, low, high, step=number(1), **shown, **empty, **common)


def _log_stops(low: Any, high: Any, number: Any) -> list[Any]:
    """Two-digit values, evenly spread on a logarithmic scale."""
    exact = (low * math.exp(math.log(high / low) * step / _LOG_STEPS) for step in range(1, _LOG_STEPS))
    return [low, high, *(min(high, max(low, number(float(f"{value:.2g}")))) for value in exact)]
