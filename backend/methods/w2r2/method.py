"""The Wasserstein regularized risk (WRR), and its importance-weighted form (W²R²)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from backend.errors import InputError
from backend.methods.w2r2.batch import Batch, Method
from backend.methods.w2r2.transport import Solver, transport_plan


def distances(source: Tensor, target: Tensor) -> Tensor:
    """‖source_i − target_j‖, of shape (m, n). Where two points coincide, the gradient is 0."""
    return torch.cdist(source, target, compute_mode="donot_use_mm_for_euclid_dist")


def transport_cost(
    cost: Tensor, source_penalty: float, target_penalty: float = 100.0, solver: Solver = "sinkhorn"
) -> Tensor:
    """⟨G, K⟩ at the optimal plan G, held fixed. By the envelope theorem, that is the optimum's gradient."""
    plan = transport_plan(cost.detach().cpu().numpy(), source_penalty, target_penalty, solver)
    plan[plan < 1e-12] = 0  # Subnormal floats would slow the backward pass many times over.
    return (torch.from_numpy(plan).to(cost) * cost).sum()


def check_not_negative(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 <= value < math.inf:
            raise InputError(f"{name} is {value}. Give a finite number, 0 or more.")


@dataclass(frozen=True)
class WRR(Method):
    """The unweighted bound: mean(ℓ) + λ W₁(source outputs, target outputs). `strength` is λ."""

    strength: float = 1.0

    def __post_init__(self) -> None:
        check_not_negative(strength=self.strength)

    def alignment(self, batch: Batch, critic: nn.Module | None) -> Tensor:
        return self.strength * transport_cost(distances(batch.source_outputs, batch.target_outputs), math.inf)


@dataclass(frozen=True)
class W2R2(Method):
    """mean(ℓ) + min_G [⟨G, K⟩ + ρ₁ KL(row sums | 1/m) + ρ₂ KL(column sums | 1/n)].

    The joint cost is K_ij = ℓ_i + λ ‖f(x_i) − f(x'_j)‖. So ⟨G, K⟩ is the WRR of a source that is
    weighted by G's row sums.
    """

    strength: float = 1.0  # λ
    source_penalty: float = 1.0  # ρ₁: 0 is the nearest-neighbour limit, and math.inf is balanced
    target_penalty: float = 100.0  # ρ₂
    solver: Solver = "sinkhorn"
    loss_in_cost: bool = True  # False leaves ℓ_i out of K
    source_loss: bool = True  # False leaves out the unweighted mean(ℓ)

    def __post_init__(self) -> None:
        check_not_negative(strength=self.strength)

    @property
    def source_weight(self) -> float:
        return float(self.source_loss)

    def cost(self, source_outputs: Tensor, source_losses: Tensor, target_outputs: Tensor) -> Tensor:
        """K, of shape (m, n)."""
        cost = self.strength * distances(source_outputs, target_outputs)
        return cost + source_losses[:, None] if self.loss_in_cost else cost

    def alignment(self, batch: Batch, critic: nn.Module | None) -> Tensor:
        cost = self.cost(batch.source_outputs, batch.source_losses, batch.target_outputs)
        return transport_cost(cost, self.source_penalty, self.target_penalty, self.solver)
