"""Read labelled feature arrays from NPZ, NPY and MAT files. See `docs/file-formats.md`."""

from backend.data.arrays.reader import LabelledArrays, read_arrays

__all__ = ["LabelledArrays", "read_arrays"]
