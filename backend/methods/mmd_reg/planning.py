"""Plan a registration from the data: weigh the clouds, and choose a coarse-to-fine schedule."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from backend.errors import InputError
from backend.methods.mmd_reg.compiled import parallel_map
from backend.methods.mmd_reg.frequencies import Law, draw_frequencies
from backend.methods.mmd_reg.poses import Frame, check_pose, make_pose
from backend.methods.mmd_reg.weighting import WeightedCloud, weigh_cloud

_FINEST_SCALE = 1 / 40  # radii; finer than this, a cloud has more detail than the features can hold
FINE_SCALE = 1 / 8  # radii; from here down, a stage may be the last to run
_FINE_STAGE_FEATURES, _LAST_STAGE_FEATURES = 2, 8  # times `features`: the last stage alone sets the accuracy
_SAMPLE_ABOVE = 100_000  # points


@dataclass(frozen=True)
class Options:
    """How to register. Scales are in radii: the larger cloud's root-mean-square distance from its centre."""

    features: int = 256
    """Frequencies per stage, the paper's D. Fine stages get twice as many, and the last eight times."""
    law: Law = "gaussian"
    first_scale: float = 0.4
    last_scale: float | None = None
    """By default, set by the spacing of the points. Make it `first_scale` for a single stage."""
    max_iterations: int = 40
    """For each stage. Near the right pose a stage needs under 20; near a wrong one it can crawl for long."""
    balance: bool = True
    """Ours: count repeats once and weigh points by area. False gives the paper's equal weights."""
    reduce: bool = True
    """Ours: sample huge clouds, solve large ones on voxel summaries, and skip their finest stages once
    they agree. False uses every point in every stage."""
    device: str | None = None
    """“cpu” for the fused kernel, or another torch device. By default, a CUDA GPU if there is one."""

    def __post_init__(self) -> None:
        last = self.first_scale if self.last_scale is None else self.last_scale
        if not 1e-4 <= last <= self.first_scale <= 100:
            raise InputError(
                f"The scales run from {self.first_scale} to {last} radii. "
                "Keep them between 0.0001 and 100, with first_scale at least last_scale."
            )
        if self.max_iterations < 1:
            raise InputError(f"max_iterations is {self.max_iterations}. Use 1 or more; try 40.")


@dataclass(frozen=True)
class Stage:
    scale: float  # ℓ, in the clouds' units
    frequencies: np.ndarray  # (D, 3), for ℓ = 1


@dataclass(frozen=True)
class Plan:
    """Everything that is fixed before the first iteration. Other solvers and other starts can share it."""

    source: WeightedCloud
    target: WeightedCloud
    frame: Frame
    start: np.ndarray  # (4, 4)
    stages: tuple[Stage, ...]
    options: Options

    @property
    def spacing(self) -> float:
        """The sparser cloud's typical distance to the 12th neighbour."""
        return max(self.source.spacing, self.target.spacing)

    @property
    def unit_warning(self) -> str:
        """Empty, unless the clouds differ so much in size that their units may differ."""
        small, large = sorted([self.source.radius, self.target.radius])
        sizes = f"One cloud is {large / small:,.0f} times as wide as the other. Check that their units agree."
        return sizes if large > 3 * small else ""

    @property
    def notes(self) -> tuple[str, ...]:
        """What a user should know about how the clouds were taken."""
        return (*self.source.notes, *self.target.notes, *filter(None, [self.unit_warning]))


def plan_registration(
    source: ArrayLike,
    target: ArrayLike,
    options: Options | None = None,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
    start: ArrayLike | None = None,
    seed: int = 0,
) -> Plan:
    """The first half of `register`, with the same arguments. Pass the plan to `solve` to watch the rest."""
    options = options or Options()
    source_rng, drawing, target_rng = np.random.default_rng(seed).spawn(3)
    most = _SAMPLE_ABOVE if options.reduce else None
    moving, fixed = parallel_map(
        lambda cloud: weigh_cloud(*cloud, balance=options.balance, max_points=most),
        [
            (source, source_weights, "The source", source_rng),
            (target, target_weights, "The target", target_rng),
        ],
    )
    frame = Frame(moving.centre, fixed.centre, max(moving.radius, fixed.radius))

    scales = _scales(options, spacing=max(moving.spacing, fixed.spacing) / frame.radius)
    counts = [options.features * (_FINE_STAGE_FEATURES if scale <= FINE_SCALE else 1) for scale in scales]
    counts[-1] = options.features * (_LAST_STAGE_FEATURES if len(scales) > 1 else 1)
    stages = tuple(
        Stage(float(scale) * frame.radius, draw_frequencies(count, options.law, drawing))
        for scale, count in zip(scales, counts, strict=True)
    )
    first_pose = (
        make_pose(shift=fixed.centre - moving.centre) if start is None else check_pose(start, "start")
    )
    return Plan(moving, fixed, frame, first_pose, stages, options)


def _scales(options: Options, spacing: float) -> np.ndarray:
    """Length scales in radii, each at least half the one before, so that it starts inside its basin.

    They end where a kernel still covers a few points. Any finer, and it would line up the two
    scans' sampling patterns in place of their surfaces.
    """
    first, last = options.first_scale, options.last_scale
    if last is None:
        last = min(first, max(spacing / 2, _FINEST_SCALE))
    return np.geomspace(first, last, 1 + int(np.ceil(np.log2(first / last) - 1e-9)))
