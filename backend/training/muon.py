"""Muon in float32. torch's own works in bfloat16, which is 20 times slower on a CPU without it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised, at the size of an AdamW step. For matrices only."""

    def __init__(self, matrices: Iterable[Tensor], lr: float = 1e-3, weight_decay: float = 0.0) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for matrix in group["params"]:
                if matrix.grad is not None:
                    mean = self.state[matrix].setdefault("mean", torch.zeros_like(matrix))
                    update = matrix.grad.lerp(
                        mean.lerp_(matrix.grad, 1 - group["momentum"]), group["momentum"]
                    )
                    alike[matrix.shape].append((matrix, update))
            for shape, pairs in alike.items():
                updates = orthogonalised(torch.stack([update for _, update in pairs]))
                for (matrix, _), update in zip(pairs, updates, strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"])
                    matrix.add_(update, alpha=-0.2 * group["lr"] * max(shape) ** 0.5)


def orthogonalised(matrices: Tensor, steps: int = 5) -> Tensor:
    """About U·Vᵀ for each U·S·Vᵀ in (B, m, n), by Newton-Schulz: X ← a·X + (b·A + c·A²)·X, with A = X·Xᵀ."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT, steps).mT
    result = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(steps):
        gram = result @ result.mT
        result = torch.baddbmm(
            result, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), result, beta=3.4445
        )
    return result
