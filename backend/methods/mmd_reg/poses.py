"""Rigid poses as 4×4 matrices [[R, t], [0, 1]], which send a point x to R x + t."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from backend.errors import InputError


def make_pose(
    turn: ArrayLike = (0, 0, 0), shift: ArrayLike = (0, 0, 0), about: ArrayLike = (0, 0, 0)
) -> np.ndarray:
    """Turn by the rotation vector `turn` (radians) about the point `about`, then move by `shift`."""
    pose, pivot = np.eye(4), np.asarray(about, dtype=float)
    pose[:3, :3] = Rotation.from_rotvec(np.array(turn, dtype=float)).as_matrix()
    pose[:3, 3] = pivot - pose[:3, :3] @ pivot + np.asarray(shift)
    return pose


def step_pose(pose: np.ndarray, delta: np.ndarray) -> np.ndarray:
    """R ← exp([δω]ₓ) R and t ← t + δt, for δ = (δω, δt) of shape (6,).

    It goes through the unit quaternion, since scipy's checks would cost more than a solver's iteration.
    """
    x, y, z = delta[:3].tolist()
    angle = math.hypot(x, y, z)
    half, w = math.sin(angle / 2) / angle if angle else 0.5, math.cos(angle / 2)
    x, y, z = half * x, half * y, half * z
    turn = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    stepped = pose.copy()
    stepped[:3, :3] = np.array(turn) @ pose[:3, :3]
    stepped[:3, 3] += delta[3:]
    return stepped


def apply_pose(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """R x + t for points of shape (N, 3) or (3,)."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def rotation_vector(pose: np.ndarray) -> np.ndarray:
    """The ω, shape (3,), with R = exp([ω]ₓ) and ‖ω‖ ≤ π."""
    return Rotation.from_matrix(pose[:3, :3]).as_rotvec()


def rotation_error(pose: np.ndarray, truth: np.ndarray) -> float:
    """The angle of R̂ᵀR in degrees. This is arccos((tr R̂ᵀR − 1) / 2), without its rounding near 0."""
    return float(np.degrees(Rotation.from_matrix(pose[:3, :3].T @ truth[:3, :3]).magnitude()))


def translation_error(pose: np.ndarray, truth: np.ndarray, at: ArrayLike = (0, 0, 0)) -> float:
    """How far apart the two poses put the point `at`. At the origin this is ‖t̂ − t‖.

    For a cloud far from the origin, pass its centre: ‖t̂ − t‖ would mostly measure the rotation error.
    """
    point = np.asarray(at, dtype=float)
    return float(np.linalg.norm(apply_pose(pose, point) - apply_pose(truth, point)))


def check_pose(pose: ArrayLike, name: str) -> np.ndarray:
    """The pose with its rotation made exactly orthonormal, or an `InputError` if it is not rigid."""
    matrix = np.asarray(pose, dtype=float)
    if matrix.shape == (4, 4) and np.isfinite(matrix).all() and np.linalg.det(matrix[:3, :3]) > 0:
        rigid = make_pose(rotation_vector(matrix), matrix[:3, 3])
        if np.allclose(rigid, matrix, atol=1e-3):
            return rigid
    raise InputError(
        f"{name} is not a rigid pose. Give a 4×4 matrix [[R, t], [0, 1]] in which R is a rotation."
    )


@dataclass(frozen=True)
class Frame:
    """Unit coordinates: each cloud about its own centre, and both divided by one radius."""

    source_centre: np.ndarray  # (3,)
    target_centre: np.ndarray  # (3,)
    radius: float

    def unit_clouds(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (source - self.source_centre) / self.radius, (target - self.target_centre) / self.radius

    def to_unit(self, pose: np.ndarray) -> np.ndarray:
        unit = pose.copy()
        unit[:3, 3] = (apply_pose(pose, self.source_centre) - self.target_centre) / self.radius
        return unit

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        pose = unit.copy()
        pose[:3, 3] = self.target_centre + self.radius * unit[:3, 3] - unit[:3, :3] @ self.source_centre
        return pose
