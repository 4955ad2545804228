"""Training pairs, cut afresh at every step. The clouds and their labels are separate objects."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from backend.methods.mmd_reg.neural.families import FAMILIES, sample_family
from backend.methods.mmd_reg.neural.rigid import join


@dataclass(frozen=True)
class Clouds:
    """Pairs in unit coordinates: each cloud about its centre, and both divided by the larger radius."""

    source: Tensor  # (B, N, 3)
    target: Tensor  # (B, M, 3)


@dataclass(frozen=True)
class Labels:
    pose: Tensor  # (B, 4, 4), source onto target
    overlap: Tensor  # (2B, N): 1 where the other cloud sees the point too; sources, then targets


def shape_pool(split: str, shapes: int, points: int, rng: np.random.Generator) -> Tensor:
    """Members of a split's families in turn, shape (shapes, points, 3)."""
    names = list(FAMILIES[split])
    clouds = [sample_family(names[index % len(names)], points, rng) for index in range(shapes)]
    return torch.tensor(np.stack(clouds), dtype=torch.float32)


def draw_batch(
    pool: Tensor, size: int, points: int, rng: np.random.Generator, *, least_kept: float
) -> tuple[Clouds, Labels]:
    """Stretch shapes, deal each into two clouds, cut these by their own planes, and turn them at random.

    Args:
        pool: Shapes (S, P, 3), with P · least_kept ≥ 2 · points.
        least_kept: A cloud keeps between this share of the shape and all of it.
    """

    def tensor(array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=pool.dtype, device=pool.device)

    stretch = np.exp(rng.normal(0, 0.12, (size, 1, 3))) * rng.choice([-1, 1], (size, 1, 3))
    shapes = pool[rng.integers(len(pool), size=size)][:, rng.permutation(pool.shape[1])] * tensor(stretch)
    halves = torch.cat(shapes.chunk(2, dim=1))

    first = rng.standard_normal((size, 3, 1))
    normals = tensor(np.concatenate([first, rng.standard_normal(first.shape) - first]))
    kept = np.tile(rng.uniform(least_kept, 1 + (1 - least_kept) / 4, size).clip(max=1), 2)
    heights = (halves @ normals)[..., 0].cpu().numpy()
    levels = np.sort(heights)[np.arange(2 * size), (kept * heights.shape[1]).astype(int) - 1, None]
    chosen = torch.from_numpy(np.argsort(heights > levels, kind="stable")[:, :points, None]).to(pool.device)
    clouds = halves.take_along_dim(chosen, dim=1)
    overlap = (clouds @ normals.roll(size, 0))[..., 0] <= tensor(levels).roll(size, 0)

    noise = np.tile(rng.uniform(0, 0.03, (size, 1, 1)), (2, 1, 1))
    clouds = clouds + tensor(noise * rng.standard_normal(clouds.shape, dtype=np.float32))
    centres = clouds.mean(dim=1, keepdim=True)
    radius = (clouds - centres).square().sum(dim=2).mean(dim=1).sqrt().view(2, size, 1, 1).amax(dim=0)
    turns = tensor(Rotation.from_quat(rng.standard_normal((2 * size, 4))).as_matrix())
    source, target = ((clouds - centres) @ turns.mT / radius.repeat(2, 1, 1)).chunk(2)
    shift = (centres[:size] - centres[size:]) @ turns[size:].mT / radius
    return Clouds(source, target), Labels(join(turns[size:] @ turns[:size].mT, shift[:, 0]), overlap.to(pool))
