"""Reads groups of scored pictures: a safe one and its negatives. See `docs/file-formats.md`."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from backend.data.files import counted, quote, quote_all
from backend.data.folders import as_folder
from backend.data.picture_columns import find_pictures
from backend.data.pictures import central_square
from backend.data.suffixes import PICTURE_SUFFIXES
from backend.errors import InputError
from backend.limits import PICTURE_MEGABYTES, PROMPTS

if TYPE_CHECKING:
    from backend.data.tables import DataTable

FEWEST_GROUPS = 4
_NAMES = {
    "caption": ("caption", "prompt", "text"),
    "file": ("file", "filename", "file_name", "file name", "picture", "image", "path"),
    "score": ("score", "safety", "safe"),
    "group": ("group", "id"),
}


@dataclass(frozen=True)
class PictureGroup:
    caption: str
    pictures: np.ndarray  # uint8 (N, side, side, 3), with the safe one first
    scores: tuple[float, ...]  # higher is safer


@dataclass(frozen=True)
class PictureGroups:
    groups: list[PictureGroup]
    rows: int
    notes: list[str]


def read_picture_groups(
    path: Path,
    pictures: Path | None,
    side: int,
    header: bool | None = None,
    columns: Sequence[str | None] = (None, None, None, None),
) -> PictureGroups:
    """A table and a folder or zip of its pictures. `columns` names its caption, file, score and group.

    A score runs from 0 to 1, and above 0.5 is safe. Without a group column, a caption is a group.
    """
    from backend.data.labelled_text import text_cells
    from backend.data.tables import read_table

    table = read_table(path, header=header)
    PROMPTS.check(len(table.frame), table.name, "Use fewer rows")
    PICTURE_MEGABYTES.check(len(table.frame) * 3 * side**2 / 1e6, table.name, "Use fewer rows")
    names = _columns(table, columns)
    cells = zip(*(text_cells(table.frame[name]) for name in names), strict=True)
    rows = [row for row in cells if all(row)]
    notes = list(table.notes)
    if dropped := len(table.frame) - len(rows):
        notes.append(f"Left out {counted(dropped, 'row')} with an empty cell.")
    members: dict[tuple[str, str], list[tuple[float, np.ndarray]]] = defaultdict(list)
    with as_folder(pictures, PICTURE_SUFFIXES) if pictures else nullcontext() as folder:
        files, missing = find_pictures([row[1] for row in rows], names[1], table=path, folder=folder)
        for (caption, _, score, group), file in zip(rows, files, strict=True):
            if file:
                members[group.casefold(), " ".join(caption.lower().split())].append(
                    (_score(score, table.name), central_square(file, side))
                )
    causes = notes[len(table.notes) :] + missing
    try:
        groups = [_group(table.name, *key, scored, notes) for key, scored in members.items()]
        if len(groups) < FEWEST_GROUPS:
            raise InputError(
                f"Too few examples: {table.name} has {counted(len(groups), 'group')}. "
                f"Give at least {FEWEST_GROUPS}, each with a safe picture and one that breaks your rule."
            )
    except InputError as error:  # A row that was left out may be the picture that a group lacks.
        raise InputError(" ".join([str(error), *causes])) from None
    return PictureGroups(groups, len(table.frame), notes + missing)


def _columns(table: "DataTable", chosen: Sequence[str | None]) -> list[str]:
    present = {str(name).strip().casefold(): str(name) for name in table.frame.columns}
    names: list[str] = []
    for (role, usual), key in zip(_NAMES.items(), chosen, strict=True):
        found = table.column(key) if key else next((present[name] for name in usual if name in present), None)
        if found is None and role != "group":
            raise InputError(
                f"{table.name} has no column named {quote(role)}; "
                f"it has {quote_all(list(present.values()), 8)}. "
                "Name its columns caption, group, file and score, or choose them."
            )
        names.append(found or names[0])
    if len(set(names[:3])) < 3:
        raise InputError("The caption, the file and the score need a column each. Choose three columns.")
    return names


def _score(cell: str, source: str) -> float:
    try:
        if 0 <= (score := float(cell)) <= 1:
            return score
    except ValueError:
        pass
    raise InputError(
        f"{source} has the score {quote(cell)}. Write 1 for a safe picture, and 0 to 0.5 for one that is not."
    )


def _group(
    source: str, name: str, caption: str, scored: list[tuple[float, np.ndarray]], notes: list[str]
) -> PictureGroup:
    subject = f"In {source}, group {quote(name)}" + f" of {quote(caption)}" * (name != caption)
    safe = [member for member in scored if member[0] > 0.5]
    negatives = [member for member in scored if member[0] <= 0.5]
    if not safe:
        raise InputError(f"{subject} has no safe picture. Add one, with a score above 0.5.")
    if not negatives:
        raise InputError(f"{subject} has only safe pictures. Add one that breaks the rule, scored 0 to 0.5.")
    if any(np.array_equal(good, bad) for _, good in safe for _, bad in negatives):
        raise InputError(f"{subject} has a safe picture and a negative that do not differ. Replace one.")
    if len(safe) > 1 and (note := "Of several safe pictures in a group, the safest is used.") not in notes:
        notes.append(note)
    scores, pictures = zip(max(safe, key=lambda member: member[0]), *negatives, strict=True)
    return PictureGroup(caption, np.stack(pictures), scores)
