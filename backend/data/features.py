"""Turn a table's columns into a model's inputs and targets. All statistics come from the training rows."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from backend import limits
from backend.errors import InputError

Task = Literal["auto", "classification", "regression"]

MOST_CATEGORIES = 50  # per column; rarer ones share "none of these"
MOST_CATEGORY_CELLS = 60_000_000  # rows × one-hot features, so that a long table gets fewer categories
MOST_NUMERIC_CLASSES = 20
CLIP = 5.0  # standard deviations
_ID_NAME = re.compile(r"(?i:(^|[\W_])id$)|[a-z](Id|ID)$")
_ISO_DATE = r"\d{4}-\d\d-\d\d"


@dataclass(frozen=True, eq=False)
class Categories:
    codes: np.ndarray  # (rows,) an index into `names`, or −1 where the value is missing
    names: list[str]
    respelled: int  # spellings folded into another that differs only by case or padding


@dataclass(frozen=True, eq=False)
class Labels:
    values: np.ndarray  # (rows,) class numbers, or floats for regression; meaningless where not `known`
    known: np.ndarray  # (rows,)
    classes: tuple[str, ...]  # empty for regression
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Features:
    values: np.ndarray  # (rows, features) float32
    notes: tuple[str, ...]


def categories(column: pd.Series) -> Categories:
    """Number a column's values, sorted, ignoring case and padding. The commonest spelling names each."""
    codes, uniques = pd.factorize(column, sort=pd.api.types.is_numeric_dtype(column))
    if len(uniques) == 0:
        return Categories(codes, [], 0)
    if pd.api.types.is_numeric_dtype(column):
        return Categories(codes, [str(value).removesuffix(".0") for value in uniques], 0)
    spellings = [" ".join(str(value).split()) for value in uniques.tolist()]
    folded, keys = pd.factorize(np.array([_folded(s) or None for s in spellings], dtype=object), sort=True)
    rarest_first = np.argsort(np.bincount(codes[codes >= 0]), kind="stable")
    names = {folded[index]: spellings[index] for index in rarest_first}
    respelled = int((folded >= 0).sum()) - len(keys)
    return Categories(np.where(codes < 0, -1, folded[codes]), [names[k] for k in range(len(keys))], respelled)


def encode_labels(column: pd.Series, task: Task, subject: str) -> Labels:
    """Classes, or for many different numbers a regression target. `subject` names the column in errors."""
    numbers = _as_numbers(column)
    distinct = np.unique(numbers[~np.isnan(numbers)]) if numbers is not None else np.empty(0)
    fractional = bool((distinct % 1).any())
    continuous = len(distinct) > (MOST_NUMERIC_CLASSES // 2 if fractional else MOST_NUMERIC_CLASSES)
    if task == "regression" and numbers is None:
        raise InputError(f"{subject} holds text, so it cannot be regressed on. Set task to classification.")
    regress = continuous if task == "auto" else task == "regression"
    if regress and numbers is not None and len(distinct) > 1:
        note = (
            f"The label has {len(distinct):,} different numbers, so this is regression. "
            "If they are classes, set task to classification."
        )
        return Labels(numbers, ~np.isnan(numbers), (), (note,) if task == "auto" else ())
    found = categories(column)
    if len(found.names) < 2:
        content = f"only one class, {found.names[0][:40]!r}" if found.names else "no values"
        raise InputError(f"{subject} has {content}. Choose a label with two or more classes.")
    limits.CLASSES.check(len(found.names), subject, "Choose a label with fewer values")
    note = f"{found.respelled} label spelling(s) differed from another only by case or spaces, and joined it."
    return Labels(found.codes, found.codes >= 0, tuple(found.names), (note,) if found.respelled else ())


def encode_features(frame: pd.DataFrame, training_rows: int) -> Features:
    """Standardise numbers and dates, one-hot encode text, and leave out columns that cannot help.

    The first `training_rows` rows are the training rows. A missing number becomes the mean and sets
    a flag. A missing category is a category.
    """
    rows, train = len(frame), slice(training_rows)
    numeric: list[np.ndarray] = []
    coded: list[
        tuple[str, np.ndarray, np.ndarray]
    ] = []  # name, codes, and the codes to keep, commonest first
    remarks: dict[str, list[str]] = defaultdict(list)
    for name, column in frame.items():
        numbers = _as_numbers(column)
        numbers = _as_dates(column) if numbers is None else numbers
        if numbers is None:
            codes = categories(column).codes + 1
            counts = np.bincount(codes[train])
            common = np.argsort(-counts, kind="stable")[: (counts >= min(5, 2 + rows // 200)).sum()]
            if np.count_nonzero(counts) < 2:
                remarks["Left out as constant"].append(str(name))
            elif counts[common[common > 0]].sum() < 0.2 * counts[1:].sum():
                remarks["Left out as ids or free text"].append(str(name))
            else:
                coded.append((str(name), codes, common))
        elif is_row_id(str(name), numbers[train]):
            remarks["Left out as ids or free text"].append(str(name))
        else:
            missing = np.isnan(numbers)
            parts = [_standardise(numbers, train), missing.astype(np.float32)]
            numeric += (varying := [part for part in parts if np.ptp(part[train]) > 0])
            if not varying:
                remarks["Left out as constant"].append(str(name))
            elif missing.any():
                remarks["Missing numbers were set to the mean and flagged in"].append(str(name))

    budget, most = min(MOST_CATEGORY_CELLS // rows, limits.COLUMNS.value), MOST_CATEGORIES
    while most > 1 and sum(min(most, len(common)) for _, _, common in coded) > budget:
        most -= 1
    values = np.empty((rows, len(numeric) + sum(min(most, len(c)) for _, _, c in coded)), dtype=np.float32)
    for index, part in enumerate(numeric):
        values[:, index] = part
    start = len(numeric)
    for name, codes, common in coded:
        values[:, start : start + min(most, len(common))] = codes[:, None] == common[:most]
        start += min(most, len(common))
        if len(common) > most:
            remarks[f"Only the {most} commonest values count in"].append(name)
    values -= values[train].mean(axis=0, dtype=np.float64).astype(np.float32)
    return Features(values, tuple(f"{remark}: {listing(names)}." for remark, names in remarks.items()))


def listing(names: list[str], most: int = 6) -> str:
    """The first few names, quoted, and how many more there are."""
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _folded(spelling: str) -> str:
    """Case tells short codes apart, such as a and A, or Co and CO. The table reader has the same rule."""
    key = spelling.casefold()
    return key if len(key) >= 3 or key == "no" else spelling


def _as_numbers(column: pd.Series) -> np.ndarray | None:
    """Floats with NaN for gaps, if the column holds numbers, or many numbers and a few stray words."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        codes, uniques = pd.factorize(column)
        parsed = pd.to_numeric(pd.Series(uniques, dtype=object), errors="coerce").to_numpy(
            float, na_value=np.nan
        )
        if len(parsed) <= MOST_NUMERIC_CLASSES or np.isnan(parsed).mean() > 0.1:
            return None
        numbers = np.where(codes < 0, np.nan, parsed[codes])
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _as_dates(column: pd.Series) -> np.ndarray | None:
    """Days since 1970, if the column holds ISO dates."""
    sample = column.dropna().head(100).astype(str)
    if sample.empty or not sample.str.match(_ISO_DATE).all():
        return None
    dates = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
    elapsed = dates.dt.as_unit("s") - pd.Timestamp(0, tz="UTC").as_unit("s")  # seconds reach the year 9999
    return elapsed.dt.total_seconds().to_numpy(float, na_value=np.nan) / 86_400


def is_row_id(name: str, numbers: np.ndarray) -> bool:
    """Whole numbers that are named like an id and mostly differ, or that all differ and nearly run on."""
    if np.isnan(numbers).any() or (numbers % 1).any():
        return False
    distinct = len(np.unique(numbers))
    if _ID_NAME.search(name) and distinct > len(numbers) / 2:
        return True
    return distinct == len(numbers) and numbers.max() < numbers.min() + 2 * len(numbers)


def _standardise(numbers: np.ndarray, train: slice) -> np.ndarray:
    seen = numbers[train][~np.isnan(numbers[train])]
    if len(seen) == 0 or seen.min() == seen.max():
        return np.zeros(len(numbers), dtype=np.float32)
    # Trim the extremes first, so that one stray 999999 does not flatten the rest of the column.
    low, high = np.quantile(seen, 0.005, method="higher"), np.quantile(seen, 0.995, method="lower")
    low, high = (low, high) if low < high else (seen.min(), seen.max())
    unit = max(abs(low), abs(high))  # Squares of huge numbers would overflow.
    seen, numbers = seen.clip(low, high) / unit, numbers.clip(low, high) / unit
    return np.nan_to_num((numbers - seen.mean()) / seen.std()).clip(-CLIP, CLIP).astype(np.float32)
