"""Flow matching: z_t = t·z + (1 − t)·ε, with the velocity z − ε.

The networks predict z, from which v = (ẑ − z_t) / (1 − t). A narrow network learns that much sooner.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

_LEAST_GAP = 0.25  # 1 − t counts as no less in the loss, which bounds the weight of nearly clean inputs


@dataclass(frozen=True)
class Sampling:
    """Euler steps, and the guidance v = v_none + plan·(v_plan − v_none) + history·(v_full − v_plan)."""

    steps: int = 20
    plan: float = 1.4
    history: float = 1.0


def draw_times(shape: tuple[int, ...], rng: torch.Generator) -> Tensor:
    """logit(t) is normal, with most of its weight on strong noise, where the content is decided."""
    return torch.sigmoid(-1.0 + 1.3 * torch.randn(shape, generator=rng))


def flow_error(guess: Tensor, clean: Tensor, time: Tensor) -> Tensor:
    """(v − (z − ε))² = ((ẑ − z) / (1 − t))², element by element. `time` broadcasts."""
    return ((guess.float() - clean) / (1 - time).clamp(min=_LEAST_GAP)).square()


def grid(steps: int) -> list[float]:
    """t_i = (1 − cos(πi / steps)) / 2, from 0 to 1."""
    return [(1 - math.cos(math.pi * step / steps)) / 2 for step in range(steps + 1)]


def integrate(guess: Callable[[Tensor, float], Tensor], noise: Tensor, steps: int) -> Tensor:
    """Euler steps along the grid. `guess(z_t, t)` gives ẑ."""
    state = noise
    for now, then in pairwise(grid(steps)):
        state = torch.lerp(state, guess(state, now), (then - now) / (1 - now))
    return state
