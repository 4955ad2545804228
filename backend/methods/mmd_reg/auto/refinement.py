"""Plane-to-plane ICP, on many poses at once, with weights that fade where the clouds do not overlap."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial.transform import Rotation

from backend.methods.mmd_reg.auto.surfaces import Level


def refine(level: Level, poses: np.ndarray, widths: Iterable[float], count: int) -> np.ndarray:
    """One Gauss–Newton step on poses (K, 4, 4) for each width σ, from `count` source points.

    A moved point p with normal m, and its nearest target point q with normal n, have the residual
    e = (p − q)·(n + m)/2 and the weight (n·m)⁴ / (1 + e²/σ²)².
    """
    poses = poses.copy()
    for width in widths:
        points, own, other, errors, weights = _match(level, poses, width, count)
        jacobian = _jacobian(points, (own + other) / 2)
        weighted = jacobian.mT * weights[:, None]
        curvature = weighted @ jacobian
        # A little damping holds still whatever the surfaces leave open.
        damping = 1e-4 * np.trace(curvature, axis1=1, axis2=2) + 1e-9
        delta = -np.linalg.solve(curvature + damping[:, None, None] * np.eye(6), weighted @ errors[..., None])
        poses[:, :3] = Rotation.from_rotvec(delta[:, :3, 0]).as_matrix() @ poses[:, :3]
        poses[:, :3, 3] += delta[:, 3:, 0]
    return poses


def stiffness(level: Level, pose: np.ndarray, width: float, count: int) -> float:
    """How far the shared surfaces part, per unit of the motion that parts them least. 0 means they can slide.

    It is the root of the smallest eigenvalue of mean J(m)ᵀ J(n), for the shared part centred and of radius 1.
    With one cloud's normals on each side, the noise in them averages out and does not pass for shape.
    """
    points, own, other, _, weights = (array[0] for array in _match(level, pose[None], width, count))
    if np.count_nonzero(weights) < 6:
        return 0.0
    weights /= weights.sum()
    points = points - weights @ points
    points /= np.sqrt(weights @ np.vecdot(points, points))
    product = (_jacobian(points, own).T * weights) @ _jacobian(points, other)
    return float(np.sqrt(np.linalg.eigvalsh((product + product.T) / 2)[0].clip(0)))


def loosest_shift(level: Level, pose: np.ndarray, width: float, count: int) -> np.ndarray:
    """The direction, shape (3,), along which the shared surfaces most nearly slide."""
    _, _, normals, _, weights = (array[0] for array in _match(level, pose[None], width, count))
    return np.linalg.eigh((normals.T * weights) @ normals)[1][:, 0]


def _match(level: Level, poses: np.ndarray, width: float, count: int) -> tuple[np.ndarray, ...]:
    """The p, m and n of `refine`, shape (K, N, 3), with m on n's side; the residuals and weights, (K, N)."""
    points, own = level.source.moved(poses, count)
    index, found = level.target.nearest(points, max(2 * width, 1.2 * level.spacing))
    other = level.target.normals[index]
    cosines = np.vecdot(own, other)
    own *= np.sign(cosines)[..., None]
    errors = np.vecdot(points - level.target.points[index], own + other) / 2
    return points, own, other, errors, found * np.square(np.square(cosines) / (1 + np.square(errors / width)))


def _jacobian(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """[p × n, n], shape (..., 6): how a turn about the origin and a shift move p along n."""
    return np.concatenate([np.cross(points, normals), normals], axis=-1)
