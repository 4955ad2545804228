"""`mmd_layer` for training: a whole batch in step, and the Hessian in closed form.

It expects clouds near the origin with a radius near 1, and checks nothing.
Axes: B problems, N and M points, D frequencies.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from backend.methods.mmd_reg.layer import LayerOutput
from backend.methods.mmd_reg.neural.rigid import exponential, join, move, skew

_BLOCK = 2**17  # phases at a time, to stay in the CPU's cache
_LARGEST_CONDITION = 1e6
_LARGEST_NEWTON_STEP = 0.05  # length scales


@dataclass(frozen=True)
class Problems:
    """F(θ) = ½‖Σᵢ aᵢ φ(R xᵢ + t) − goal‖², for each of B pairs."""

    points: Tensor  # the xᵢ, (B, N, 3)
    weights: Tensor  # the aᵢ, (B, N)
    frequencies: Tensor  # divided by ℓ, (B, D, 3)
    goal: Tensor  # Σⱼ bⱼ φ(yⱼ), (B, 2D)

    @classmethod
    def of(
        cls,
        source: Tensor,
        target: Tensor,
        frequencies: Tensor,
        source_weights: Tensor | None = None,
        target_weights: Tensor | None = None,
    ) -> "Problems":
        """As in the paper, aᵢ = uᵢ / N and bⱼ = vⱼ / M for weights u (B, N) and v (B, M), by default 1."""
        a, b = (
            (torch.ones_like(cloud[..., 0]) if weights is None else weights) / cloud.shape[1]
            for cloud, weights in ((source, source_weights), (target, target_weights))
        )
        return cls(source, a, frequencies, _sums(target, b[:, None], frequencies)[:, 0])

    def select(self, rows: Tensor) -> "Problems":
        return Problems(self.points[rows], self.weights[rows], self.frequencies[rows], self.goal[rows])

    def linearise(self, pose: Tensor) -> tuple[Tensor, Tensor]:
        """The residual r (B, 2D) and its Jacobian (B, 2D, 6), by the formulas of `features.linearise`."""
        turned = self.points @ pose[:, :3, :3].mT
        factors = torch.cat([self.weights[:, None], self.weights[:, None] * turned.mT], dim=1)
        sums = _sums(turned + pose[:, None, :3, 3], factors, self.frequencies)
        sines, cosines = sums.chunk(2, dim=2)
        slopes, w = torch.cat([cosines, -sines], dim=2).mT, self.frequencies.repeat(1, 2, 1)
        jacobian = torch.cat([torch.linalg.cross(slopes[..., 1:], w), slopes[..., :1] * w], dim=2)
        return sums[:, 0] - self.goal, jacobian


@torch.no_grad()
def minimise(
    problems: Problems, start: Tensor, *, tolerance: float = 3e-3, max_iterations: int = 50
) -> list[Tensor]:
    """The poses (B, 4, 4) at the start and after each iteration of `solver.levenberg_marquardt`'s rule.

    A problem rests once its undamped step is under `tolerance` length scales.
    """

    def model(rows: Tensor, pose: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        r, jacobian = problems.select(rows).linearise(pose)
        return 0.5 * r.double().square().sum(dim=1), (r[:, None] @ jacobian)[:, 0], jacobian.mT @ jacobian

    rows, path = torch.arange(len(start), device=start.device), [start.detach()]
    identity = torch.eye(6).to(start)
    loss, gradient, curvature = model(rows, start)
    damping = curvature.diagonal(dim1=1, dim2=2).amax(dim=1) + 1e-20
    ridge, growth = 1e-6 * damping[:, None, None] * identity, torch.full_like(damping, 2)
    shortest = tolerance / problems.frequencies.std(dim=(1, 2))
    for _ in range(max_iterations):
        remaining = torch.linalg.solve(curvature[rows] + ridge[rows], gradient[rows]).norm(dim=1)
        rows = rows[
            (remaining > shortest[rows]) & (growth[rows] < 100)
        ]  # six rejections: only rounding is left
        if len(rows) == 0:
            break
        mu, g, pose = damping[rows], gradient[rows], path[-1].clone()
        delta = -torch.linalg.solve(curvature[rows] + mu[:, None, None] * identity + ridge[rows], g)
        trial = _update(pose[rows], delta)
        tried = model(rows, trial)
        gain = (loss[rows] - tried[0]).to(mu) / (0.5 * (delta * (mu[:, None] * delta - g)).sum(dim=1))
        better = gain > 0
        for state, value in zip((pose, loss, gradient, curvature), (trial, *tried), strict=True):
            state[rows[better]] = value[better]
        damping[rows] = mu * torch.where(better, (1 - (2 * gain - 1) ** 3).clamp(min=1 / 3), growth[rows])
        growth[rows] = torch.where(better, 2, 2 * growth[rows])
        path.append(pose)
    return path


def batched_layer(
    problems: Problems, start: Tensor, *, tolerance: float = 3e-3, max_iterations: int = 50
) -> LayerOutput:
    """θ* = argmin F from `start` (B, 4, 4), with the implicit gradient dθ*/dξ = −H⁻¹ ∂g/∂ξ.

    As in `mmd_layer`, it returns θ* − H⁻¹ g(θ*, ξ) with θ* and H held fixed.
    """
    pose = minimise(problems, start, tolerance=tolerance, max_iterations=max_iterations)[-1]
    r, jacobian = problems.linearise(pose)
    gradient = (r[:, None] @ jacobian)[:, 0]
    with torch.no_grad():
        hessian = jacobian.mT @ jacobian + _residual_curvature(problems, pose, r)
        eigenvalues = torch.linalg.eigvalsh(hessian)
        valid = eigenvalues[:, 0] > eigenvalues[:, -1].abs() / _LARGEST_CONDITION
        hessian[~valid] = torch.eye(6).to(hessian)
    newton = -torch.linalg.solve(hessian, gradient)
    valid &= newton.norm(dim=1) * problems.frequencies.std(dim=(1, 2)) < _LARGEST_NEWTON_STEP
    return LayerOutput(_update(pose, newton * valid[:, None]), valid)


def _residual_curvature(problems: Problems, pose: Tensor, r: Tensor) -> Tensor:
    """Σₘ rₘ ∇²rₘ, shape (B, 6, 6): the Hessian of Σᵢ aᵢ f(pᵢ), where f(p) = r·φ(p) and pᵢ = qᵢ + t.

    With Pᵢ = ∂pᵢ/∂δ = [−[qᵢ]ₓ, I] it is Σᵢ aᵢ Pᵢᵀ ∇²f Pᵢ, plus sym(G) − tr G · I in the rotation's
    block, where G = Σᵢ aᵢ ∇f qᵢᵀ.
    """
    w, a, identity = problems.frequencies, problems.weights[..., None], torch.eye(3).to(pose)
    turned, phases = problems.points @ pose[:, :3, :3].mT, move(pose, problems.points) @ w.mT
    sines, cosines = phases.sin(), phases.cos()
    of_sine, of_cosine = (r[..., None] / w.shape[1] ** 0.5).chunk(2, dim=1)
    squares = (w[..., None] * w[..., None, :]).flatten(2)
    first = a * (cosines @ (of_sine * w) - sines @ (of_cosine * w))
    second = -a * (sines @ (of_sine * squares) + cosines @ (of_cosine * squares))
    motion = torch.cat([-skew(turned), identity.expand(*turned.shape, 3)], dim=3)
    result = motion.flatten(1, 2).mT @ (second.unflatten(2, (3, 3)) @ motion).flatten(1, 2)
    moment = first.mT @ turned
    result[:, :3, :3] += (moment + moment.mT) / 2 - (first * turned).sum(dim=(1, 2))[:, None, None] * identity
    return result


def _sums(points: Tensor, factors: Tensor, frequencies: Tensor) -> Tensor:
    """Σᵢ fᵢ φ(pᵢ) for each row f of `factors` (B, F, N), shape (B, F, 2D)."""
    count = frequencies.shape[1]
    size = max(1, _BLOCK // (points.shape[1] * count))
    parts = []
    for block, block_factors, w in zip(*(x.split(size) for x in (points, factors, frequencies)), strict=True):
        phases = block @ w.mT.contiguous()
        parts.append(torch.cat([block_factors @ phases.sin(), block_factors @ phases.cos()], dim=2))
    return torch.cat(parts) / count**0.5


def _update(pose: Tensor, delta: Tensor) -> Tensor:
    """exp([δω]ₓ) R and t + δt, for δ = (δω, δt) of shape (B, 6)."""
    return join(exponential(delta[:, :3]) @ pose[:, :3, :3], pose[:, :3, 3] + delta[:, 3:])
