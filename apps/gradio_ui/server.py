"""Starts the Gradio server."""

import os
import signal
import sys
import tempfile
from contextlib import closing

from apps.gradio_ui.layout import build
from apps.gradio_ui.theme import HEAD, theme
from apps.workbench.hosting import Hosting
from apps.workbench.locations import ASSETS
from apps.workbench.registry import Registry
from apps.workbench.routes import workbench_routes
from apps.workbench.visits import Services
from backend.limits import FILE_MEGABYTES


def serve(registry: Registry, hosting: Hosting) -> None:
    """Serve until Ctrl-C. A host such as a Space sets GRADIO_SERVER_NAME and GRADIO_SERVER_PORT."""
    named_port = int(os.environ.get("GRADIO_SERVER_PORT") or 0)
    host, port = hosting.address(7860, os.environ.get("GRADIO_SERVER_NAME"), named_port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as after Ctrl-C
    with closing(Services(registry)) as services, tempfile.TemporaryDirectory(prefix="livepaper-") as uploads:
        os.environ.setdefault("GRADIO_TEMP_DIR", uploads)
        blocks = build(services).queue(
            default_concurrency_limit=None, max_size=200
        )  # the lanes do the queueing
        _, url, _ = blocks.launch(
            server_name=host,
            server_port=port,
            theme=theme(),
            head=HEAD,
            favicon_path=ASSETS / "web" / "icon.svg",
            app_kwargs={"routes": workbench_routes(services)},
            max_file_size=FILE_MEGABYTES.value * 10**6,
            footer_links=["api"],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            prevent_thread_lock=True,
            quiet=True,
        )
        print(f"Livepaper is at {url} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        blocks.block_thread()
