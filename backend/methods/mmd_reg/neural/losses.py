"""What each form is trained on. `unsupervised_loss` has no argument through which a label could come."""

import numpy as np
import torch
from torch import Tensor, nn

from backend.methods.mmd_reg.frequencies import Law, draw_frequencies
from backend.methods.mmd_reg.neural.batched_layer import Problems, batched_layer
from backend.methods.mmd_reg.neural.batches import Clouds, Labels
from backend.methods.mmd_reg.neural.blocks import other
from backend.methods.mmd_reg.neural.descriptors import Tokens, squared_distances
from backend.methods.mmd_reg.neural.network import Prediction
from backend.methods.mmd_reg.neural.rigid import angle, move, pose_distance

NEAR = 30.0  # degrees
_MATCH_WIDTH = 0.15  # radii


def supervised_loss(prediction: Prediction, tokens: Tokens, labels: Labels) -> Tensor:
    """Stage 1, without the layer: angle + ‖Δt‖² + the masks' cross-entropy, as in the paper.

    Ours: the same pose loss on the first pose, and the cross-entropy of each P against
    Qᵢⱼ ∝ exp(−‖R xᵢ + t − yⱼ‖² / 2σ²) inside the overlap. One pose per pair is too little to learn from
    in minutes. The baseline gets all of these terms too.
    """
    assert prediction.overlap is not None
    seen = labels.overlap.take_along_dim(tokens.index, dim=1)
    loss = nn.functional.binary_cross_entropy_with_logits(prediction.overlap, seen)
    loss = (
        loss + sum(pose_distance(p, labels.pose).mean() for p in (prediction.pose, prediction.first_pose)) / 2
    )
    source, target = tokens.points.chunk(2)
    placed = torch.cat([move(labels.pose, source), target])
    wanted = (squared_distances(placed, other(placed)) / (-2 * _MATCH_WIDTH**2)).clamp(min=-30).softmax(dim=2)
    for matches in prediction.matches:
        surprise = -(wanted * (matches + 1e-6).log()).sum(dim=2)
        loss = loss + 2 * (seen * surprise).sum() / seen.sum() / len(prediction.matches)
    return loss


def unsupervised_loss(pose: Tensor, clouds: Clouds, frequencies: Tensor) -> Tensor:
    """angle(R₁) + ‖t₁‖², where (R₁, t₁) is what the layer still has to do after the network's `pose`.

    The gradient flows through the moved points. `frequencies` (B, D, 3) are already divided by ℓ.
    """
    rest = torch.eye(4).to(pose).expand_as(pose)
    output = batched_layer(Problems.of(move(pose, clouds.source), clouds.target, frequencies), rest)
    return _mean_where(output.valid, pose_distance(output.pose, rest))


def solved_loss(problems: Problems, start: Tensor, truth: Tensor) -> Tensor:
    """Stage 2: the error of the pose that the layer solves from `start`. Only ℓ should carry a gradient."""
    output = batched_layer(problems, start)
    return _mean_where(output.valid, pose_distance(output.pose, truth))


def starts_near(start: Tensor, truth: Tensor) -> Tensor:
    """Which poses (B, 4, 4) are within `NEAR` degrees of the truth. No ℓ rescues the others."""
    return angle(start[:, :3, :3].mT @ truth[:, :3, :3]).rad2deg() < NEAR


def batch_frequencies(scales: Tensor, count: int, law: Law, rng: np.random.Generator) -> Tensor:
    """New frequencies for each pair, divided by its ℓ in `scales` (B,). Shape (B, count, 3)."""
    drawn = draw_frequencies(len(scales) * count, law, rng).reshape(len(scales), count, 3)
    return scales.new_tensor(drawn) / scales[:, None, None]


def _mean_where(valid: Tensor, values: Tensor) -> Tensor:
    return (values * valid).sum() / valid.sum().clamp(min=1)
