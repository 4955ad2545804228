"""The geometry of first-order ambisonics.

Audio is AmbiX: float32 of shape (4, samples), in the order W, Y, Z, X, with SN3D gains. Vectors are
(x front, y left, z up). Angles are in degrees, and left and up are positive.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

Convention = Literal["ambix", "fuma", "n3d"]
CONVENTION_NAMES: dict[Convention, str] = {"ambix": "AmbiX", "fuma": "FuMa", "n3d": "ACN/N3D"}
XYZ = [3, 1, 2]  # the AmbiX channels that hold x, y and z
_YZX = [1, 2, 0]

# AmbiX = matrix @ the file's channels.
_TO_AMBIX: dict[Convention, np.ndarray] = {
    "ambix": np.eye(4),
    "fuma": np.diag([2**0.5, 1, 1, 1])[[0, 2, 3, 1]],
    "n3d": np.diag([1, 3**-0.5, 3**-0.5, 3**-0.5]),
}


def unit_vector(azimuth: ArrayLike, elevation: ArrayLike) -> np.ndarray:
    """u = (cos φ cos θ, cos φ sin θ, sin φ), of shape (..., 3)."""
    theta, phi = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    return np.stack([np.cos(phi) * np.cos(theta), np.cos(phi) * np.sin(theta), np.sin(phi)], axis=-1)


def angles(vectors: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """θ = atan2(y, x) and φ = atan2(z, √(x² + y²)) of vectors (..., 3), which need not be unit."""
    x, y, z = np.moveaxis(np.asarray(vectors, dtype=float), -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def angle_between(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """The great-circle angle atan2(‖a × b‖, a · b) of vectors (..., 3). A zero vector is 90° from all."""
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    sine, cosine = np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(-1)
    return np.degrees(np.arctan2(np.where((sine == 0) & (cosine == 0), 1.0, sine), cosine))


def steering(directions: ArrayLike) -> np.ndarray:
    """The channel gains (1, y, z, x) of a plane wave from each unit vector: (..., 3) -> (..., 4)."""
    directions = np.asarray(directions, dtype=float)
    return np.concatenate([np.ones_like(directions[..., :1]), directions[..., _YZX]], axis=-1)


def encode(mono: ArrayLike, directions: ArrayLike) -> np.ndarray:
    """W = s and (X, Y, Z) = s·u, for s (samples,) and unit vectors u (3,) or (samples, 3)."""
    return np.ascontiguousarray(np.atleast_2d(steering(directions)).T * np.asarray(mono), dtype=np.float32)


def intensity(ambix: np.ndarray) -> np.ndarray:
    """I = mean(W·(X, Y, Z)), of shape (3,). It points at the sound."""
    return np.einsum("cn,n->c", ambix, ambix[0], dtype=float)[XYZ] / max(ambix.shape[1], 1)


def diffuseness(ambix: np.ndarray) -> float:
    """1 − ‖I‖/E with E = ½·mean(W² + X² + Y² + Z²): 0 for one plane wave, 1 for no net direction."""
    energy = np.einsum("cn,cn->", ambix, ambix, dtype=float) / (2 * max(ambix.shape[1], 1))
    return float(np.clip(1 - np.linalg.norm(intensity(ambix)) / energy, 0, 1)) if energy else 1.0


def rotation(yaw: float, pitch: float = 0.0) -> np.ndarray:
    """The 3×3 matrix R that takes the front to the direction (yaw, pitch), with no roll."""
    front, left = unit_vector(yaw, pitch), unit_vector(yaw + 90, 0)
    return np.stack([front, left, np.cross(front, left)], axis=1)


def rotate(ambix: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(X, Y, Z) -> R·(X, Y, Z). W never changes."""
    mixing = np.eye(4, dtype=np.float32)
    mixing[np.ix_(XYZ, XYZ)] = matrix
    return mixing @ ambix


def turn_scene(ambix: np.ndarray, yaw: float, pitch: float = 0.0) -> np.ndarray:
    """Move what was in front to (yaw, pitch)."""
    return rotate(ambix, rotation(yaw, pitch))


def turn_head(ambix: np.ndarray, yaw: float, pitch: float = 0.0) -> np.ndarray:
    """The scene around a head that faces (yaw, pitch): Rᵀ in place of R."""
    return rotate(ambix, rotation(yaw, pitch).T)


def to_ambix(channels: np.ndarray, convention: Convention) -> np.ndarray:
    """FuMa is W/√2, X, Y, Z. ACN/N3D is W, √3·Y, √3·Z, √3·X. Shapes are (4, samples)."""
    return _TO_AMBIX[convention].astype(np.float32) @ channels


def from_ambix(ambix: np.ndarray, convention: Convention) -> np.ndarray:
    return np.linalg.inv(_TO_AMBIX[convention]).astype(np.float32) @ ambix


def even_directions(count: int) -> np.ndarray:
    """Unit vectors (count, 3) that each stand for the same area: a Fibonacci lattice."""
    steps = np.arange(count)
    return unit_vector(steps * 180 * (3 - 5**0.5), np.degrees(np.arcsin(1 - (2 * steps + 1) / count)))
