"""A Space's card: the front matter of its README, which tells the hub how to build and show it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml  # type: ignore[import-untyped,unused-ignore]

from apps.publishing.contents import root_file
from apps.workbench.hosting import SPACE_PORT

PYTHON = "3.12"  # the only version that both ZeroGPU and our requirements accept
_LOOK = {
    "title": "Livepaper",
    "emoji": "📄",
    "colorFrom": "blue",
    "colorTo": "green",
    "short_description": "ICML 2026 papers that you can run",
    "license": "mit",
}


def gradio(model_files: Mapping[str, Sequence[str]]) -> str:
    preloads = [f"{model} {','.join(files)}" for model, files in model_files.items()]
    return _front_matter(
        sdk="gradio",
        sdk_version=gradio_version(),
        python_version=PYTHON,
        app_file="app.py",
        **({"preload_from_hub": preloads} if preloads else {}),
    )


def docker() -> str:
    return _front_matter(sdk="docker", app_port=SPACE_PORT)


def static() -> str:
    return _front_matter(sdk="static", app_file="index.html")


def _front_matter(**fields: Any) -> str:
    return f"---\n{yaml.safe_dump(_LOOK | fields, sort_keys=False, allow_unicode=True, width=10**4)}---\n"


def read(readme: bytes) -> dict[str, Any]:
    found = re.match(r"---\r?\n(.*?)\n---\r?\n", readme.decode(), re.DOTALL)
    return yaml.safe_load(found[1]) if found else {}


def requirement(package: str) -> str:
    """The package's line in requirements.txt."""
    lines = (line.partition("#")[0].strip() for line in root_file("requirements.txt").decode().splitlines())
    return next(line for line in lines if re.match(rf"{package}[~=<>]", line))


def gradio_version() -> str:
    """The hub installs exactly this one, so it must be one that requirements.txt allows: the lowest."""
    return re.split("[~=>]=|,", requirement("gradio"))[1]
