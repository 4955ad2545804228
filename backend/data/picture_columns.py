"""A table's column of picture names. A name is looked up inside one folder, and can reach nothing else."""

import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from backend.access import is_public
from backend.data.files import counted, library_errors, quote_all
from backend.data.folders import files_in
from backend.data.suffixes import PICTURE_SUFFIXES
from backend.errors import InputError
from backend.limits import FILE_MEGABYTES, PIXELS

_FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP"]
_LEADS_AWAY = re.compile(r"^(/|~/|[A-Za-z][\w+.-]*:)|(^|/)\.\.(/|$)")  # a root, an address, a drive, or ..


def find_pictures(
    cells: Sequence[str | None], column: str, *, table: Path, folder: Path | None
) -> tuple[list[Path | None], list[str]]:
    """Each cell's file, or None, and notes on those that have none.

    The files lie in `folder`. Without one they lie in the table's own folder, except in public mode.
    """
    if folder is None and is_public():
        raise InputError(f"The column {column!r} names pictures. Upload them in a zip, as pictures.")
    root = (folder or table.parent).resolve()
    look_up = _index(root) if folder else lambda name: root / name
    found: dict[str, Path] = {}
    failed = defaultdict(list)
    for cell in dict.fromkeys(filter(None, cells)):
        name = cell.strip().replace("\\", "/")
        if _LEADS_AWAY.search(name):
            failed["an address or a path outside the folder, which is never opened"].append(cell)
        elif (path := _picture_inside(root, look_up(name))) is None:
            failed["a file that is not a picture in the folder"].append(cell)
        else:
            found[cell] = path
    reasons = [f"{reason}: {quote_all(names, 3)}" for reason, names in failed.items()]
    if not found:
        raise InputError(
            f"No picture of the column {column!r} was found. It names {'; and '.join(reasons) or 'none'}. "
            "Give the pictures as a zip or a folder (pictures), and their names within it in the column."
        )
    notes = [f"{column!r} names {reason}. Those rows have no picture." for reason in reasons]
    if empty := sum(not cell for cell in cells):
        notes.append(f"{column!r} is empty in {counted(empty, 'row')}, which use their other modalities.")
    return [found.get(cell) if cell else None for cell in cells], notes


def load_picture(path: Path, side: int) -> np.ndarray:
    """Upright RGB pixels (height, width, 3), shrunk so that the longer side is at most `side`."""
    with (
        library_errors(path.name, "a picture"),
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
    ):
        FILE_MEGABYTES.check(path.stat().st_size / 1e6, path.name, "Scale it down")
        with Image.open(path, formats=_FORMATS) as opened:
            PIXELS.check(opened.width * opened.height, path.name, "Scale it down")
            opened.draft("RGB", (side, side))
            image = ImageOps.exif_transpose(opened)
        if image.mode.startswith("I;16"):  # which `convert` would clip at 255
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        image = image.convert("RGB")
        image.thumbnail((side, side))
        return np.array(image)


def _index(root: Path) -> Callable[[str], Path | None]:
    """Finds a file by its path, or else in any letter case, by its bare name or without its suffix."""
    paths = {path.relative_to(root).as_posix(): path for path in files_in(root, PICTURE_SUFFIXES)}
    loose = defaultdict(set)
    for name, path in paths.items():
        for spelling in (name, f"{root.name}/{name}", path.name, path.stem, name.removesuffix(path.suffix)):
            loose[_folded(spelling)].add(path)

    def look_up(name: str) -> Path | None:
        name = str(PurePosixPath(name))
        fitting = loose.get(_folded(name), set())
        return paths.get(name) or (min(fitting) if len(fitting) == 1 else None)

    return look_up


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _picture_inside(root: Path, path: Path | None) -> Path | None:
    """The file, if it is still a picture in the folder once every link is followed."""
    if path is None or "\0" in str(path):
        return None
    real = Path(os.path.realpath(path))
    inside = real.is_relative_to(root) and real.suffix.lower() in PICTURE_SUFFIXES
    return real if inside and os.path.isfile(real) else None  # noqa: PTH113 (which never raises)
