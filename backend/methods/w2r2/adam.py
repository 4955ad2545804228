"""torch's Adam, through its functional form. An `Optimizer` takes two seconds to import the compiler."""

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: list[Tensor]) -> None:
        self._states = [
            (p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
            for p in parameters
        ]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move each parameter that has a gradient, and clear that gradient."""
        states = [state for state in self._states if state[0].grad is not None]
        parameters, means, squares, steps = ([state[part] for state in states] for part in range(4))
        gradients = [p.grad for p in parameters if p.grad is not None]
        adam(
            parameters, gradients, means, squares, [], steps, fused=True, amsgrad=False,
            beta1=0.9, beta2=0.98, lr=rate, weight_decay=0, eps=1e-8, maximize=False,
        )  # fmt: skip
        for parameter in parameters:
            parameter.grad = None
