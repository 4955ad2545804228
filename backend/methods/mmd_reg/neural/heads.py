"""Two ways from the points' states to a pose: pooled landmarks, and the baseline's soft matches.

Both take states (2B, T, width) and geometry (2B, T, 1 + V, 3): each point's place, then V directions.
Both return the pose (B, 4, 4), and P (2B, T, T), how much each point takes each of its partner's for itself.
"""

import torch
from torch import Tensor, nn

from backend.methods.mmd_reg.neural.blocks import other, perceptron
from backend.methods.mmd_reg.neural.rigid import fit_pose

_VALUES = 16


class LandmarkHead(nn.Module):
    """Ours: attention pooling whose values are coordinates, so that what it pools turns with the cloud.

    Seed k takes the share Aᵢₖ of point i, and pools the landmark Σᵢ Aᵢₖ xᵢ / Σᵢ Aᵢₖ. The pose lays
    the source's landmarks on the target's. No two points are compared, so the cost is linear in T.
    """

    def __init__(self, width: int, landmarks: int) -> None:
        super().__init__()
        self.seeds, self.values = nn.Linear(width, landmarks), nn.Linear(width, _VALUES)
        self.trust = perceptron(2 * _VALUES, 2 * _VALUES, 1)

    def forward(self, states: Tensor, geometry: Tensor) -> tuple[Tensor, Tensor | None]:
        logits = 3 * self.seeds(states)
        shares = logits.maximum(logits.detach().amax(dim=2, keepdim=True) - 20).softmax(dim=2)
        mass = shares.sum(dim=1)
        attention = shares.mT / mass[..., None]
        source, target = (attention @ geometry.flatten(2)).unflatten(2, (-1, 3)).chunk(2)
        first, second = (attention @ self.values(states)).chunk(2)
        trust = self.trust(torch.cat([first + second, (first - second).abs()], dim=2))[..., 0]
        shared = 1 / sum(1 / part for part in mass.chunk(2))  # small if either cloud lacks the landmark
        pose = fit_pose(source, target, shared * trust.sigmoid())
        return pose, shares @ other(attention) if self.training else None


class MatchHead(nn.Module):
    """The baseline, after DCP and RPM-Net: match x̂ᵢ = Σⱼ Pᵢⱼ yⱼ in both directions, then a weighted SVD."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.keys, self.trust = nn.Linear(width, width), perceptron(width + 2, 2 * _VALUES, 1)
        self.log_nearness = nn.Parameter(torch.tensor(1.5))

    def forward(self, states: Tensor, geometry: Tensor, gaps: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`gaps` (2B, T, T) are squared distances under an earlier pose. Near points then match better."""
        keys = self.keys(states)
        scores = keys @ other(keys).mT / 4 - keys.square().sum(dim=2).roll(len(keys) // 2, 0)[:, None] / 8
        if gaps is not None:
            scores = scores - self.log_nearness.exp() * gaps
        matches = scores.maximum(scores.detach().amax(dim=2, keepdim=True) - 20).softmax(dim=2)
        partners = (matches @ other(geometry).flatten(2)).unflatten(2, (-1, 3))
        mutual = (matches * other(matches).mT).sum(dim=2, keepdim=True)
        spread = matches @ other(geometry[:, :, 0]).square().sum(dim=2, keepdim=True)
        spread = spread - partners[:, :, 0].square().sum(dim=2, keepdim=True)
        weights = mutual.sqrt() * self.trust(torch.cat([states, mutual, spread], dim=2)).sigmoid()
        (x, y), (x_partners, y_partners) = geometry.chunk(2), partners.chunk(2)
        source, target = torch.cat([x, y_partners], dim=1), torch.cat([x_partners, y], dim=1)
        return fit_pose(source, target, torch.cat(weights[..., 0].chunk(2), dim=1)), matches
