"""The set transformer that predicts a pose, the overlap and a length scale from two clouds."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from backend.methods.mmd_reg.neural.blocks import InducedBlock, Pooling, other, perceptron
from backend.methods.mmd_reg.neural.descriptors import DIRECTIONS, INVARIANTS, Tokens, squared_distances
from backend.methods.mmd_reg.neural.heads import LandmarkHead, MatchHead
from backend.methods.mmd_reg.neural.rigid import exponential, join, move

Form = Literal["supervised", "unsupervised", "baseline"]

_LAYOUT = 12  # numbers that `_layout` gives each point
_FIRST_SCALE = 0.3  # radii
_SMALLEST_SCALE = 0.02


@dataclass(frozen=True)
class Architecture:
    width: int = 64
    heads: int = 4
    inducing: int = 16
    blocks: int = 2  # before the fusing one
    landmarks: int = 96


@dataclass(frozen=True)
class Prediction:
    pose: Tensor  # (B, 4, 4), source onto target
    first_pose: Tensor  # (B, 4, 4), before the fusing block
    matches: list[Tensor]  # each (2B, T, T), for the training loss
    overlap: Tensor | None  # logits (2B, T); None in the unsupervised form
    scale: Tensor | None  # ℓ (B,), in the supervised form only


class Network(nn.Module):
    """Induced self- and cross-attention, a first pose, a fusing block over both clouds, and the heads."""

    mean: Tensor
    whitening: Tensor

    def __init__(self, form: Form, architecture: Architecture) -> None:
        super().__init__()
        self.form, self.architecture = form, architecture
        width, heads, inducing = architecture.width, architecture.heads, architecture.inducing
        self.register_buffer("mean", torch.zeros(INVARIANTS))
        self.register_buffer("whitening", torch.eye(INVARIANTS))
        self.embed = perceptron(INVARIANTS, 2 * width, width)
        self.blocks = nn.Sequential(
            *(InducedBlock(width, heads, inducing) for _ in range(architecture.blocks)), nn.LayerNorm(width)
        )
        self.gains = nn.Parameter(torch.full((DIRECTIONS, 1), 0.3))
        self.embed_layout = perceptron(_LAYOUT, width, width)
        self.fuse = nn.Sequential(InducedBlock(width, heads, inducing, cross=False), nn.LayerNorm(width))
        self.overlap_head = None if form == "unsupervised" else nn.Linear(width, 1)
        self.scale_head = _resting_head(width, 1) if form == "supervised" else None
        if form == "baseline":
            self.first_head: nn.Module = MatchHead(width)
            self.last_head = MatchHead(width)
        else:
            self.first_head = LandmarkHead(width, architecture.landmarks)
            self.pool = Pooling(width, heads, 1)
            self.turn_head, self.shift_head = _resting_head(width, 3), _resting_head(width, 3)

    def calibrate(self, invariants: Tensor) -> None:
        """Whiten the inputs, which are strongly correlated, by a sample of them (B, T, INVARIANTS)."""
        sample = invariants.flatten(0, 1)
        variances, axes = torch.linalg.eigh(sample.T.corrcoef())
        self.mean = sample.mean(dim=0)
        self.whitening = (axes * (variances + 0.2).rsqrt()) @ axes.T / sample.std(dim=0)[:, None]

    def forward(self, tokens: Tokens) -> Prediction:
        """`tokens` describes 2B clouds: the sources, then the targets."""
        states = self.blocks(self.embed((tokens.invariants - self.mean) @ self.whitening))
        geometry = torch.cat([tokens.points[:, :, None], self.gains * tokens.directions], dim=2)
        first_pose, first_matches = self.first_head(states, geometry)
        matches = [] if first_matches is None else [first_matches]

        layout, gaps = _layout(tokens.points, first_pose.detach())
        union = self.fuse(torch.cat((states + self.embed_layout(layout)).chunk(2), dim=1))
        states = torch.cat(union.chunk(2, dim=1))
        overlap = None if self.overlap_head is None else self.overlap_head(states)[..., 0]
        if self.form == "baseline":
            pose, last_matches = self.last_head(states, geometry, gaps)
            return Prediction(pose, first_pose, [*matches, last_matches], overlap, None)

        pooled = self.pool(union)[:, 0]
        pose = join(exponential(0.5 * self.turn_head(pooled)), 0.5 * self.shift_head(pooled)) @ first_pose
        scale = None
        if self.scale_head is not None:
            bias = pooled.new_tensor(_FIRST_SCALE - _SMALLEST_SCALE).expm1().log()
            scale = _SMALLEST_SCALE + nn.functional.softplus(self.scale_head(pooled)[:, 0] + bias)
        return Prediction(pose, first_pose, matches, overlap, scale)


def _resting_head(width: int, outputs: int) -> nn.Linear:
    head = nn.Linear(width, outputs)
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    return head


def _layout(points: Tensor, pose: Tensor) -> tuple[Tensor, Tensor]:
    """Where each point lies under a pose, shape (2B, T, 12), and its squared distances to the other cloud.

    The 12 numbers: its place, the pull and torque that would close its gap to the other cloud, that gap on
    two scales, and which cloud it is in.
    """
    source, target = points.chunk(2)
    placed = torch.cat([move(pose, source), target])
    gaps = squared_distances(placed, other(placed)).clamp(min=0)
    nearest = gaps.amin(dim=2, keepdim=True)
    side = torch.ones_like(nearest)
    side[len(source) :] = -1
    pull = 3 * side * ((20 * (nearest - gaps)).clamp(min=-20).softmax(dim=2) @ other(placed) - placed)
    parts = [
        placed,
        pull,
        torch.linalg.cross(placed, pull),
        3 * nearest.sqrt(),
        2 * (-10 * nearest).exp(),
        side,
    ]
    return torch.cat(parts, dim=2), gaps
