"""A source file and a target file, as `Domains`. Each is a table or a file of arrays.

The features are settled first, from both files' inputs. Target labels only ever become `scored_labels`.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from backend.data.arrays.reader import LABEL_NAMES, LabelledArrays, read_arrays
from backend.data.domains import UNLABELLED, Domains, shortened, standardised
from backend.data.features import Labels, categories, encode_features, encode_labels, is_row_id, listing
from backend.data.files import counted, quote
from backend.data.suffixes import ARRAY_SUFFIXES
from backend.data.tables import DataTable, read_table
from backend.errors import InputError

Scaling = Literal["pooled", "each"]


@dataclass(frozen=True, eq=False)
class _Side:
    name: str
    features: pd.DataFrame
    labels: pd.Series | None
    named: bool  # whether the columns have names of their own, and not just positions
    notes: tuple[str, ...]
    label_position: int = -1


def read_domains(
    source: str | Path,
    target: str | Path,
    *,
    label: str | None = None,
    target_label: str | None = None,
    header: bool | None = None,
    scaling: Scaling = "pooled",
) -> Domains:
    """Read both files. Every target row is adapted on and predicted, in the file's order.

    Args:
        label: The source's label column or variable. None guesses.
        target_label: The target's, if it has one under another name.
        header: Whether the tables' first rows hold names. None guesses.
        scaling: "pooled" standardises both domains alike. "each" uses each one's own mean and spread.
    """
    first = _read_source(Path(source), label, header)
    labels = _source_labels(first)
    second = _read_target(Path(target), target_label, header, first)
    first = replace(first, features=first.features[labels.known])
    frame, left_out = _stacked_features(first, second)
    features = encode_features(frame, len(frame))
    if features.values.shape[1] == 0:
        raise InputError(f"{first.name} has no column to predict from. Add one of numbers or categories.")
    halves = np.split(features.values, [len(first.features)])
    source_inputs, target_inputs = map(standardised if scaling == "each" else shortened, halves)
    scored_labels, remarks = _target_labels(second, labels.classes)

    notes = [f"{side.name}: {note}" for side in (first, second) for note in side.notes]
    if dropped := int((~labels.known).sum()):
        notes.append(f"{first.name}: Dropped {counted(dropped, 'row')} with no label.")
    notes += [*labels.notes, *left_out, *features.notes, *remarks]
    return Domains(
        source_inputs=source_inputs,
        source_labels=labels.values[labels.known].astype(np.int64),
        target_inputs=target_inputs,
        scored_inputs=target_inputs,
        scored_labels=scored_labels,
        classes=labels.classes,
        notes=tuple(notes),
        rows_read=len(labels.known) + len(target_inputs),
    )


def _read_source(path: Path, label: str | None, header: bool | None) -> _Side:
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return _array_side(read_arrays(path, label))
    table = read_table(path, header=header)
    names = list(table.frame.columns)
    return _table_side(table, table.column(label) if label else _usual_label(names) or names[-1])


def _read_target(path: Path, label: str | None, header: bool | None, source: _Side) -> _Side:
    assert source.labels is not None
    hint, width = str(source.labels.name), source.features.shape[1]
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return _array_side(read_arrays(path, label, label_hint=hint, width=width))
    table = read_table(path, header=header)
    names = list(table.frame.columns)
    if label:
        return _table_side(table, table.column(label))
    if source.named and _has_names(table):
        features = set(map(_loose, source.features.columns))
        spare = [name for name in names if name == hint or _loose(name) not in features]
        return _table_side(table, _find(spare, hint, *LABEL_NAMES))
    extra = names[source.label_position] if len(names) == width + 1 else None
    return _table_side(table, _usual_label(names) or extra)


def _array_side(arrays: LabelledArrays) -> _Side:
    frame = pd.DataFrame(arrays.features, columns=[str(n + 1) for n in range(arrays.features.shape[1])])
    labels = None if arrays.labels is None else pd.Series(arrays.labels, name=arrays.label_name)
    return _Side(arrays.name, frame, labels, False, arrays.notes)


def _table_side(table: DataTable, label: str | None) -> _Side:
    frame, named = table.frame, _has_names(table)
    if label is None:
        return _Side(table.name, frame, None, named, table.notes)
    notes = (*table.notes, f"Read column {quote(label)} as labels.")
    return _Side(table.name, frame.drop(columns=label), frame[label], named, notes, list(frame).index(label))


def _usual_label(names: list[str]) -> str | None:
    """Beside a column x, a column y is a coordinate."""
    return _find(names, *(name for name in LABEL_NAMES if name != "y" or not _find(names, "x")))


def _has_names(table: DataTable) -> bool:
    return any(name != str(number) for number, name in enumerate(table.frame.columns, 1))


def _find(names: list[str], *wanted: str) -> str | None:
    """The first of `wanted` among `names`, as spelled there. Case, spaces and underscores may differ."""
    for name in wanted:
        if name in names:
            return name
        if found := [other for other in names if _loose(other) == _loose(name)]:
            return found[0]
    return None


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", "", name.casefold())


def _source_labels(source: _Side) -> Labels:
    if source.labels is None:
        raise InputError(
            f"{source.name} has no labels that can be told from its other variables, and the source needs "
            "them. Save them beside the features as y, or name their variable as label."
        )
    subject = f"{source.name}: the label {quote(str(source.labels.name))}"
    if (
        is_numeric_dtype(source.labels)
        and source.labels.nunique() > 10
        and (source.labels.dropna() % 1).any()
    ):
        raise InputError(f"{subject} holds measurements, not classes. Name the column of classes as label.")
    return encode_labels(source.labels, "classification", subject)


def _stacked_features(source: _Side, target: _Side) -> tuple[pd.DataFrame, list[str]]:
    """The source's rows above the target's, in the columns that can help; and notes on the others."""
    names, theirs = list(source.features.columns), list(target.features.columns)
    useless = {name for name in names if _is_useless(name, source.features[name], source.named)}
    kept = [name for name in names if name not in useless]
    notes = [f"Left out as ids, or constant in the source: {listing([n for n in names if n in useless])}."]
    notes *= bool(useless)
    if source.named and target.named:
        partners = {name: _find(theirs, name) for name in names}
        if missing := [name for name in kept if partners[name] is None]:
            raise InputError(
                f"{target.name} lacks {counted(len(missing), 'feature')} of {source.name}: "
                f"{listing(missing)}. Its columns are {listing(theirs)}. "
                "Give both files the same features, under the same names."
            )
        if extra := [name for name in theirs if name not in partners.values()]:
            notes.append(f"Left out, since only the target has them: {listing(extra)}.")
    elif len(names) == len(theirs):
        partners = dict(zip(names, theirs, strict=True))
    else:
        raise InputError(
            f"{source.name} has {counted(len(names), 'feature')} and {target.name} has {len(theirs):,}. "
            "Give both the same features, in the same order."
        )
    aligned = target.features[[partners[name] for name in kept]].set_axis(kept, axis=1)
    frame = pd.concat([source.features[kept], aligned], ignore_index=True)
    for name in kept:
        if note := _stray_words(name, (source.name, source.features[name]), (target.name, aligned[name])):
            frame[name] = pd.to_numeric(frame[name], errors="coerce")
            notes.append(note)
    return frame, notes


def _is_useless(name: str, column: pd.Series, named: bool) -> bool:
    if column.nunique(dropna=False) < 2:
        return True
    return named and is_numeric_dtype(column) and is_row_id(name, column.to_numpy(float, na_value=np.nan))


def _stray_words(name: str, *columns: tuple[str, pd.Series]) -> str | None:
    """A note, if one file has a few words where the other has only numbers. Many words are refused."""
    for (numeric_file, numeric), (text_file, text) in (columns, columns[::-1]):
        if is_numeric_dtype(numeric) and numeric.notna().any() and not is_numeric_dtype(text):
            words = (cells := text.dropna())[pd.to_numeric(cells, errors="coerce").isna()]
            if len(words) > len(cells) / 2:
                raise InputError(
                    f"The feature {quote(name)} holds numbers in {numeric_file}, and text such as "
                    f"{quote(words.iloc[0])} in {text_file}. Write it in the same way in both."
                )
            if len(words):
                return (
                    f"{text_file}: Took {counted(len(words), 'cell')} of {quote(name)} as missing, since "
                    f"they are not numbers. The first is {quote(words.iloc[0])}."
                )
    return None


def _target_labels(target: _Side, classes: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
    """The target's labels as the source's class numbers, and notes on classes that only one side has."""
    unlabelled = np.full(len(target.features), UNLABELLED)
    found = None if target.labels is None else categories(target.labels)
    if found is None or not found.names:
        return unlabelled, [f"{target.name} has no labels, so its predictions are not scored."]
    partners = [_find(list(classes), name) for name in found.names]
    if not any(partners):
        return unlabelled, [
            f"No label in {target.name} ({listing(found.names)}) is a class of the source "
            f"({listing(list(classes))}), so its predictions are not scored. Spell the classes alike."
        ]
    numbers = [
        classes.index(partner) if partner else UNLABELLED if name == "-1" else len(classes)
        for name, partner in zip(found.names, partners, strict=True)
    ]
    labels, notes = np.array([*numbers, UNLABELLED])[found.codes], []
    if new := [name for name, number in zip(found.names, numbers, strict=True) if number == len(classes)]:
        notes.append(
            f"Classes that only the target has: {listing(new)}. No model can predict them, so their "
            f"{counted(int((labels == len(classes)).sum()), 'row')} count as errors."
        )
    if absent := [name for name in classes if name not in partners]:
        notes.append(f"Classes that only the source has: {listing(absent)}. They stay in, as label shift.")
    if gaps := int((labels == UNLABELLED).sum()):
        notes.append(f"{target.name}: {counted(gaps, 'row')} with no label are predicted, and not scored.")
    return labels, notes
