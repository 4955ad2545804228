"""Transport plans between two batches, from nearest-neighbour matching to balanced transport."""

import math
import warnings
from typing import Literal

import numpy as np
import ot
from scipy.special import kl_div

from backend.errors import InputError

Solver = Literal["sinkhorn", "mm"]

MM_STEPS = 1000  # as in the authors' code
BLUR = 0.1  # about (ρ₁ + ρ₂) / MM_STEPS at the paper's ρ₁ = 1 and ρ₂ = 100


def transport_plan(
    cost: np.ndarray, source_penalty: float = 1.0, target_penalty: float = 100.0, solver: Solver = "sinkhorn"
) -> np.ndarray:
    """The plan G ≥ 0, of shape (m, n), that minimises

        ⟨G, K⟩ + ρ₁ KL(row sums | 1/m) + ρ₂ KL(column sums | 1/n).

    Its row sums are the importance weights of the source points. The two ends are solved exactly,
    with every column summing to 1/n: ρ₁ = 0 sends each target point to its cheapest source point,
    and ρ₁ = ∞ is balanced transport.

    Between them, "mm" takes the authors' 1000 majorisation-minimisation steps. Each multiplies G by
    exp(−K / (ρ₁ + ρ₂)) and rescales its rows and columns, so the result has the form of an entropic
    plan with ε = (ρ₁ + ρ₂) / 1000. "sinkhorn" solves for ε = 0.1 directly, in far fewer steps.

    Args:
        cost: K, of shape (m source points, n target points).
        source_penalty: ρ₁, the price of reweighting the source.
        target_penalty: ρ₂, the price of leaving target points unmatched.
    """
    cost = np.asarray(cost, dtype=float)
    if cost.ndim != 2 or cost.size == 0 or not np.isfinite(cost).all():
        raise InputError(f"The cost has shape {cost.shape}. Give a matrix of finite numbers.")
    if not (source_penalty >= 0 and 0 < target_penalty < math.inf):
        raise InputError(
            f"source_penalty is {source_penalty} and target_penalty is {target_penalty}. "
            "The first must be 0 or more, and the second finite and above 0. Try 1 and 100."
        )
    if solver not in ("sinkhorn", "mm"):
        raise InputError(f"solver is {solver!r}. Choose 'sinkhorn' or 'mm'.")
    a, b = map(ot.unif, cost.shape)
    if source_penalty == 0:
        return (np.arange(len(a))[:, None] == cost.argmin(axis=0)) * b
    if source_penalty == math.inf:
        return ot.emd(a, b, cost, numItermax=10**7)
    penalties = (source_penalty, target_penalty)
    if solver == "sinkhorn" and (plan := _sinkhorn(a, b, cost, penalties)) is not None:
        return plan
    return ot.unbalanced.mm_unbalanced(a, b, cost, penalties, div="kl", numItermax=MM_STEPS)


def unbalanced_value(
    plan: np.ndarray, cost: np.ndarray, source_penalty: float, target_penalty: float
) -> float:
    """⟨G, K⟩ + ρ₁ KL(row sums | 1/m) + ρ₂ KL(column sums | 1/n), with KL(u | v) = Σ u log(u/v) − u + v."""
    rows, columns = (kl_div(sums, 1 / len(sums)).sum() for sums in (plan.sum(axis=1), plan.sum(axis=0)))
    return float((plan * cost).sum() + source_penalty * rows + target_penalty * columns)


def effective_share(plan: np.ndarray) -> float:
    """(Σ w)² / (m Σ w²) for the row sums w: 1 if all source points count equally, and 1/m if one does."""
    weights = plan.sum(axis=1)
    return float(weights.sum() ** 2 / (len(weights) * (weights**2).sum()))


def _sinkhorn(
    a: np.ndarray, b: np.ndarray, cost: np.ndarray, penalties: tuple[float, float]
) -> np.ndarray | None:
    """The entropic plan, or None if the costs are too far apart for floating point."""
    # Taking g from a column of K while scaling its mass by exp(−g / ρ₂) leaves the plan as it is, and
    # likewise for rows. With a zero in every row and column, exp(−K / ε) cannot vanish along one.
    by_column = cost.min(axis=0)
    by_row = (cost - by_column).min(axis=1)
    with warnings.catch_warnings(record=True) as troubles, np.errstate(under="ignore"):
        warnings.simplefilter("always")
        plan = ot.unbalanced.sinkhorn_knopp_unbalanced(
            a * np.exp(-by_row / penalties[0]),
            b * np.exp(-by_column / penalties[1]),
            cost - by_column - by_row[:, None],
            BLUR,
            penalties,
            c=np.full(cost.shape, 1 / len(b)),
            stopThr=1e-2,
        )
    return None if troubles else plan
