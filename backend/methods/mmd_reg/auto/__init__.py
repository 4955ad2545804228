"""Ours, not the paper's: registration from any start and with partial overlap, and a verdict on any pose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from backend.methods.mmd_reg.auto.search import Origin, Search, search_pose
from backend.methods.mmd_reg.auto.trust import Trust, assess_pose
from backend.methods.mmd_reg.planning import plan_registration

__all__ = ["AutoRegistration", "Origin", "Search", "Trust", "assess_pose", "register_auto", "search_pose"]


@dataclass(frozen=True)
class AutoRegistration:
    pose: np.ndarray  # (4, 4), source onto target
    winner: Origin
    trust: Trust


def register_auto(source: ArrayLike, target: ArrayLike, *, seed: int = 0) -> AutoRegistration:
    """Align two clouds, of shapes (N, 3) and (M, 3) and in one unit, however they lie."""
    plan = plan_registration(source, target, seed=seed)
    search = search_pose(plan)
    return AutoRegistration(search.pose, search.winner, assess_pose(plan, search.pose, search))
