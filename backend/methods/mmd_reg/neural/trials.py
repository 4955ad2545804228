"""Run the compared methods on one pair, and score them against its true pose."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from backend.methods.mmd_reg.neural.inference import FIXED_SCALE, Guess, Prepared, predict, refine
from backend.methods.mmd_reg.neural.network import Form
from backend.methods.mmd_reg.pairs import Pair
from backend.methods.mmd_reg.planning import Options
from backend.methods.mmd_reg.poses import apply_pose, rotation_error, translation_error
from backend.methods.mmd_reg.registration import register

SOLVER = Options(first_scale=0.8)  # chosen on the validation families

# Each learned arm's network, and whether the solver follows it.
_LEARNED: dict[str, tuple[Form, bool]] = {
    "both": ("supervised", True),
    "network": ("supervised", False),
    "baseline": ("baseline", False),
    "baseline_solver": ("baseline", True),
    "unsupervised": ("unsupervised", True),
    "unsupervised_network": ("unsupervised", False),
    "no_masks": ("supervised", True),
    "true_masks": ("supervised", True),
    "fixed_scale": ("supervised", True),
}
_NEIGHBOURS = 4


@dataclass(frozen=True)
class Errors:
    rotation: float  # degrees
    translation: float  # of the source's centre, in radii


def run_arms(
    pair: Pair, prepared: Prepared, arms: Iterable[str], *, model: Path | None = None, seed: int = 0
) -> dict[str, tuple[np.ndarray, ...]]:
    """Each arm's poses (4, 4), with its answer last. All get the prepared points.

    `arms` are "solver" and the keys of `_LEARNED`. Only "true_masks" reads the pair's truth.
    """

    @cache
    def guess(form: Form) -> Guess:
        return predict(prepared, form, model=model)

    def run(arm: str) -> tuple[np.ndarray, ...]:
        if arm == "solver":
            clouds = pair.source[prepared.source_rows], pair.target[prepared.target_rows]
            return tuple(iterate.pose for iterate in register(*clouds, SOLVER, seed=seed).iterates)
        form, solves = _LEARNED[arm]
        start = guess(form)
        if arm == "fixed_scale":
            start = replace(start, scale=FIXED_SCALE * prepared.frame.radius)
        if arm in ("no_masks", "true_masks"):
            masks = true_overlap(prepared, pair.truth)
            source, target = masks if arm == "true_masks" else map(np.ones_like, masks)
            start = replace(start, source_overlap=source, target_overlap=target)
        return refine(prepared, start, seed=seed).path if solves else (start.pose,)

    return {arm: run(arm) for arm in arms}


def true_overlap(prepared: Prepared, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether, under the true pose, the other cloud has a point nearer than its typical 4th neighbour."""
    source = apply_pose(prepared.frame.to_unit(truth), prepared.source[0].numpy())
    target = prepared.target[0].numpy()

    def seen(points: np.ndarray, by: np.ndarray) -> np.ndarray:
        tree = KDTree(by)
        return np.asarray(tree.query(points)[0] < np.median(tree.query(by, [1 + _NEIGHBOURS])[0]))

    return seen(source, target), seen(target, source)


def measure_errors(pose: np.ndarray, truth: np.ndarray, prepared: Prepared) -> Errors:
    shift = translation_error(pose, truth, at=prepared.frame.source_centre)
    return Errors(rotation_error(pose, truth), shift / prepared.frame.radius)
