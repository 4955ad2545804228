"""Where two surfaces meet under a pose, and whether they coincide there or clash."""

from dataclasses import dataclass

import numpy as np

from backend.methods.mmd_reg.auto.surfaces import Level, Surface

_CLASH_COST = 4.0


@dataclass(frozen=True)
class Contact:
    """Shares of the two surfaces, weighted by `Surface.rarity`, shape (K,) for K poses."""

    matched: np.ndarray  # lies on the other surface, and is parallel to it
    clashing: np.ndarray  # hovers over a flat part of the other surface, whose scanner should have seen it

    @property
    def score(self) -> np.ndarray:
        """Shape (K,). What only one cloud sees costs nothing, so a low overlap can beat a forced one."""
        return self.matched - _CLASH_COST * self.clashing


def measure_contact(level: Level, poses: np.ndarray, tolerance: float, count: int) -> Contact:
    """From `count` points of each cloud, for poses (K, 4, 4)."""
    forth = _shares(level.source, level.target, poses, level.spacing, tolerance, count)
    back = _shares(level.target, level.source, np.linalg.inv(poses), level.spacing, tolerance, count)
    return Contact(*(forth + back) / 2)


def _shares(
    moving: Surface, fixed: Surface, poses: np.ndarray, spacing: float, tolerance: float, count: int
) -> np.ndarray:
    points, own = moving.moved(poses, count)
    index, found = fixed.nearest(points, max(min(20 * tolerance, 0.4), spacing))
    offsets, normals = points - fixed.points[index], fixed.normals[index]
    heights = np.abs(np.vecdot(offsets, normals))
    # Past the other's edge, the nearest point lies to the side, not straight below.
    over = found & (np.vecdot(offsets, offsets) - heights**2 < (0.8 * spacing) ** 2)
    on_edges = np.minimum(moving.roughness[:count], fixed.roughness[index]) > 0.4 * spacing  # no true normal
    parallel = on_edges | (np.abs(np.vecdot(own, normals)) > 0.8)
    matched = (over & parallel) * np.clip(1 - np.square(heights / (1.3 * tolerance)), 0, 1)
    clashing = over & (heights > 2.5 * tolerance) & (fixed.roughness[index] < 0.7 * tolerance)
    return np.stack([matched, clashing]) @ moving.rarity(count, 3 * tolerance)
