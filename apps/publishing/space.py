"""The files of a Space that computes: Gradio on the hub's own image, or Streamlit in Docker."""

import ast
import json
from collections.abc import Mapping

from apps.publishing import cards, models
from apps.publishing.bundles import Bundle
from apps.publishing.contents import program_files, root_file
from apps.publishing.rendering import render
from apps.workbench.hosting import SPACE_PORT
from apps.workbench.registry import Registry

_REGISTRY = "apps/workbench/registry.py"


def bundle(registry: Registry, ui: str) -> Bundle:
    tabs = list(registry)
    files = program_files(tabs)
    files[_REGISTRY] = _listing_only(registry.modules, files[_REGISTRY])
    files |= {name: root_file(name) for name in ("app.py", "LICENSE", "packages.txt", "requirements.txt")}
    if ui == "gradio":
        card = cards.gradio({model: models.files_of(model) for model in models.of(tabs)})
    else:
        card = cards.docker()
        torch = cards.requirement("torch")
        files["Dockerfile"] = render("Dockerfile", python=cards.PYTHON, port=SPACE_PORT, torch=torch)
    return files | {"README.md": render("README.md", card=card, tabs=tabs, static=False)}


def _listing_only(modules: Mapping[str, str], source: bytes) -> bytes:
    """The registry's source with these tabs alone, so that plain `python app.py` serves them."""
    lines = source.decode().splitlines(keepends=True)
    (listing,) = (
        node
        for node in ast.parse(source).body
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "TAB_MODULES"
    )
    lines[listing.lineno - 1 : listing.end_lineno] = [
        f"TAB_MODULES = {json.dumps(dict(modules), indent=4)}\n"
    ]
    return "".join(lines).encode()
