"""Corruptions in the manner of ImageNet-C, for pictures of any size."""

import math
from collections.abc import Callable

import torch
from torch import Generator, Tensor
from torch.nn import functional

from backend.errors import InputError


def corrupt(images: Tensor, kind: str, severity: int, generator: Generator) -> Tensor:
    """`images` (batch, channels, height, width) lies in [0, 1] on the CPU. Severity runs from 1 to 5."""
    if kind not in CORRUPTIONS or not 1 <= severity <= 5:
        raise InputError(
            f"There is no corruption {kind!r} of severity {severity}. "
            f"Choose from {', '.join(CORRUPTIONS)}, and from 1 to 5."
        )
    return CORRUPTIONS[kind](images, severity / 5, generator).clamp(0, 1)


def _reach(images: Tensor) -> float:
    """1 for a digit. It grows more slowly than the side, since photographs have finer detail."""
    return math.sqrt(min(images.shape[2:]) / 28)


def _noise(images: Tensor, level: float, generator: Generator) -> Tensor:
    return images + 0.6 * level * torch.randn(images.shape, generator=generator)


def _impulse(images: Tensor, level: float, generator: Generator) -> Tensor:
    draw, share = torch.rand(images.shape, generator=generator), 0.35 * level
    return torch.where(draw < share, (draw < share / 2).to(images.dtype), images)


def _blur(images: Tensor, level: float, _: Generator) -> Tensor:
    def smoother(side: int) -> Tensor:
        gaps = torch.arange(side)[:, None] - torch.arange(side)
        return (-0.5 * (gaps / (3 * level * _reach(images))) ** 2).softmax(1)

    return smoother(images.shape[2]) @ images @ smoother(images.shape[3]).T


def _contrast(images: Tensor, level: float, _: Generator) -> Tensor:
    return 0.5 + (images - 0.5) * 0.15**level


def _fog(images: Tensor, level: float, generator: Generator) -> Tensor:
    coarse = torch.rand(len(images), 1, 4, 4, generator=generator)
    cloud = functional.interpolate(coarse, images.shape[2:], mode="bilinear", align_corners=True)
    return torch.lerp(images, cloud, 0.8 * level)


def _stripes(images: Tensor, level: float, generator: Generator) -> Tensor:
    phase = 2 * math.pi * torch.rand(len(images), 1, 1, 1, generator=generator)
    waves = 0.5 + 0.5 * torch.sin(torch.arange(images.shape[3]) * 1.3 / _reach(images) + phase)
    return torch.lerp(images, waves, 0.6 * level)


def _pixelate(images: Tensor, level: float, _: Generator) -> Tensor:
    height, width = [max(1, round(side / (1 + 4 * level * _reach(images)))) for side in images.shape[2:]]
    return functional.interpolate(
        functional.adaptive_avg_pool2d(images, (height, width)), images.shape[2:], mode="nearest-exact"
    )


def _rotation(images: Tensor, level: float, _: Generator) -> Tensor:
    cos, sin = math.cos(math.radians(45 * level)), math.sin(math.radians(45 * level))
    turn = torch.tensor([[cos, -sin, 0], [sin, cos, 0]]).expand(len(images), 2, 3)
    grid = functional.affine_grid(turn, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


CORRUPTIONS: dict[str, Callable[[Tensor, float, Generator], Tensor]] = {
    "noise": _noise,
    "blur": _blur,
    "fog": _fog,
    "impulse": _impulse,
    "contrast": _contrast,
    "stripes": _stripes,
    "pixelate": _pixelate,
    "rotation": _rotation,
    "none": lambda images, *_: images,
}
