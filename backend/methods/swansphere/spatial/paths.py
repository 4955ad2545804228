"""Paths on which a mono clip can be placed."""

from typing import Literal

import numpy as np

from backend.methods.swansphere.spatial.ambisonics import encode, rotation, unit_vector

Path = Literal["still", "circle", "across", "overhead"]


def path_directions(path: Path, azimuth: float, elevation: float, progress: np.ndarray) -> np.ndarray:
    """Unit vectors (n, 3) at `progress` from 0 to 1, starting at (azimuth, elevation).

    `circle` goes once around to the left, `across` ends at the mirror image on the other side, and
    `overhead` climbs over the head to the opposite side.
    """
    if path == "overhead":
        return unit_vector(0, elevation + (180 - 2 * elevation) * progress) @ rotation(azimuth).T
    turn = {"still": 0, "circle": 360, "across": -2 * azimuth}[path]
    return unit_vector(azimuth + turn * progress, elevation)


def place(mono: np.ndarray, path: Path, azimuth: float, elevation: float) -> np.ndarray:
    """AmbiX (4, samples) of a clip that travels the whole path."""
    progress, block = np.linspace(0, 1, len(mono)), 1 << 18
    parts = (slice(start, start + block) for start in range(0, len(mono), block))
    return np.concatenate(
        [encode(mono[part], path_directions(path, azimuth, elevation, progress[part])) for part in parts],
        axis=1,
    )
