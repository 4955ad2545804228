"""Ours: the network's inputs. A few well-spread points stand for a cloud, each with its surroundings' shape.

The paper feeds in bare coordinates, and spends thousands of epochs learning what a turn does to them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor

_WIDTHS = (0.14, 0.22, 0.34, 0.52, 0.8, 1.5)  # of the Gaussian windows, in radii
_CANDIDATES = 4  # points per token, from which the tokens are picked
_S = len(_WIDTHS)
INVARIANTS = 3 * _S + 2 * _S * (_S + 1) // 2 + _S * _S + 2 * (_S - 2)
DIRECTIONS = _S


@dataclass(frozen=True)
class Tokens:
    index: Tensor  # (B, T): which points of the cloud they are
    points: Tensor  # (B, T, 3)
    directions: Tensor  # (B, T, DIRECTIONS, 3), which turn with the cloud
    invariants: Tensor  # (B, T, INVARIANTS), which no turn or shift changes

    @classmethod
    def join(cls, parts: Sequence["Tokens"]) -> "Tokens":
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@torch.no_grad()
def describe(clouds: Tensor, count: int) -> Tokens:
    """`count` tokens for each cloud of (B, N, 3), whose points must be in random order.

    A window of width σ around a token has a mass m, a mean offset v (3,) and a covariance C (3, 3).
    With T = C − tr C · I / 3, the invariants are log m, tr C and tr T³; v·v′, tr TT′ and vᵀT′v for each two
    windows; and two triple products, which tell a shape from its mirror image.
    """
    index = _farthest_points(clouds[:, : _CANDIDATES * count], count)
    points = clouds.take_along_dim(index[..., None], dim=1)
    widths = clouds.new_tensor(_WIDTHS)
    squares = (clouds[..., None] * clouds[..., None, :]).flatten(2)
    powers = torch.cat([torch.ones_like(clouds[..., :1]), clouds, squares], dim=2)
    rates = -0.5 / widths[:, None, None] ** 2
    moments = torch.stack([  # one cloud at a time stays in the cache; the floor avoids slow denormal numbers
        (rates * distances).clamp_(min=-30).exp_() @ terms
        for distances, terms in zip(squared_distances(points, clouds), powers, strict=True)
    ]).transpose(1, 2)  # fmt: skip

    mass = moments[..., :1]
    mean = moments[..., 1:4] / mass
    covariance = (moments[..., 4:] / mass).unflatten(3, (3, 3)) - mean[..., None] * mean[..., None, :]
    units = widths.clamp(max=0.7)[:, None]
    v, covariance = (mean - points[:, :, None]) / units, covariance / units[..., None] ** 2
    trace = covariance.diagonal(dim1=3, dim2=4).sum(dim=3)
    traceless = covariance - trace[..., None, None] / 3 * torch.eye(3).to(clouds)
    flat, (rows, columns) = traceless.flatten(3), torch.triu_indices(_S, _S)
    stretched = (traceless * v[..., None, :]).sum(dim=4)
    normal = torch.linalg.cross(v[:, :, 1:-1], v[:, :, 2:])
    products = [
        _root((v @ v.mT)[..., rows, columns], 2),
        _root((flat @ flat.mT)[..., rows, columns], 2),
        _root(((v[..., None] * v[..., None, :]).flatten(3) @ flat.mT).flatten(2), 3),
        _root((normal * v[:, :, :-2]).sum(dim=3), 3),
        _root((normal * stretched[:, :, 1:-1]).sum(dim=3), 3),
        _root(3 * (torch.linalg.cross(traceless[..., 0, :], traceless[..., 1, :]) * flat[..., 6:]).sum(3), 3),
    ]
    invariants = torch.cat([(mass[..., 0] / clouds.shape[1]).log(), trace, *products], dim=2)
    return Tokens(index, points, v, invariants)


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    """‖xᵢ − yⱼ‖², shape (B, N, M), for clouds (B, N, 3) and (B, M, 3) near the origin."""
    norms = first.square().sum(dim=2, keepdim=True) + second.square().sum(dim=2)[:, None]
    return torch.baddbmm(norms, first, second.mT, alpha=-2)


def _root(values: Tensor, degree: int) -> Tensor:
    """A signed root, rounded off near 0, which brings a product back to the size of its factors."""
    return values * (values.square() + 0.1 ** (2 * degree)) ** ((1 / degree - 1) / 2)


def _farthest_points(clouds: Tensor, count: int) -> Tensor:
    """From the first point on, each next one is the farthest from those before. Shape (B, count)."""
    columns, rows = clouds.mT.contiguous(), torch.arange(len(clouds), device=clouds.device)
    chosen, nearest = [torch.zeros_like(rows)], torch.full_like(clouds[..., 0], torch.inf)
    for _ in range(count - 1):
        nearest = nearest.minimum((columns - clouds[rows, chosen[-1], :, None]).square_().sum(dim=1))
        chosen.append(nearest.argmax(dim=1))
    return torch.stack(chosen, dim=1)
