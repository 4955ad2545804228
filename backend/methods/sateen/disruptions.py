"""Copies of pictures whose structure is destroyed, while their colours and noise remain."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from backend.errors import InputError

Disruption = Literal["patches", "pixels", "occlusion"] | Callable[[Tensor], Tensor]
GRID = 4


def disrupt(images: Tensor, kind: Disruption, generator: torch.Generator) -> Tensor:
    """`images` is (batch, channels, height, width), unless `kind` is the user's own function."""
    if callable(kind):
        return kind(images)
    if images.ndim != 4 or min(images.shape[2:]) < GRID:
        raise InputError(
            f"The batch has shape {tuple(images.shape)}, not (batch, channels, height, width) with sides of "
            f"{GRID} or more. For other data, give a function as disruption."
        )
    if kind == "patches":
        return _shuffle_patches(images, generator)
    if kind == "pixels":
        order = torch.randperm(images[0, 0].numel(), generator=generator).to(images.device)
        return images.flatten(2)[:, :, order].reshape(images.shape)
    if kind == "occlusion":
        return _occlude(images)
    raise InputError(f"disruption is {kind!r}. Choose patches, pixels or occlusion, or give a function.")


def _shuffle_patches(images: Tensor, generator: torch.Generator) -> Tensor:
    """Each picture's 4 × 4 patches in an order of its own. Other sizes are resized to fit, and back."""
    count, channels, *size = images.shape
    height, width = (side // GRID for side in size)
    even = _resized(images, [GRID * height, GRID * width])
    patches = even.reshape(count, channels, GRID, height, GRID, width).permute(0, 2, 4, 1, 3, 5).flatten(1, 2)
    order = torch.rand(count, GRID**2, generator=generator).argsort(1).to(images.device)
    moved = patches[torch.arange(count, device=images.device)[:, None], order].unflatten(1, (GRID, GRID))
    return _resized(moved.permute(0, 3, 1, 4, 2, 5).reshape(even.shape), size)


def _resized(images: Tensor, size: list[int]) -> Tensor:
    return images if list(images.shape[2:]) == size else interpolate(images, size, mode="bilinear")


def _occlude(images: Tensor) -> Tensor:
    """The middle half of each side takes the picture's mean colour."""
    top, left = (side // 4 for side in images.shape[2:])
    covered = images.clone()
    covered[:, :, top:-top, left:-left] = images.mean((2, 3), keepdim=True)
    return covered
