"""The whole page: the masthead, the overview, and a tab per paper."""

import time
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from apps.gradio_ui.api import add_routes
from apps.gradio_ui.deferred import DeferringBlocks
from apps.gradio_ui.experiment import QUIET, ExperimentPage
from apps.gradio_ui.scripted import scripted
from apps.gradio_ui.sessions import notice_departures, visit_of
from apps.workbench import markup
from apps.workbench.overview import cards_by_group
from apps.workbench.source import source_link
from apps.workbench.tab import Tab
from apps.workbench.tours import tours_of
from apps.workbench.visitors import Visitors
from apps.workbench.visits import Visit
from backend.errors import InputError

_MATHS: list[dict[str, str | bool]] = [
    {"left": "$$", "right": "$$", "display": True},
    {"left": "$", "right": "$", "display": False},
]


def build(visitors: Visitors) -> gr.Blocks:
    services = visitors.services
    with DeferringBlocks(title="Livepaper", analytics_enabled=False, fill_width=True) as blocks:
        _add_masthead(visitors)
        scripted("tours", elem_id="tours")
        with gr.Tabs(elem_id="papers", overflow_behavior="wrap"):
            with gr.Tab("Overview", id="overview"):
                cards = cards_by_group(services.registry, services.shelf)
                scripted("overview", markup.overview(cards, tours_of(services.registry)), is_markup=True)
            for tab in services.registry:
                with gr.Tab(tab.title, id=tab.id):
                    _add_paper(blocks, tab, visitors)
        notice_departures(blocks, visitors)
    # On a page of their own, since their parameters would be two thirds of the workbench's components.
    with blocks.route("API", "clients", show_in_navbar=False):
        scripted("apiPage")
        add_routes(visitors)
    return blocks


def _add_masthead(visitors: Visitors) -> None:
    """Its script turns the tabs, so that no event has to name every form on the page."""
    experiments = {
        tab.id: [experiment.id for experiment in tab.experiments] for tab in visitors.services.registry
    }
    with gr.Row(elem_classes="lp-top"):
        masthead = scripted("masthead", options=experiments, events=("astray",))
        opener = gr.UploadButton("Open a run file", size="sm", scale=0, min_width=0, elem_id="open-run")

    def open_run_file(request: gr.Request, path: str) -> Any:
        return _open_run_file(visit_of(visitors, request), path)

    def explain_bad_link(request: gr.Request, event: gr.EventData) -> None:
        try:
            visit_of(visitors, request).follow_link(event.link)
        except InputError as error:
            _warn(error)

    opener.upload(open_run_file, opener, masthead, **QUIET)
    masthead.astray(explain_bad_link, **QUIET)


def _add_paper(blocks: DeferringBlocks, tab: Tab, visitors: Visitors) -> None:
    gr.HTML(markup.heading(tab), apply_default_css=False, js_on_load=None)
    with gr.Row(elem_classes="lp-paper", elem_id=f"paper-{tab.id}"):
        with gr.Tabs(elem_classes="lp-experiments", overflow_behavior="wrap"):
            for experiment in tab.experiments:
                ExperimentPage(blocks, tab, experiment, visitors)
        with gr.Column(elem_classes="lp-lesson"):
            gr.Markdown(f"{tab.lesson}\n\n{source_link(tab)}", latex_delimiters=_MATHS)
            for title, text in tab.caveats.items():
                with gr.Accordion(title, open=False, elem_classes="lp-fold"):
                    gr.Markdown(text, latex_delimiters=_MATHS)


def _open_run_file(visit: Visit, path: str) -> Any:
    try:
        panel = visit.open_run_file(Path(path))
    except InputError as error:
        _warn(error)
        return gr.skip()
    return {"tab": panel.tab.id, "experiment": panel.experiment.id, "time": time.monotonic()}


def _warn(error: InputError) -> None:
    gr.Warning(escape(str(error)), title="Cannot open that", duration=20)
