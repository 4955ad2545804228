"""Multi-objective online direct preference optimisation."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from backend.methods.swansphere.conditions import Conditions
from backend.methods.swansphere.flow import Sampling
from backend.methods.swansphere.generator import StreamingGenerator

BETA = 100.0
CANDIDATES = 8
_SAMPLING = Sampling(steps=5)


def preference_loss(winner: Tensor, loser: Tensor, frozen_winner: Tensor, frozen_loser: Tensor) -> Tensor:
    """softplus(−β·[(e_l − e_l^ref) − (e_w − e_w^ref)]) + e_w, from four flow losses of shape (B,)."""
    return functional.softplus(-BETA * ((loser - frozen_loser) - (winner - frozen_winner))) + winner


def online_loss(
    policy: StreamingGenerator,
    frozen: StreamingGenerator,
    conditions: Conditions,
    reward: Callable[[int, Tensor], Tensor],
    rng: torch.Generator,
    recordings: Tensor | None = None,
) -> Tensor:
    """Sample candidates from the policy as it is now. For each condition, the best beats the worst.

    `reward(row, candidates)` scores that condition's candidates (CANDIDATES, frames, LATENT).
    Ties are skipped. `recordings` (conditions, frames, LATENT) lets the true sound compete too.
    """
    (groups, patches), device = conditions.patch.shape, conditions.patch.device
    rows = torch.arange(groups, device=device)
    candidates = policy.sample(conditions.rows(rows.repeat_interleave(CANDIDATES)), _SAMPLING, rng)
    candidates = candidates.unflatten(0, (groups, CANDIDATES))
    if recordings is not None:
        candidates = torch.cat([candidates, recordings[:, None]], 1)
    scores = torch.stack([reward(row, candidates[row]) for row in range(groups)])
    pairs = torch.cat([candidates[rows, scores.argmax(1)], candidates[rows, scores.argmin(1)]])
    draws = {
        key: torch.cat([draw, draw]).to(device) for key, draw in policy.draw(groups, patches, rng).items()
    }
    twice = conditions.rows(rows.repeat(2))
    with torch.no_grad():
        anchors = frozen.error(pairs, twice, draws).chunk(2)
    winner, loser = policy.error(pairs, twice, draws).chunk(2)
    differs = scores.amax(1) > scores.amin(1)
    return (preference_loss(winner, loser, *anchors) * differs).sum() / differs.sum().clamp(min=1)
