"""The whole page: navigation, the overview, and a paper with its lesson."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import streamlit as st

from apps.streamlit_ui.experiment import draw_experiment
from apps.streamlit_ui.form import put_in_form, saved_upload
from apps.streamlit_ui.tour import draw_tour_bar, draw_tour_cards, start_tour
from apps.streamlit_ui.views import VERDICT_COLORS, as_text
from apps.workbench.locations import ASSETS
from apps.workbench.overview import (
    CLAIM_COLUMNS,
    CLAIMS_LEAD,
    CLAIMS_TITLE,
    HEADLINE,
    INVITATION,
    Card,
    cards_by_group,
)
from apps.workbench.source import source_link
from apps.workbench.tab import Tab
from apps.workbench.visits import Panel, Visit
from apps.workbench.wording import evidence, likely
from backend.errors import InputError

_CARDS_PER_ROW = 3


def draw_page(visit: Visit) -> None:
    icon = str(ASSETS / "web" / "icon.svg")
    st.set_page_config(page_title="Livepaper", page_icon=icon, layout="wide")
    st.logo(icon)
    st.html(Path(__file__).with_name("page.css"))
    registry = visit.services.registry
    pages = {
        tab.id: st.Page(partial(_draw_paper, visit, tab), title=tab.title, url_path=tab.id)
        for tab in registry
    }
    overview = partial(_draw_overview, visit, pages)
    menus = {"": [st.Page(overview, title="Overview", url_path="overview", default=True)]}
    for tab in registry:
        menus.setdefault(tab.group, []).append(pages[tab.id])
    page = st.navigation(menus, position="top")
    if "arrived" not in st.session_state:
        st.session_state.arrived = True
        _go(partial(visit.follow_link, {"tab": page.url_path, **st.query_params.to_dict()}))
        if not page.url_path and "tab" not in st.query_params:
            start_tour(visit, _go, st.query_params.get("tour"))
    if (destination := st.session_state.pop("destination", page.url_path)) != page.url_path:
        st.switch_page(pages[destination])
    if problem := st.session_state.pop("problem", None):
        st.error(as_text(problem))
    page.run()


def _draw_paper(visit: Visit, tab: Tab) -> None:
    with st.sidebar:
        settings_area = st.container()
        _draw_opener(visit)
    with st.container():
        draw_tour_bar(visit, _go)
    _draw_heading(visit, tab)
    panel = visit.panel(tab, tab.experiment(_choose_experiment(tab)))
    st.container(key="sidebar-hint").caption("The settings and Run are in the sidebar: press » at the top.")
    result_area, lesson_area = st.columns([7, 3], gap="medium")
    with lesson_area:
        _draw_lesson(tab)
    with result_area:
        draw_experiment(visit, panel, settings_area)
    query = dict(parse_qsl(panel.query, keep_blank_values=True))
    del query["tab"]  # the path has it
    if st.query_params.to_dict() != query:
        st.query_params.from_dict(query)


def _go(arrive: Callable[[], Panel | None]) -> None:
    """Turn to the panel that a link, preset or run file has set. Runs before any widget is drawn."""
    try:
        panel = arrive()
    except InputError as error:
        st.session_state.problem = str(error)
        return
    if panel:
        st.session_state.destination = panel.tab.id
        st.session_state[f"experiment-{panel.tab.id}"] = panel.experiment.id
        put_in_form(panel, panel.values)


def _draw_opener(visit: Visit) -> None:
    def open_run_file() -> None:
        if path := saved_upload(visit, "run-file", "run-file"):
            _go(lambda: visit.open_run_file(path))

    st.file_uploader("Open a run file", key="run-file", on_change=open_run_file)


def _draw_overview(visit: Visit, pages: Mapping[str, Any]) -> None:
    st.title(HEADLINE)
    st.write(INVITATION)
    draw_tour_cards(visit, _go)
    groups = cards_by_group(visit.services.registry, visit.services.shelf)
    for group, cards in groups.items():
        st.subheader(group)
        for index, card in enumerate(cards):
            if index % _CARDS_PER_ROW == 0:
                columns = st.columns(_CARDS_PER_ROW)
            with columns[index % _CARDS_PER_ROW].container(border=True, height="stretch"):
                st.image(card.picture, width="stretch", alt=f"A sketch of a run of {card.tab.title}")
                st.page_link(pages[card.tab.id], label=f"**{card.tab.title}**", icon=":material/play_circle:")
                st.write(card.tab.tagline)
                for claim in card.claims[:1]:
                    st.badge(claim["verdict"], color=VERDICT_COLORS[claim["verdict"]])
                    st.caption(as_text(claim["claim"]))
    st.caption("Pictures and verdicts come from stored runs of this code, at a laptop's scale.")
    _draw_claims([card for cards in groups.values() for card in cards if card.claims])
    _draw_opener(visit)


def _draw_claims(cards: list[Card]) -> None:
    rows = [CLAIM_COLUMNS, ("---",) * len(CLAIM_COLUMNS)]
    for card in cards:
        claim = card.claims[0]
        reason = as_text(likely(claim["reason"])) if claim["reason"] else ""
        row = (
            f"**{as_text(card.tab.title)}** :gray[{card.tally}]",
            as_text(claim["claim"]),
            f"{as_text(evidence(claim))} `{claim['command']}`",
            f":{VERDICT_COLORS[claim['verdict']]}-badge[{claim['verdict']}] {reason}",
        )
        rows.append(row)
    st.subheader(CLAIMS_TITLE)
    st.write(CLAIMS_LEAD)
    st.markdown("\n".join(f"| {' | '.join(row)} |" for row in rows))


def _draw_heading(visit: Visit, tab: Tab) -> None:
    st.header(tab.title)
    st.write(tab.tagline)
    st.caption(f"[{as_text(tab.paper.title)}]({tab.paper.url}). {as_text(tab.paper.authors)}")
    with st.container(horizontal=True):
        for preset in tab.presets:
            label = f"{'See it fail' if preset.failure else 'Try this'}: {preset.title}"
            show = partial(visit.show_preset, tab, preset.id)
            st.button(as_text(label), help=as_text(preset.look_for), on_click=_go, args=(show,))


def _choose_experiment(tab: Tab) -> str | None:
    titles = {experiment.id: experiment.title for experiment in tab.experiments}
    key = f"experiment-{tab.id}"
    st.session_state.setdefault(key, tab.experiment().id)
    return st.segmented_control(
        "Experiment",
        titles,
        format_func=titles.__getitem__,
        key=key,
        required=True,
        wrap=True,
        persist_state="session",
        label_visibility="collapsed",
    )


def _draw_lesson(tab: Tab) -> None:
    displayed = re.sub(r"(?m)^\$\$(.+)\$\$$", r"$$\n\1\n$$", tab.lesson)  # on one line it would be inline
    st.markdown(displayed.replace("### ", "##### "))
    st.markdown(source_link(tab))
    for title, text in tab.caveats.items():
        with st.expander(title):
            st.markdown(text)
