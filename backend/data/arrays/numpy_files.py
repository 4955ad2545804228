"""The variables of an NPZ or NPY file. Pickled objects are listed, and never loaded."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from backend.data.arrays.variable import Content, Variable
from backend.data.files import truncated
from backend.limits import FOLDER_FILES, UNPACKED_MEGABYTES

_CONTENTS: dict[str, Content] = {**dict.fromkeys("biuf", "numbers"), **dict.fromkeys("SU", "text")}


@contextmanager
def npz_variables(path: Path) -> Iterator[list[Variable]]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        FOLDER_FILES.check(len(members), path.name, "Save only the features and the labels")
        UNPACKED_MEGABYTES.check(
            sum(member.file_size for member in members) / 1e6, path.name, "Use fewer rows"
        )
        yield [
            _variable(path, member.filename[:-4], partial(archive.open, member), member.file_size)
            for member in members
        ]


@contextmanager
def npy_variables(path: Path) -> Iterator[list[Variable]]:
    yield [_variable(path, "features", lambda: path.open("rb"), path.stat().st_size)]


def _variable(path: Path, name: str, opened: Callable[[], IO[bytes]], size: int) -> Variable:
    with opened() as file:
        old = npy_format.read_magic(file) == (1, 0)
        shape, _, kind = (npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0)(file)
        declared, present = math.prod(shape) * kind.itemsize, size - file.tell()
    if not kind.hasobject and present < declared:
        raise truncated(path.name, f"it declares {declared:,} bytes of data and holds {present:,}")

    def load() -> np.ndarray:
        with opened() as file:
            return npy_format.read_array(file, allow_pickle=False)

    return Variable(name, shape, "pickle" if kind.hasobject else _CONTENTS.get(kind.kind, "other"), load)
