"""Levenberg–Marquardt on SE(3), for one set of frequencies. It uses every point that it is given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from backend.methods.mmd_reg.poses import step_pose

if TYPE_CHECKING:
    from torch import Tensor

Residual = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""A pose (4, 4) to the residual r (2D,) and its Jacobian J (2D, 6)."""


@dataclass(frozen=True)
class Step:
    """The solver's state at the start, or after an iteration. A rejected iteration keeps the pose."""

    pose: np.ndarray  # (4, 4)
    loss: float  # F = ½‖r‖²
    damping: float  # μ
    converged: bool


def mmd_residual(
    source: "Tensor",
    source_weights: "Tensor",
    target: "Tensor",
    target_weights: "Tensor",
    frequencies: "Tensor",
) -> Residual:
    """r(R, t) = Σᵢ aᵢ φ(R xᵢ + t) − Σⱼ bⱼ φ(yⱼ). The target is summed once, here."""
    import torch  # not at the top: the CPU's solver, `kernel.fused_residual`, runs without it

    from backend.methods.mmd_reg.features import embed, linearise

    with torch.no_grad():
        goal = embed(target, target_weights, frequencies)

    @torch.no_grad()
    def residual(pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moved, jacobian = linearise(source, source_weights, frequencies, source.new_tensor(pose))
        return (moved - goal).cpu().double().numpy(), jacobian.cpu().double().numpy()

    return residual


def levenberg_marquardt(
    residual: Residual,
    start: np.ndarray,
    *,
    tolerance: float,
    max_iterations: int = 100,
    first_damping: float = 1.0,
    least_gain: float = 0.0,
) -> Iterator[Step]:
    """Minimise F = ½‖r‖², and yield the start and then every iteration.

    With g = Jᵀr, each iteration solves (JᵀJ + μI) δ = −g, and accepts δ if the gain
    ρ = (F(θ) − F(θ + δ)) / (½ δᵀ(μδ − g)) is positive. μ follows Nielsen's rule.

    Args:
        tolerance: Stop once the undamped step, ‖(JᵀJ)⁺g‖, is this short. Unlike a bound on ‖g‖, it
            means the same at every length scale. It mixes radians and lengths, so the source should
            be centred and have a radius of about 1.
        first_damping: The first μ, in units of max diag JᵀJ. A start near the minimum needs little.
        least_gain: Also stop once that step promises to remove less than this share of F.
    """
    pose = start
    loss, gradient, curvature = _quadratic_model(residual, pose)
    damping, growth = first_damping * float(curvature.diagonal().max()), 2.0
    stalled = False
    for iteration in range(max_iterations + 1):
        values, axes = np.linalg.eigh(curvature)  # one factorisation serves both steps
        slopes = gradient @ axes
        remaining = slopes / np.where(values > 1e-12 * values[-1], values, np.inf)
        converged = stalled or bool(
            remaining @ remaining <= tolerance**2 or remaining @ slopes < 2 * least_gain * loss
        )
        yield Step(pose, loss, damping, converged)
        if converged or iteration == max_iterations:
            return

        delta = axes @ (-slopes / (np.maximum(values, 0) + damping))
        trial = step_pose(pose, delta)
        model = _quadratic_model(residual, trial)
        gain = (loss - model[0]) / (0.5 * delta @ (damping * delta - gradient))
        if gain > 0:
            pose, (loss, gradient, curvature) = trial, model
            damping, growth = damping * max(1 / 3, 1 - (2 * gain - 1) ** 3), 2.0
        else:
            damping, growth = damping * growth, growth * 2
            # Even a tiny step downhill failed: F is at its minimum, as far as rounding lets us see.
            stalled = bool(np.linalg.norm(delta) <= tolerance)


def _quadratic_model(residual: Residual, pose: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """F, g = Jᵀr and JᵀJ at a pose."""
    r, jacobian = residual(pose)
    return float(0.5 * r @ r), jacobian.T @ r, jacobian.T @ jacobian
