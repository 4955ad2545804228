"""Ties Gradio's sessions to visits."""

import gradio as gr

from apps.workbench.visitors import Visitors
from apps.workbench.visits import Visit


def visit_of(visitors: Visitors, request: gr.Request) -> Visit:
    """A plain HTTP call has no session, and counts as a visit by its address."""
    return visitors[request.session_hash or f"address {request.client.host}"]


def notice_departures(blocks: gr.Blocks, visitors: Visitors) -> None:
    def leave(request: gr.Request) -> None:
        visitors.leave(request.session_hash or "")

    blocks.unload(leave)
