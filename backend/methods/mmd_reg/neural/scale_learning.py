"""Learn one length scale by gradient descent through the layer: the recipe's stage 2, in miniature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from backend.methods.mmd_reg.neural.batched_layer import Problems, batched_layer, minimise
from backend.methods.mmd_reg.neural.inference import predict, prepare
from backend.methods.mmd_reg.neural.losses import batch_frequencies, starts_near
from backend.methods.mmd_reg.neural.masks import solver_weights
from backend.methods.mmd_reg.neural.rigid import pose_distance
from backend.methods.mmd_reg.pairs import Pair

SCALE_RANGE = (0.03, 3.0)  # radii
_POINTS, _FEATURES = 256, 768
_RATE = 0.15  # of log ℓ, for each step


@dataclass(frozen=True)
class Lessons:
    """B pairs in unit coordinates, with the supervised network's starts and masks, and the true poses."""

    source: Tensor  # (B, N, 3)
    target: Tensor  # (B, N, 3)
    source_weights: Tensor  # (B, N)
    target_weights: Tensor  # (B, N)
    start: Tensor  # (B, 4, 4)
    truth: Tensor  # (B, 4, 4)

    @classmethod
    def of(cls, pairs: Sequence[Pair], *, masks: bool = True, model: Path | None = None) -> "Lessons":
        rows = []
        for pair in pairs:
            prepared = prepare(pair.source, pair.target)
            guess = predict(prepared, model=model)
            clouds = prepared.source[0], prepared.target[0], guess.source_overlap, guess.target_overlap
            poses = map(prepared.frame.to_unit, (guess.pose, pair.truth))
            rows.append([torch.as_tensor(part) for part in (*clouds, *poses)])
        count = min(_POINTS, *(len(cloud) for row in rows for cloud in row[:2]))
        x, y, u, v, start, truth = (
            torch.stack([part[:count] for part in column]).float() for column in zip(*rows, strict=True)
        )
        u, v = (solver_weights(overlap) if masks else torch.ones_like(overlap) for overlap in (u, v))
        return cls(x, y, u, v, start, truth)

    def near_starts(self) -> "Lessons":
        near = starts_near(self.start, self.truth)
        return Lessons(*(part[near] for part in vars(self).values()))

    def problems(self, scale: Tensor, rng: np.random.Generator) -> Problems:
        frequencies = batch_frequencies(scale.expand(len(self.start)), _FEATURES, "laplace", rng)
        return Problems.of(self.source, self.target, frequencies, self.source_weights, self.target_weights)

    def loss(self, scale: float, rng: np.random.Generator) -> float:
        """The mean of angle + ‖Δt‖² over the poses solved at one ℓ. It takes no gradient."""
        poses = minimise(self.problems(torch.tensor(float(scale)), rng), self.start)[-1]
        return float(pose_distance(poses, self.truth).mean())


@dataclass(frozen=True)
class ScaleStep:
    scale: float  # ℓ before the step, in radii
    loss: float  # angle + ‖Δt‖² of the solved poses
    slope: float  # d loss / d log ℓ, by the implicit function theorem


def learn_scale(lessons: Lessons, first: float, steps: int, rng: np.random.Generator) -> Iterator[ScaleStep]:
    """Adam on log ℓ, with new frequencies at every step. The rate falls to 0 over the second half."""
    log_scale = torch.tensor(float(first)).log().requires_grad_()
    optimizer = torch.optim.Adam([log_scale], betas=(0.5, 0.8))
    for step in range(steps):
        with torch.enable_grad():
            scale = log_scale.exp()
            poses = batched_layer(lessons.problems(scale, rng), lessons.start).pose
            loss = pose_distance(poses, lessons.truth).mean()  # an unfinished solve counts, with no gradient
            (log_scale.grad,) = torch.autograd.grad(loss, log_scale)
        yield ScaleStep(scale.item(), loss.item(), log_scale.grad.item())
        optimizer.param_groups[0]["lr"] = _RATE * min(1, 2 - 2 * step / steps)
        optimizer.step()
        log_scale.detach().clamp_(*np.log(SCALE_RANGE))
