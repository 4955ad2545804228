"""MMD-Reg from raw clouds to a pose: solve the stages of a plan, from coarse to fine."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from backend.methods.mmd_reg.compiled import parallel_map
from backend.methods.mmd_reg.grid import voxel_summary
from backend.methods.mmd_reg.kernel import fused_embedding, fused_residual
from backend.methods.mmd_reg.planning import FINE_SCALE, Options, Plan, Stage, plan_registration
from backend.methods.mmd_reg.solver import Residual, levenberg_marquardt, mmd_residual
from backend.methods.mmd_reg.weighting import WeightedCloud

_AGREEMENT = 0.15  # ‖r‖ / ‖target's embedding‖
_TOLERANCE = 0.01  # length scales
_LEAST_GAIN = 1.0  # times F / 2D. Chance alone, in the frequencies, offers six times F / 2D
_LATER_DAMPING = 1e-3  # a later stage starts near its minimum
_SUMMARISE_ABOVE = 4_000  # points

_Weighted = tuple[np.ndarray, np.ndarray]  # points (N, 3) and weights (N,)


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
            least_gain=_LEAST_GAIN / (2 * len(frequencies)) if scale <= FINE_SCALE else 0.0,
        )
        for step in steps:
            pose = step.pose
            yield Iterate(frame.from_unit(pose), index, step.loss, step.damping, step.converged)
        # Finer stages remove the pull of parts that only one cloud has. With none, they add only noise.
        may_end = options.last_scale is None and _summarises(plan, plan.target) and step.converged
        if may_end and FINE_SCALE / 4 < scale <= FINE_SCALE:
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
    together = 1 + sum(size > FINE_SCALE * plan.frame.radius for size in sizes)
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
