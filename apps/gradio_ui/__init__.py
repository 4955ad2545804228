"""The Gradio front end. It draws any tab from the contract and names no method."""

from apps.gradio_ui.starting import import_gradio
from apps.workbench.hosting import Hosting
from apps.workbench.registry import Registry

__all__ = ["serve"]


def serve(registry: Registry, hosting: Hosting) -> None:
    """Serve until Ctrl-C. A host such as a Space sets GRADIO_SERVER_NAME and GRADIO_SERVER_PORT."""
    import_gradio()
    from apps.gradio_ui import server

    server.serve(registry, hosting)
