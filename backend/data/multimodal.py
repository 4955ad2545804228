"""Sort a table's columns into a label, texts, pictures and the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from backend.data.features import encode_features, encode_labels, listing
from backend.data.files import counted
from backend.data.tables import DataTable
from backend.errors import InputError
from backend.limits import MODALITIES, MULTIMODAL_ROWS

FEWEST_IN_A_CLASS = 5  # three to train on, one to validate and one to test
_ROW_NUMBER = re.compile(r"unnamed.*|#|(row|line|record|s|sr)?[\W_]*(no|nr|num|number)?\.?|index|idx", re.I)


@dataclass(frozen=True, eq=False)
class Roles:
    """Column names, by what they hold."""

    label: str
    texts: tuple[str, ...]
    images: tuple[str, ...]
    table: tuple[str, ...]
    notes: tuple[str, ...]


def assign_roles(
    table: DataTable,
    label: str | None = None,
    texts: Sequence[str] = (),
    images: Sequence[str] = (),
    drop: Sequence[str] = (),
) -> Roles:
    """Columns with no role form the table, less any row number. The label defaults to the last of them."""
    MULTIMODAL_ROWS.check(len(table.frame), table.name, "Use a sample of its rows")
    given = {"label": [label] if label else [], "text": texts, "image": images, "drop": drop}
    role_of: dict[str, str] = {}
    for role, keys in given.items():
        for name in map(table.column, keys):
            if role_of.setdefault(name, role) != role:
                raise InputError(f"The column {name!r} is both {role_of[name]} and {role}. Give it one role.")
    named = {role: tuple(name for name in role_of if role_of[name] == role) for role in given}
    MODALITIES.check(len(named["text"] + named["image"]), "This run", "Choose fewer")
    free, notes = [str(name) for name in table.frame.columns if name not in role_of], []
    if not label and not free:
        raise InputError(f"{table.name} has no column left to predict. Choose one as label.")
    target = named["label"][0] if label else free.pop()
    if not label:
        notes.append(f"No label was chosen, so the last free column, {target[:40]!r}, is the label.")
    if numbers := [name for name in free if _is_row_number(table.frame, name)]:
        notes.append(f"Left out as a row number: {listing(numbers)}.")
    rest = tuple(name for name in free if name not in numbers)
    return Roles(target, named["text"], named["image"], rest, tuple(notes))


def usable_labels(
    table: DataTable, label: str, usable: np.ndarray
) -> tuple[np.ndarray, tuple[str, ...], list[str]]:
    """Class numbers (rows,), which are −1 in a row that is left out; then the classes' names, and notes."""
    subject = f"The label {label[:40]!r} of {table.name}"
    found = encode_labels(table.frame[label], "classification", subject)
    known, notes = found.known & usable, list(found.notes)
    for rows, reason in ((~found.known, "no label"), (found.known & ~usable, "nothing but a label")):
        notes += [f"Left out {counted(int(rows.sum()), 'row')} with {reason}."] * bool(rows.any())
    common = np.bincount(found.values[known], minlength=len(found.classes)) >= FEWEST_IN_A_CLASS
    if common.sum() < 2:
        raise InputError(
            f"{subject} needs two classes of {FEWEST_IN_A_CLASS} or more usable rows. "
            "Add rows, or choose another label."
        )
    if rare := [name for name, kept in zip(found.classes, common, strict=True) if not kept]:
        notes.append(f"Left out the classes with under {FEWEST_IN_A_CLASS} rows: {listing(rare)}.")
    labels = np.where(known & common[found.values], common.cumsum()[found.values] - 1, -1)
    return labels, tuple(name for name in found.classes if name not in rare), notes


def text_cells(column: pd.Series) -> list[str | None]:
    """None for a blank cell. A whole number loses the ".0" that gaps in its column gave it."""
    cells = column.astype(object).where(column.notna(), "")
    words = (str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in cells)
    return [word.strip() or None for word in words]


def table_features(frame: pd.DataFrame, training_rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """(rows, features), by the training rows' statistics, with NaN in a row whose cells are all empty."""
    order = np.concatenate([training_rows, np.setdiff1d(np.arange(len(frame)), training_rows)])
    encoded = encode_features(frame.iloc[order], len(training_rows))
    values = encoded.values[np.argsort(order)]
    values[frame.isna().all(axis=1).to_numpy()] = np.nan
    hint = " Choose a column as text or image to use it."
    return values, [note + hint * ("free text" in note) for note in encoded.notes]


def _is_row_number(frame: pd.DataFrame, name: str) -> bool:
    """Whole numbers that all differ, under no name or one like "row". They need not run on."""
    column = frame[name]
    numbered = [other for number, other in enumerate(frame.columns, 1) if other == str(number)]
    nameless = numbered[:1] == [name]  # only the first, since a table without a header has no names at all
    return bool((nameless or _ROW_NUMBER.fullmatch(name)) and column.dtype == np.int64 and column.is_unique)
