"""The optimisation loop that every stage shares. A stopped stage resumes."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from backend.training.checkpoints import save_atomically
from backend.training.muon import Muon

Steps = Generator[tuple[float, str], None, Any]  # yields (fraction, message), and returns the result
_CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Schedule:
    """The rate warms up, stays, and falls linearly to 0 over the last share of the steps."""

    steps: int
    batch: int
    rate: float
    muon: bool = True  # for the hidden matrices; AdamW takes the rest
    cool_down: float = 0.5

    def scale(self, step: int) -> float:
        return min(1, (step + 1) / min(50, self.steps), (1 - step / self.steps) / self.cool_down)


def fit(
    module: nn.Module,
    loss_of: Callable[[torch.Generator], Tensor],
    schedule: Schedule,
    seed: int,
    path: Path,
) -> Steps:
    """Minimise `loss_of(rng)`. The rng depends on the step alone, so a resumed run agrees.

    `path` holds the checkpoint, and at the end the result, which a later call only loads.
    """
    optimizers = _optimizers(module.train().requires_grad_(True), schedule)
    parts: list[Any] = [module, *optimizers]
    first, saved, mean = 0, time.monotonic(), 0.0
    if path.is_file():
        first, states = torch.load(path, map_location="cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for step in range(first, schedule.steps):
        loss = loss_of(torch.Generator().manual_seed(seed * 1_000_003 + step))
        loss.backward()
        nn.utils.clip_grad_norm_(module.parameters(), 1.0, foreach=True)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = schedule.rate * schedule.scale(step)
            optimizer.step()
            optimizer.zero_grad()
        done = step + 1
        mean += (loss.item() - mean) / min(done - first, 50)
        if done == schedule.steps or time.monotonic() - saved > _CHECKPOINT_SECONDS:
            save_atomically([done, [part.state_dict() for part in parts]], path)
            saved = time.monotonic()
        if done % 25 == 0 or done == schedule.steps:
            yield done / schedule.steps, f"step {done:,} of {schedule.steps:,}, loss {mean:.4f}"
    return module.eval().requires_grad_(False)


def _optimizers(module: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for parameter in module.parameters():
        is_hidden = schedule.muon and parameter.ndim == 2 and min(parameter.shape) >= 64
        (matrices if is_hidden else others).append(parameter)
    adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
    if not matrices:
        return [adam]
    return [adam, Muon(matrices, weight_decay=0.03)]
