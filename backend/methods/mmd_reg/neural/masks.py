"""From the tokens' overlap logits to every point's weight in the solver."""

import torch
from torch import Tensor

from backend.methods.mmd_reg.neural.descriptors import squared_distances

_BLOCK = 16_384  # points at a time
_LEAST_SHARE = 0.1


def point_overlap(points: Tensor, tokens: Tensor, logits: Tensor) -> Tensor:
    """For points (B, N, 3), the probability (B, N) that the other cloud sees each: its nearest token's."""
    nearest = [squared_distances(block, tokens).argmin(dim=2) for block in points.split(_BLOCK, dim=1)]
    return logits.sigmoid().take_along_dim(torch.cat(nearest, dim=1), dim=1)


def solver_weights(overlap: Tensor) -> Tensor:
    """The paper's masks (B, N), cut hard at 0.5. Ours: a mask that is all but empty keeps every point."""
    mask = (overlap > 0.5).to(overlap)
    return torch.where(mask.mean(dim=1, keepdim=True) < _LEAST_SHARE, 1, mask)
