"""Which of Livepaper's own files may be published, from a checkout or from an installed package."""

import importlib.metadata
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from apps.publishing.bundles import Bundle
from apps.workbench.examples import examples_of
from apps.workbench.locations import ASSETS
from apps.workbench.tab import Tab
from backend.errors import InputError
from backend.installation import IS_CHECKOUT, ROOT

# The same kinds as the package data in pyproject.toml.
_KINDS = {".py", ".md", ".js", ".css", ".svg", ".zip", ".json", ".safetensors", ".jinja", ".typed"}


def root_file(name: str) -> bytes:
    """A file from the top of the repository. A wheel installs those under share/livepaper."""
    for file in _installed():
        if file.parts[-3:] == ("share", "livepaper", name) and Path(file).is_file():
            return Path(file).read_bytes()
    for folder in (ROOT / "share" / "livepaper", ROOT):  # the first is for `pip install --target`
        if (folder / name).is_file():
            return (folder / name).read_bytes()
    raise InputError(f"This copy of Livepaper lacks {name}. Install it again.")


def program_files(tabs: Sequence[Tab]) -> Bundle:
    """The shared code, and these tabs' own code, widgets, weights and stored runs."""
    tabs_folder = ROOT / "apps" / "tabs"
    shared = [
        path
        for folder in (ROOT / "apps", ROOT / "backend", ASSETS / "web")
        for path in _below(folder)
        if tabs_folder not in path.parent.parents or path.is_relative_to(tabs_folder / "shared")
    ]
    needed = [path for tab in tabs for path in _needed_by(tab)]
    code = [path for tab in tabs for path in _below(tab.folder) if not path.is_relative_to(tab.assets)]
    kept = publishable([*shared, *code, *needed])
    if lacking := sorted(set(needed) - set(kept)):
        raise InputError(
            f"A tab needs {lacking[0]}, which is missing, is a link, or is not in git. "
            "Add it with `git add`, or leave the tab out with --tabs."
        )
    return {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in kept}


def publishable(paths: Iterable[Path]) -> list[Path]:
    """The plain files that git tracks or that pip installed. The rest are named, and left out."""
    known, paths = _known(), sorted(set(paths))
    kept = [
        path
        for path in paths
        if path.is_file() and path.resolve() == path and (known is None or path in known)
    ]
    for path in sorted(set(paths) - set(kept)):
        print(f"livepaper: {path} is not one of the project's files, and is left out.", file=sys.stderr)
    return kept


def _needed_by(tab: Tab) -> list[Path]:
    return [
        *(tab.folder / name for name in ("__init__.py", "lesson.md", "differences.md")),
        *tab.widget_files,
        *(tab.assets / "weights" / name for name in tab.weights),
        *(example.path for example in examples_of(tab).values() if example.path.exists()),
    ]


def _below(folder: Path) -> list[Path]:
    return [
        path
        for path in folder.rglob("*")
        if path.suffix in _KINDS and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def _known() -> set[Path] | None:
    """None for a copy that neither git nor pip knows, such as an unpacked archive."""
    if not (IS_CHECKOUT and (ROOT / ".git").exists()):
        return set(_installed()) or None
    try:
        names = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise InputError(
            f"git cannot list the files of {ROOT}. Check that `git status` works there."
        ) from None
    return {ROOT / name for name in names.decode().split("\0") if name}


def _installed() -> list[Path]:
    found = [] if IS_CHECKOUT else importlib.metadata.distributions(name="livepaper", path=[str(ROOT)])
    return [Path(str(file.locate())).resolve() for package in found for file in package.files or ()]
