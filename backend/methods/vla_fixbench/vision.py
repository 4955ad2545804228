"""Finds things in a picture by their colour."""

from typing import Literal, NamedTuple

import numpy as np

Colour = Literal["red", "green", "blue", "yellow"]
_LEAST_CHROMA, _LEAST_PIXELS, _REACH = 45, 12, 16


class Blob(NamedTuple):
    pixel: np.ndarray  # its middle, as column and row
    area: int


def find(picture: np.ndarray, colour: Colour) -> Blob | None:
    """The mean of that colour's pixels near their median, in uint8 (height, width, 3)."""
    red, green, blue = np.moveaxis(picture, 2, 0).astype(np.int16, order="C")
    if colour == "yellow":
        chroma = np.minimum(red, green) - blue
    elif colour == "red":
        chroma = red - np.maximum(green, blue) - green // 4  # a shaded yellow is not red
    else:
        own, other = (green, blue) if colour == "green" else (blue, green)
        chroma = own - np.maximum(red, other)
    rows, columns = np.divmod(np.flatnonzero(chroma > _LEAST_CHROMA), picture.shape[1])
    if len(rows) < _LEAST_PIXELS:
        return None
    pixels = np.stack([columns, rows])
    median = np.sort(pixels)[:, len(rows) // 2]
    near = pixels[:, np.abs(pixels - median[:, None]).max(0) <= _REACH]
    return Blob(near.mean(1) if near.size else median.astype(float), near.shape[1])


def named_block(instruction: str) -> Colour:
    return "blue" if "blue" in instruction.lower() else "red"
