"""Starts the Streamlit server."""

import signal
import sys
from contextlib import closing

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from apps.streamlit_ui.layout import draw_page
from apps.workbench.hosting import Hosting, on_a_space
from apps.workbench.registry import Registry
from apps.workbench.routes import workbench_routes
from apps.workbench.services import Services
from apps.workbench.visitors import Visitors
from backend.limits import FILE_MEGABYTES


def serve(registry: Registry, hosting: Hosting) -> None:
    """Serve until Ctrl-C."""
    host, port = hosting.address(8501)
    config = {
        "server.address": host,
        "server.port": port,
        # A Space is an iframe on another site, where the browser withholds this protection's cookie.
        "server.enableXsrfProtection": not on_a_space(),
        "server.headless": True,
        "server.fileWatcherType": "none",
        "server.maxUploadSize": FILE_MEGABYTES.value,
        "browser.gatherUsageStats": False,
        "logger.hideWelcomeMessage": True,  # which would ask an outside service for this machine's address
        "client.showErrorDetails": "none",
        "client.toolbarMode": "viewer",
        "theme.light.primaryColor": "#0069A5",
        "theme.dark.primaryColor": "#3D9BD4",
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as after Ctrl-C
    services = Services(registry, hosting)
    with closing(Visitors(services, _is_connected)) as visitors:

        def page() -> None:
            context = get_script_run_ctx()
            assert context
            draw_page(visitors[context.session_id])

        print(f"Livepaper is at http://{host}:{port}/ (Ctrl-C stops it)", file=sys.stderr, flush=True)
        services.warm_up()
        st.App(page, routes=workbench_routes(services)).run(config=config)


def _is_connected(session: str) -> bool:
    return runtime.exists() and runtime.get_instance().is_active_session(session)
