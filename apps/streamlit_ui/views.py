"""A report's findings and views as Streamlit elements."""

import base64
import logging
import re
from collections.abc import Callable, Mapping
from html import escape
from typing import Any

import streamlit as st

from apps.workbench.payloads import Source, view_payload
from apps.workbench.report import Report
from apps.workbench.shelf import Shelved
from apps.workbench.style import plotly_template, translucent
from apps.workbench.tab import Tab
from apps.workbench.views import Audio, ColoredText, Figure, Frames, ImageGrid, Picture, Table, View, Widget
from apps.workbench.wording import evidence

Adjust = Callable[[dict[str, Any], bool], None]  # new settings, and whether to run with them
VERDICT_COLORS: dict[str, Any] = {"holds": "green", "inconclusive": "orange", "contradicted": "red"}
_LONG_CELL, _MOST_WRAPPED_ROWS = 40, 15
_PLOT_CONFIG = {"displaylogo": False, "toImageButtonOptions": {"format": "svg"}}
_WIDGET_SCRIPT = """
export default function (component) {
  import(new URL("livepaper/web/streamlit.js", location.href)).then((page) => page.widget(component));
}
"""


def as_text(text: str) -> str:
    """Streamlit reads most strings as Markdown. This makes one show as it is."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def draw_findings(report: Report, reasons: Mapping[str, str]) -> None:
    if report.summary:
        st.markdown(as_text(report.summary))
    for claim in report.claims:
        with st.container(border=True, gap="xsmall"):
            st.markdown(f":{VERDICT_COLORS[claim.verdict]}-badge[{claim.verdict}] {as_text(claim.claim)}")
            st.caption(as_text(evidence(claim.model_dump())))
            if claim.id in reasons:
                st.markdown(as_text(reasons[claim.id]))
    with st.container(horizontal=True):
        for stat in report.stats:
            st.metric(
                as_text(stat.label), as_text(stat.value), help=as_text(stat.detail) or None, border=True
            )


def draw_views(tab: Tab, report: Report, source: Source, pinned: Shelved | None, adjust: Adjust) -> None:
    """Two narrow views to a row, or each view beside its pinned twin."""
    twins = {(view.kind, view.id): view for view in pinned.run.views} if pinned else {}
    free_column = None
    for view in report.views:
        area = st.container() if view.wide or pinned else free_column
        free_column = None
        if area is None:
            area, free_column = st.columns(2)
        if pinned and (twin := twins.get((view.kind, view.id))):
            left, area = area.columns(2)
            with left.container(border=True):
                _draw_view(tab, twin, Source.of(pinned), adjust, pinned=True)
        with area.container(border=True):
            _draw_view(tab, view, source, adjust)


def draw_table(table: Table) -> None:
    st.markdown(f"**{as_text(table.title.strip())}**")
    _table(table)
    st.caption(as_text(table.caption))


def _draw_view(tab: Tab, view: View, source: Source, adjust: Adjust, pinned: bool = False) -> None:
    key = f"view-{tab.id}-{view.kind}-{view.id}" + "-pinned" * pinned
    st.markdown(f"**{as_text(view.title.strip())}**" + " :gray-badge[Pinned]" * pinned)
    try:
        _draw_content(tab, view, source, key, adjust)
    except Exception:  # an opened run file can hold anything that passes the schema
        logging.getLogger("livepaper").exception("The view %s cannot be drawn", view.id)
        st.warning("This view cannot be drawn. The server's log has the details.")
    if view.caption:
        st.caption(as_text(view.caption))


def _draw_content(tab: Tab, view: View, source: Source, key: str, adjust: Adjust) -> None:
    match view:
        case Figure():
            _figure(view, key)
        case Table():
            _table(view)
            st.download_button(
                "CSV",
                view.to_csv,
                f"{view.id}.csv",
                key=key,
                type="tertiary",
                icon=":material/download:",
                on_click="ignore",
            )
        case ImageGrid():
            for start in range(0, len(view.pictures), view.columns):
                for column, picture in zip(st.columns(view.columns), view.pictures[start:], strict=False):
                    with column:
                        _picture(picture)
        case Frames():
            last = len(view.pictures) - 1
            _picture(view.pictures[st.slider("Frame", 0, last, last, key=key) if last else 0])
        case ColoredText():
            _colored_text(view)
        case Audio():
            st.audio(base64.b64decode(view.wav), alt=view.title.strip() or None)
        case Widget():
            _widget(tab, view, source, key, adjust)


def _figure(view: Figure, key: str) -> None:
    template = plotly_template(dark=st.context.theme.type == "dark")
    layout = {**view.figure["layout"], "template": template, "height": view.height}
    alt = f"{view.title}. {view.caption}".strip()
    st.plotly_chart({**view.figure, "layout": layout}, key=key, theme=None, config=_PLOT_CONFIG, alt=alt)


def _table(view: Table) -> None:
    import pandas as pd

    rows = view.readable_rows()
    if len(rows) <= _MOST_WRAPPED_ROWS and any(len(cell) > _LONG_CELL for row in rows for cell in row):
        # A data frame cuts sentences off. Spaces keep repeated labels apart, and Markdown drops them.
        names = [as_text(name) + " " * index for index, name in enumerate(view.columns)]
        cells = [[as_text(cell) for cell in row] for row in rows]
        st.table(pd.DataFrame(cells, columns=names), border="horizontal", hide_index=True)
    elif rows:
        labels = {str(index): name for index, name in enumerate(view.columns)}  # a key may not repeat
        st.dataframe(pd.DataFrame(rows, columns=list(labels)), column_config=labels, hide_index=True)


def _picture(picture: Picture) -> None:
    st.image(
        f"data:image/png;base64,{picture.png}",
        as_text(picture.label),
        width="stretch",
        alt=picture.label.strip() or None,
    )


def _colored_text(view: ColoredText) -> None:
    spans = "".join(
        f'<span style="background:{translucent(span.color, 0.6 * span.strength)}" '
        f'title="{escape(span.tooltip)}">{escape(span.text)}</span>'
        for span in view.spans
    )
    st.html(f'<p style="white-space:pre-wrap">{spans}</p>')


def _widget(tab: Tab, view: Widget, source: Source, key: str, adjust: Adjust) -> None:
    def receive() -> None:
        if sent := st.session_state[key].get("settings"):
            adjust(sent["values"], sent["run"])

    host = st.components.v2.component("livepaper_widget", js=_WIDGET_SCRIPT, isolate_styles=False)
    host(data=view_payload(tab, view, source), key=key, on_settings_change=receive)
