"""What the neural part of the claim check runs and how it judges. It was fixed before its first run."""

from dataclasses import dataclass

SPLIT = "test"  # families that played no part in training or tuning
STREAM = 2027
NOISE = 0.01  # radii

# A pair is solved if both errors are below these. The shift is about 0.05 of the unit ball's radius.
ROTATION = 5.0  # degrees
TRANSLATION = 0.1  # radii

# Every level of every trial gets a new shape, and every arm the same pair. A trial's score is its success
# rate over a sweep's levels. A claim holds if its arm's score beats the solver's by more than the margin.
MARGIN = 0.05
TRIALS, QUICK_TRIALS = 32, 8


@dataclass(frozen=True)
class Sweep:
    varies: str  # an argument of `cut_pair`
    levels: tuple[float, ...]
    quick_levels: tuple[float, ...]
    fixed: dict[str, float]
    arms: tuple[str, ...]  # the claim's arm first


_ANGLES, _QUICK_ANGLES = (0.0, 30.0, 60.0, 90.0, 120.0, 150.0, 180.0), (0.0, 90.0, 180.0)
_ARMS = ("both", "solver", "network", "baseline", "baseline_solver")
ABLATIONS = ("fixed_scale", "no_masks", "true_masks")  # in the table only

SWEEPS = {
    "angle": Sweep("angle", _ANGLES, _QUICK_ANGLES, {"overlap": 0.8}, (*_ARMS, "fixed_scale")),
    "overlap": Sweep(
        "overlap", (0.9, 0.8, 0.7, 0.6, 0.5), (0.9, 0.7, 0.5), {"angle": 30.0}, (*_ARMS, *ABLATIONS)
    ),
    "whole": Sweep(
        "angle", _ANGLES, _QUICK_ANGLES, {"overlap": 1.0}, ("unsupervised", "solver", "unsupervised_network")
    ),
}


def solved(rotation: float, translation: float) -> bool:
    return rotation < ROTATION and translation < TRANSLATION
