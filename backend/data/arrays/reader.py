"""Find the features and the labels among a file's variables."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from backend import limits
from backend.data.arrays.matlab_files import mat_variables
from backend.data.arrays.numpy_files import npy_variables, npz_variables
from backend.data.arrays.variable import Variable
from backend.data.files import ZIP, check_file, counted, library_errors, quote
from backend.errors import InputError

FEATURE_NAMES = (
    "x", "features", "feature", "fts", "feas", "fea", "feats", "embeddings", "inputs", "data", "images",
)  # fmt: skip
LABEL_NAMES = ("label", "labels", "y", "class", "gnd", "target", "targets")
_FORMATS = {
    ".npz": (npz_variables, "an NPZ file"),
    ".npy": (npy_variables, "a NumPy array"),
    ".mat": (mat_variables, "a MAT file"),
}
_REMEDY = "Save a matrix of numbers called X, with one row per example, and any labels as y."


@dataclass(frozen=True, eq=False)
class LabelledArrays:
    features: np.ndarray  # (rows, features) float64; NaN where a value is missing or infinite
    labels: np.ndarray | None  # (rows,) numbers or text; NaN or "" where one is missing
    label_name: str | None
    variables: tuple[str, ...]  # the names of all that the file holds
    name: str
    notes: tuple[str, ...]


def read_arrays(
    path: str | Path, label: str | None = None, *, label_hint: str | None = None, width: int | None = None
) -> LabelledArrays:
    """Read a matrix of features, and its labels if there are any.

    Args:
        label: The variable that holds the labels. None guesses.
        label_hint: A name to try first when guessing. Unlike `label`, it need not exist.
        width: How many features to expect. It decides which way round the matrix is, before the labels do.

    Raises:
        InputError: The file cannot be read in full, is ambiguous, or is past a limit.
    """
    path = Path(path)
    name, suffix = path.name, path.suffix.lower()
    check_file(path, expected=(ZIP,) if suffix == ".npz" else ())
    if suffix not in _FORMATS:
        raise InputError(f"{name} is not a file of arrays. Choose one that ends in {', '.join(_FORMATS)}.")
    list_variables, kind = _FORMATS[suffix]
    with library_errors(name, kind), list_variables(path) as variables:
        labels = _named(variables, [label] if label else [label_hint or "", *LABEL_NAMES])
        if label and not labels:
            raise InputError(f"{name} has no variable {quote(label)}. Name one of: {_listing(variables)}.")
        features = _features(name, [v for v in variables if v is not labels], variables)
        labels = labels or _only_vector(variables, features)
        turned = _is_transposed(features.shape, labels, width)
        shape = features.shape[::-1] if turned else features.shape
        _check_size(name, shape)
        matrix = _loaded(name, features)
        matrix = (matrix.T if turned else matrix).reshape(shape[0], -1).astype(float, order="C")
        column = _label_column(name, labels, shape[0]) if labels else None

    matrix[np.isinf(matrix)] = np.nan
    taken = f"{quote(features.name)} as {counted(shape[0], 'row')} of {counted(matrix.shape[1], 'feature')}"
    taken += ", after transposing it" * turned + (f", and {quote(labels.name)} as labels" if labels else "")
    names = tuple(variable.name for variable in variables)
    return LabelledArrays(matrix, column, labels.name if labels else None, names, name, (f"Read {taken}.",))


def _named(variables: list[Variable], names: list[str]) -> Variable | None:
    for name in names:
        for spelling in (str, str.casefold):
            for variable in variables:
                if spelling(variable.name) == spelling(name.strip()):
                    return variable
    return None


def _features(name: str, candidates: list[Variable], variables: list[Variable]) -> Variable:
    numeric = [v for v in candidates if v.content in ("numbers", "pickle") and v.shape]
    matrices = [v for v in numeric if v.long_axes > 1]
    if found := _named(matrices, list(FEATURE_NAMES)) or _named(numeric, list(FEATURE_NAMES)):
        return found
    if len(found_by_shape := matrices or numeric) == 1:
        return found_by_shape[0]
    problem = "several arrays that could be the features" if found_by_shape else "no plain array of features"
    raise InputError(f"{name} has {problem}. It holds: {_listing(variables)}. {_REMEDY}")


def _only_vector(variables: list[Variable], features: Variable) -> Variable | None:
    """The one vector with an entry per row, or failing that per column."""
    vectors = [v for v in variables if v is not features and v.long_axes == 1 and v.content != "other"]
    for length in features.shape[:2]:
        if fitting := [v for v in vectors if max(v.shape) == length]:
            return fitting[0] if len(fitting) == 1 else None
    return None


def _is_transposed(shape: tuple[int, ...], labels: Variable | None, width: int | None) -> bool:
    if len(shape) != 2:
        return False
    if width in shape:
        return shape[1] != width
    return labels is not None and shape[0] not in labels.shape and shape[1] in labels.shape


def _check_size(name: str, shape: tuple[int, ...]) -> None:
    if 0 in shape:
        raise InputError(f"{name} holds an empty array of features. {_REMEDY}")
    limits.ROWS.check(shape[0], name, "Use fewer rows")
    limits.FEATURES.check(math.prod(shape[1:]), name, "Reduce them first, with PCA for example")
    limits.CELLS.check(math.prod(shape), name, "Use fewer rows")


def _loaded(name: str, variable: Variable) -> np.ndarray:
    if variable.content == "pickle":
        raise InputError(
            f"In {name}, {quote(variable.name)} holds pickled objects, which are unsafe to load. "
            "Save it as plain numbers or text, with .astype(float) or .astype(str)."
        )
    values = None if variable.content == "other" else variable.load()
    if values is None or values.dtype.kind not in "biufSU":
        raise InputError(f"In {name}, {quote(variable.name)} holds neither real numbers nor text. {_REMEDY}")
    return values


def _label_column(name: str, labels: Variable, rows: int) -> np.ndarray:
    limits.CELLS.check(math.prod(labels.shape), f"{name}: {quote(labels.name)}", "Save one label per row")
    values = _loaded(name, labels)
    if values.size == rows and labels.long_axes <= 1:
        values = values.ravel()
        if values.dtype.kind in "SU":
            return np.char.strip(
                np.char.decode(values, errors="replace") if values.dtype.kind == "S" else values
            )
        return values.astype(float if values.dtype.kind == "f" else np.int64)
    if values.ndim == 2 and rows in values.shape and labels.content == "numbers":
        onehot = values if len(values) == rows else values.T
        if np.isin(onehot, (0, 1)).all() and (onehot.sum(axis=1) == 1).all():
            return onehot.argmax(axis=1)
    raise InputError(
        f"{name} has {counted(rows, 'row')} of features, but its labels {quote(labels.name)} have shape "
        f"{labels.shape}. Save one label, or one one-hot row, for each."
    )


def _listing(variables: list[Variable], most: int = 12) -> str:
    shown = [f"{quote(v.name)} {v.shape}" for v in variables[:most]]
    return ", ".join(shown + ["…"] * (len(variables) > most)) or "nothing"
