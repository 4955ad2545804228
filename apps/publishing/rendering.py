"""Fills in the files of `templates/`."""

from pathlib import Path
from typing import Any

import jinja2


def render(name: str, **values: Any) -> bytes:
    """Values are escaped in HTML, and nowhere else."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=name.endswith(".html"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(f"{name}.jinja").render(values).encode()
