"""Starts the Gradio server."""

import os
import signal
import sys
from contextlib import closing

import gradio as gr
from starlette.middleware import Middleware

from apps.gradio_ui.guard import PublicGuard
from apps.gradio_ui.layout import build
from apps.gradio_ui.starting import lasting_objects
from apps.gradio_ui.theme import HEAD, theme
from apps.workbench.hosting import Hosting
from apps.workbench.locations import ASSETS
from apps.workbench.registry import Registry
from apps.workbench.routes import workbench_routes
from apps.workbench.services import Services
from apps.workbench.visitors import Visitors
from backend.limits import FILE_MEGABYTES

_EVENTS_AT_ONCE = 400
_SESSIONS_CACHED = 100  # Gradio copies the list of the page's components for each
# Even with monitoring off, Gradio would summarise its last 10,000 events after each one.
_NO_STATISTICS = {"GRADIO_ANALYTICS_MAX_EVENTS": "500", "GRADIO_ANALYTICS_CACHE_FREQUENCY": "1000000000"}


def serve(registry: Registry, hosting: Hosting) -> None:
    named_port = int(os.environ.get("GRADIO_SERVER_PORT") or 0)
    host, port = hosting.address(7860, os.environ.get("GRADIO_SERVER_NAME"), named_port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as after Ctrl-C
    services = Services(registry, hosting, uploads_in=os.environ.get("GRADIO_TEMP_DIR"))
    with closing(Visitors(services)) as visitors:
        os.environ["GRADIO_TEMP_DIR"] = str(services.uploads.folder)
        for name, value in _NO_STATISTICS.items():
            os.environ.setdefault(name, value)
        with lasting_objects():
            blocks, url = _launch(visitors, host, port)
        print(f"Livepaper is at {url} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        services.warm_up()
        blocks.block_thread()


def _launch(visitors: Visitors, host: str, port: int) -> tuple[gr.Blocks, str]:
    services = visitors.services
    # The lanes do the queueing. Here a waiting run only needs a thread to watch it.
    blocks = build(visitors).queue(default_concurrency_limit=None, max_size=_EVENTS_AT_ONCE)
    guards = [Middleware(PublicGuard, uploads=services.uploads)] if services.hosting.public else []
    _, url, _ = blocks.launch(
        server_name=host,
        server_port=port,
        theme=theme(),
        head=HEAD,
        favicon_path=ASSETS / "web" / "icon.svg",
        app_kwargs={"routes": workbench_routes(services), "middleware": guards},
        max_threads=_EVENTS_AT_ONCE,
        state_session_capacity=_SESSIONS_CACHED,
        max_file_size=FILE_MEGABYTES.value * 10**6,
        footer_links=["api"],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        prevent_thread_lock=True,
        quiet=True,
    )
    return blocks, url
