"""The variables of a MAT file: versions 4 to 7 through SciPy, and 7.3 through h5py."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

import h5py
import numpy as np
from scipy import sparse
from scipy.io import matlab

from backend.data.arrays.variable import Content, Variable
from backend.data.files import quote, truncated
from backend.limits import UNPACKED_MEGABYTES

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NUMBERS = ("double", "single", "logical", "sparse", *_INTEGERS)
_CONTENTS: dict[str, Content] = {**dict.fromkeys(_NUMBERS, "numbers"), "char": "text", "cell": "text"}
_HEADER_BYTES, _COMPRESSED = 128, 15


@contextmanager
def mat_variables(path: Path) -> Iterator[list[Variable]]:
    layout, _ = matlab.matfile_version(path, appendmat=False)
    if layout == 2:
        with h5py.File(path, "r") as file:
            # A link could name another file, so only what this one holds is listed.
            own = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
            yield [_hdf_variable(name, file[name]) for name in own if not name.startswith("#")]
        return
    if layout == 1:
        _check_elements(path)
    yield [
        Variable(name, shape, _CONTENTS.get(kind, "other"), partial(_load, path, name))
        for name, shape, kind in matlab.whosmat(path, appendmat=False)
    ]


def _load(path: Path, name: str) -> np.ndarray:
    values = matlab.loadmat(path, appendmat=False, variable_names=[name])[name]
    if sparse.issparse(values):
        values = values.tocsc()
        values.check_format(full_check=True)  # `toarray` trusts the indices.
        return values.toarray()
    if values.dtype == object:  # a cell array: a word or a number in each cell, or nothing
        cells = [np.asarray(cell).item() if np.size(cell) else "" for cell in values.flat]
        words = [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in cells]
        padded = 4 * len(words) * max(map(len, words), default=0)  # NumPy pads each word to the longest.
        UNPACKED_MEGABYTES.check(padded / 1e6, f"{path.name}: {quote(name)}", "Use shorter labels")
        return np.array(words).reshape(values.shape)
    return values


def _hdf_variable(name: str, node: h5py.HLObject) -> Variable:
    """HDF5 holds MATLAB's axes in reverse."""
    if not isinstance(node, h5py.Dataset) or node.external or node.is_virtual:
        return Variable(name, (), "other", lambda: np.empty(0))
    numeric = node.dtype.kind in "biuf" and node.attrs.get("MATLAB_class") not in (b"char", "char")
    return Variable(name, node.shape[::-1], "numbers" if numeric else "other", lambda: node[()].T)


def _check_elements(path: Path) -> None:
    """Walk the top-level elements, since SciPy skips a cut one in silence and unpacks without a limit."""
    size, unpacked = path.stat().st_size, 0
    with path.open("rb") as file:
        order: Literal["little", "big"] = "little" if file.read(_HEADER_BYTES).endswith(b"IM") else "big"
        while tag := file.read(8):
            kind, length = int.from_bytes(tag[:4], order), int.from_bytes(tag[4:], order)
            end = file.tell() + length
            if len(tag) < 8 or end > size:
                raise truncated(path.name, "it stops in the middle of a variable")
            stream = zlib.decompressobj()
            while kind == _COMPRESSED and file.tell() < end:
                unpacked += len(stream.decompress(file.read(min(2**14, end - file.tell()))))
                UNPACKED_MEGABYTES.check(unpacked / 1e6, f"The start of {path.name}", "Use fewer rows")
            file.seek(end)
