"""Entropic optimal transport between many small histograms at once.

A training step solves dozens of 4 × 4 problems. They run together in NumPy, outside autograd, and the
gradient comes from the dual potentials. The tests compare plans and gradients with POT's.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

EPSILON = 0.05  # Costs are at most 2, so exp(−cost / ε) is far from float64's smallest number.
_FLOOR, _TOLERANCE, _STEPS_PER_TEST = 1e-9, 1e-6, 10


@dataclass(frozen=True, eq=False)
class Transport:
    plan: np.ndarray  # (..., j, j)
    source_potential: np.ndarray  # (..., j) f
    target_potential: np.ndarray  # (..., j) g


def sinkhorn(
    source: np.ndarray,
    target: np.ndarray,
    cost: np.ndarray,
    *,
    epsilon: float = EPSILON,
    steps: int = 5000,
    start: np.ndarray | None = None,
) -> Transport:
    """OT(u, v) = min ⟨π, C⟩ + ε KL(π | u ⊗ v) over plans π with marginals u and v. It equals ⟨f, u⟩ + ⟨g, v⟩.

    `source` and `target` are (..., j), and `cost` broadcasts to (..., j, j). `start` is a guess at g.
    """
    u, v = (np.maximum(side, _FLOOR, dtype=float)[..., None] for side in (source, target))
    kernel = np.exp(-np.asarray(cost, dtype=float) / epsilon)
    forward, backward = kernel * v.mT, kernel.mT * u.mT
    a = np.ones_like(u)  # exp(f / ε), as b is exp(g / ε)
    b = np.ones_like(v) if start is None else np.exp(start / epsilon)[..., None]
    for step in range(steps):
        earlier, a = a, 1 / (forward @ b)
        b = 1 / (backward @ a)
        if step % _STEPS_PER_TEST == 1 and np.abs(u * (earlier / a - 1)).max() < _TOLERANCE:
            break
    return Transport(u * a * forward * b.mT, epsilon * np.log(a[..., 0]), epsilon * np.log(b[..., 0]))


def _own_potential(histogram: np.ndarray, cost: np.ndarray, epsilon: float, steps: int) -> np.ndarray:
    """f of OT(u, u), for a symmetric cost. Averaged updates converge where alternating ones crawl."""
    u = np.maximum(histogram, _FLOOR, dtype=float)[..., None]
    forward, a = np.exp(-cost / epsilon) * u.mT, np.ones_like(u)
    for _ in range(min(steps, 30)):
        a = np.sqrt(a / (forward @ a))
    return epsilon * np.log(a[..., 0])


def sinkhorn_divergence(
    source: Tensor, target: Tensor, cost: Tensor, *, epsilon: float = EPSILON, steps: int = 100
) -> Tensor:
    """S(u, v) = OT(u, v) − OT(u, u) / 2 − OT(v, v) / 2, of shape (...), for histograms (..., j).

    The cost gets no gradient: otherwise merging the prototypes would be the cheapest way to lower S.
    """
    u, v, costs = (tensor.detach().cpu().numpy().astype(float) for tensor in (source, target, cost))
    own = _own_potential(np.stack([u, v]), costs, epsilon, steps)
    across = sinkhorn(u, v, costs, epsilon=epsilon, steps=steps, start=own[1])
    slopes = torch.from_numpy(np.stack([across.source_potential, across.target_potential]) - own)
    slopes = slopes.to(source.dtype).to(source.device)
    return (slopes[0] * source + slopes[1] * target).sum(dim=-1)
