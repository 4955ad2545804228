"""Guided tours: their cards on the overview, and the bar above a paper."""

from collections.abc import Callable
from functools import partial
from urllib.parse import parse_qsl

import streamlit as st

from apps.streamlit_ui.views import as_text
from apps.workbench.tours import Tour, stop_payload, tours_of
from apps.workbench.visits import Panel, Visit

Go = Callable[[Callable[[], Panel | None]], None]  # turns to the panel that the function sets


def start_tour(visit: Visit, go: Go, id: str | None) -> None:
    for tour in tours_of(visit.services.registry):
        if tour.id == id:
            _move(visit, go, tour, 0)


def draw_tour_cards(visit: Visit, go: Go) -> None:
    if not (tours := tours_of(visit.services.registry)):
        return
    st.subheader("Guided tours")
    for tour, column in zip(tours, st.columns(len(tours)), strict=True):
        with column.container(border=True, height="stretch"):
            st.button(as_text(tour.title), icon=":material/tour:", on_click=_move, args=(visit, go, tour, 0))
            st.caption(as_text(f"{tour.summary} {len(tour.stops)} stops."))


def draw_tour_bar(visit: Visit, go: Go) -> None:
    if not (place := st.session_state.get("tour")):
        return
    tour, at = place
    registry = visit.services.registry
    stop = stop_payload(tour.stops[at], registry, visit.services.shelf)
    with st.container(border=True):
        st.markdown(f"**{as_text(tour.title)} · {at + 1} of {len(tour.stops)}: {as_text(stop['paper'])}**")
        st.markdown(as_text(stop["story"]))
        options = {option["label"]: option for option in stop["options"]}
        key = f"tour-{tour.id}-{at}"
        chosen = st.radio(
            as_text(stop["question"]), options, index=None, format_func=as_text, horizontal=True, key=key
        )
        if chosen:
            values = "; ".join(f"{label}: {option['value']}" for label, option in options.items())
            verdict = "Yes." if options[chosen]["right"] else "Not in this run."
            st.info(as_text(f"{verdict} {values}. {stop['moral']}"))
        with st.container(horizontal=True):
            st.button("← Back", disabled=at == 0, on_click=_move, args=(visit, go, tour, at - 1))
            if at + 1 < len(tour.stops):
                label = f"Next: {registry.tab(tour.stops[at + 1].tab).title} →"
                st.button(as_text(label), type="primary", on_click=_move, args=(visit, go, tour, at + 1))
            st.button("Leave the tour", on_click=st.session_state.pop, args=("tour",))


def _move(visit: Visit, go: Go, tour: Tour, at: int) -> None:
    st.session_state.tour = tour, at
    stop = stop_payload(tour.stops[at], visit.services.registry, visit.services.shelf)
    if stop["preset"]:
        go(partial(visit.show_preset, visit.services.registry.tab(stop["tab"]), stop["preset"]))
    else:
        go(partial(visit.follow_link, dict(parse_qsl(stop["query"]))))
