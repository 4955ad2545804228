"""Ways to judge a pose without knowing the answer: how well it fits, and the loss around it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from backend.methods.mmd_reg.frequencies import Law
from backend.methods.mmd_reg.kernel import fused_embedding
from backend.methods.mmd_reg.planning import Plan
from backend.methods.mmd_reg.poses import apply_pose

_FIT_POINTS = 10_000


@dataclass(frozen=True)
class Fit:
    """Distances from moved source points to the nearest target point, in the clouds' units."""

    overlap: float  # the share of them within `match_distance`
    median_distance: float


def match_distance(plan: Plan) -> float:
    """Over 90% of a randomly sampled surface lies this near to one of its points."""
    return plan.spacing / 2


def measure_fit(plan: Plan, pose: np.ndarray) -> Fit:
    """Score a pose by nearest neighbours, which MMD-Reg never looks at and ICP minimises."""
    sample = plan.source.points[:: len(plan.source.points) // _FIT_POINTS + 1]
    distances = KDTree(plan.target.points).query(apply_pose(pose, sample))[0]
    return Fit(float(np.mean(distances <= match_distance(plan))), float(np.median(distances)))


def exact_slice(
    source: np.ndarray, target: np.ndarray, turns: np.ndarray, scale: float, law: Law
) -> np.ndarray:
    """MMD², shape (T,), with the source turned about the origin by each rotation vector in `turns` (T, 3).

    Each turn costs O(N·M), so give it a few hundred points. Their weights are equal.
    """
    x, y = source / scale, target / scale
    source_term, target_term = _kernel_mean(x, x, law), _kernel_mean(y, y, law)
    values = []
    for turned in _turned(x, turns):
        if law != "gaussian":  # only the Gaussian kernel is the same in every direction
            source_term = _kernel_mean(turned, turned, law)
        values.append(source_term + target_term - 2 * _kernel_mean(turned, y, law))
    return np.array(values)


def estimated_slice(
    source: np.ndarray, target: np.ndarray, turns: np.ndarray, frequencies: np.ndarray
) -> np.ndarray:
    """‖r‖², the estimate of `exact_slice` from `frequencies` (D, 3) that are already divided by ℓ."""

    def embedding(points: np.ndarray) -> np.ndarray:
        return fused_embedding(points, np.full(len(points), 1 / len(points)), frequencies)

    return np.square([embedding(turned) for turned in _turned(source, turns)] - embedding(target)).sum(axis=1)


def _turned(points: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Shape (T, N, 3)."""
    return points @ Rotation.from_rotvec(turns).as_matrix().mT


def _kernel_mean(first: np.ndarray, second: np.ndarray, law: Law) -> float:
    """`features.kernel_mean` at ℓ = 1, for small clouds. It spares an alignment the import of torch."""
    if law == "gaussian":  # −‖a − b‖²/2 as one product of (a, −‖a‖²/2, 1) and (b, 1, −‖b‖²/2)
        a, b = (np.column_stack([p, np.square(p).sum(axis=1) / -2, np.ones(len(p))]) for p in (first, second))
        exponent = (a @ b[:, [0, 1, 2, 4, 3]].T).astype(np.float32)
        return float(np.exp(exponent.clip(-60, 0, out=exponent), out=exponent).mean())
    x, y, z = (
        np.square(np.subtract.outer(a, b, dtype=np.float32)) for a, b in zip(first.T, second.T, strict=True)
    )
    return float((1 / ((1 + x) * (1 + y) * (1 + z))).mean())
