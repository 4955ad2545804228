"""MMD-Reg from raw clouds to a pose: plan a coarse-to-fine schedule from the data, then solve it."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from backend.errors import InputError
from backend.methods.mmd_reg.compiled import parallel_map
from backend.methods.mmd_reg.frequencies import Law, draw_frequencies
from backend.methods.mmd_reg.grid import voxel_summary
from backend.methods.mmd_reg.kernel import fused_embedding, fused_residual
from backend.methods.mmd_reg.poses import Frame, check_pose, make_pose
from backend.methods.mmd_reg.solver import Residual, levenberg_marquardt, mmd_residual
from backend.methods.mmd_reg.weighting import WeightedCloud, weigh_cloud

_FINEST_SCALE = 1 / 40  # radii; finer than this, a cloud has more detail than the features can hold
_FINE_SCALE = 1 / 8  # radii; from here down, a stage may be the last to run
_FINE_STAGE_FEATURES, _LAST_STAGE_FEATURES = 2, 8  # times `features`: the last stage alone sets the accuracy
_AGREEMENT = 0.15  # ‖r‖ / ‖target's embedding‖
_TOLERANCE = 0.01  # length scales
_LEAST_GAIN = 1.0  # times F / 2D. Chance alone, in the frequencies, offers six times F / 2D
_LATER_DAMPING = 1e-3  # a later stage starts near its minimum
_SUMMARISE_ABOVE = 4_000  # points
_SAMPLE_ABOVE = 100_000  # points

_Weighted = tuple[np.ndarray, np.ndarray]  # points (N, 3) and weights (N,)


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


@dataclass(frozen=True)
class Iterate:
    """The state at the start of a stage, or after one of its iterations."""

    pose: np.ndarray  # (4, 4), source onto target, in the clouds' units
    stage: int  # an index into `Plan.stages`
    loss: float  # F = ½‖r‖², comparable only within a stage
    damping: float  # μ
    converged: bool


@dataclass(frozen=True)
class Registration:
    plan: Plan
    iterates: tuple[Iterate, ...]

    @property
    def pose(self) -> np.ndarray:
        """The 4×4 matrix that puts the source onto the target."""
        return self.iterates[-1].pose

    @property
    def converged(self) -> bool:
        """Whether the last stage reached a minimum. The method is local, so it may be a wrong one."""
        return self.iterates[-1].converged

    @property
    def stages(self) -> tuple[Stage, ...]:
        """Those of the plan's stages that ran."""
        return self.plan.stages[: self.iterates[-1].stage + 1]

    @property
    def iterations(self) -> int:
        return len(self.iterates) - len(self.stages)


def register(
    source: ArrayLike,
    target: ArrayLike,
    options: Options | None = None,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
    start: ArrayLike | None = None,
    seed: int = 0,
) -> Registration:
    """Find the rigid pose that minimises the random-feature MMD between two clouds.

    Args:
        source: The cloud to move, shape (N, 3), in any unit.
        target: The cloud that stays, shape (M, 3), in the same unit.
        source_weights: How much each point counts, shape (N,). Each cloud's weights are scaled to sum to 1.
        target_weights: Likewise, shape (M,).
        start: A first guess, shape (4, 4). By default, the shift that makes the centres meet.
        seed: Fixes the frequencies.
    """
    plan = plan_registration(
        source,
        target,
        options,
        source_weights=source_weights,
        target_weights=target_weights,
        start=start,
        seed=seed,
    )
    return Registration(plan, tuple(solve(plan)))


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
    counts = [options.features * (_FINE_STAGE_FEATURES if scale <= _FINE_SCALE else 1) for scale in scales]
    counts[-1] = options.features * (_LAST_STAGE_FEATURES if len(scales) > 1 else 1)
    stages = tuple(
        Stage(float(scale) * frame.radius, draw_frequencies(count, options.law, drawing))
        for scale, count in zip(scales, counts, strict=True)
    )
    first_pose = (
        make_pose(shift=fixed.centre - moving.centre) if start is None else check_pose(start, "start")
    )
    return Plan(moving, fixed, frame, first_pose, stages, options)


def solve(plan: Plan) -> Iterator[Iterate]:
    """Run the stages in turn, each from the last one's pose, and yield every iterate as it is found."""
    frame, options = plan.frame, plan.options
    pose = frame.to_unit(plan.start)
    for index, (stage, (source, target)) in enumerate(zip(plan.stages, _stage_clouds(plan), strict=True)):
        scale = stage.scale / frame.radius
        frequencies = stage.frequencies / scale
        steps = levenberg_marquardt(
            _residual([*source, *target, frequencies], options.device),
            pose,
            tolerance=_TOLERANCE * min(scale, 0.1),
            max_iterations=options.max_iterations,
            first_damping=_LATER_DAMPING if index else 1.0,
            least_gain=_LEAST_GAIN / (2 * len(frequencies)) if scale <= _FINE_SCALE else 0.0,
        )
        for step in steps:
            pose = step.pose
            yield Iterate(frame.from_unit(pose), index, step.loss, step.damping, step.converged)
        # Finer stages remove the pull of parts that only one cloud has. With none, they add only noise.
        may_end = options.last_scale is None and _summarises(plan, plan.target) and step.converged
        if may_end and _FINE_SCALE / 4 < scale <= _FINE_SCALE:
            goal = fused_embedding(*target, frequencies)
            if 2 * step.loss < _AGREEMENT**2 * (goal @ goal):
                return


def _summarises(plan: Plan, cloud: WeightedCloud) -> bool:
    return plan.options.reduce and len(cloud.points) > _SUMMARISE_ABOVE


def _stage_clouds(plan: Plan) -> Iterator[Sequence[_Weighted]]:
    """Each stage's source and target, in unit coordinates, where float32 is enough even for a map.

    The stages that always run summarise one another. A finer one's summaries wait until it is reached.
    """
    sizes = [stage.scale for stage in plan.stages]
    together = 1 + sum(size > _FINE_SCALE * plan.frame.radius for size in sizes)
    for group in (sizes[:together], *([size] for size in sizes[together:])):
        both = parallel_map(partial(_summaries, plan, group), [plan.source, plan.target])
        yield from zip(*both, strict=True)


def _summaries(plan: Plan, sizes: list[float], cloud: WeightedCloud) -> list[_Weighted]:
    summaries = []
    points, weights = cloud.points, cloud.weights
    for size in reversed(sizes):
        if _summarises(plan, cloud):
            points, weights = voxel_summary(points, weights, size, cloud.centre)
        summaries.append(((points - cloud.centre) / plan.frame.radius, weights))
    return summaries[::-1]


def _residual(arrays: list[np.ndarray], device: str | None) -> Residual:
    device = device or _default_device()
    if device == "cpu":
        return fused_residual(*arrays)
    import torch

    return mmd_residual(*(torch.tensor(array, dtype=torch.float32, device=device) for array in arrays))


@cache
def _default_device() -> str:
    if not shutil.which("nvidia-smi"):  # no driver, so torch need not be imported to ask
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _scales(options: Options, spacing: float) -> np.ndarray:
    """Length scales in radii, each at least half the one before, so that it starts inside its basin.

    They end where a kernel still covers a few points. Any finer, and it would line up the two
    scans' sampling patterns in place of their surfaces.
    """
    first, last = options.first_scale, options.last_scale
    if last is None:
        last = min(first, max(spacing / 2, _FINEST_SCALE))
    return np.geomspace(first, last, 1 + int(np.ceil(np.log2(first / last) - 1e-9)))
