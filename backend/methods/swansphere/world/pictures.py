"""Draws a scene as an equirectangular video. Each source is a badge that lights up while it sounds."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from backend.methods.swansphere.clock import PATCH_SECONDS
from backend.methods.swansphere.spatial.ambisonics import unit_vector
from backend.methods.swansphere.world.scenes import Scene

Pixels = NDArray[np.uint8]
COLORS = {
    "bell": (255, 196, 0), "bird": (225, 60, 200), "drum": (235, 45, 35),
    "flute": (0, 215, 150), "guitar": (255, 120, 0), "water": (20, 90, 255),
}  # fmt: skip
_RADIUS = np.sin(np.radians(19))
_LOUD = 0.06  # the level at which a badge is fully lit


def draw(scene: Scene, time: float, width: int) -> Pixels:
    """One picture, of shape (width / 2, width, 3)."""
    return film(scene, [time], width)[0]


def film(
    scene: Scene, times: Sequence[float], width: int, levels: NDArray[np.floating] | None = None
) -> Pixels:
    """Pictures (times, width / 2, width, 3). `levels` lights the badges, in place of `scene.levels`."""
    levels = scene.levels if levels is None else levels
    scale = 2 if width < 256 else 1  # small ones are drawn larger, and averaged
    rays = _rays(scale * width)
    frames = np.repeat(_scenery(scene.seed, scale * width)[None], len(times), axis=0)
    patches = np.minimum((np.array(times) / PATCH_SECONDS).astype(int), levels.shape[1] - 1)
    for source, level in zip(scene.sources, levels, strict=True):
        if not source.visible:
            continue
        badge = _badge(source.sound, scale * width // 6)
        ahead = source.directions(times).astype(np.float32)
        rightwards = np.cross(ahead, (1e-4, 0, 1))
        rightwards /= np.linalg.norm(rightwards, axis=1, keepdims=True)
        axes = np.stack([np.cross(ahead, rightwards), rightwards], axis=1)  # down, right
        frame, pixel = np.nonzero(ahead @ rays.T > np.sqrt(1 - _RADIUS**2))
        spot = np.einsum("nij,nj->ni", axes[frame], rays[pixel]) / _RADIUS
        row, column = ((spot + 1) / 2 * len(badge)).astype(int).clip(0, len(badge) - 1).T
        light = 0.3 + 0.7 * np.sqrt(np.minimum(level[patches] / _LOUD, 1))
        frames[frame, pixel] = badge[row, column] * light[frame, None]
    tall = Image.fromarray(frames.reshape(-1, scale * width, 3)).reduce(scale)
    return np.array(tall).reshape(len(times), width // 2, width, 3)


@cache
def _rays(width: int) -> NDArray[np.float32]:
    """Each pixel's direction: (pixels, 3)."""
    azimuth = 180 - 360 * (np.arange(width) + 0.5) / width
    elevation = 90 - 360 * (np.arange(width // 2) + 0.5) / width
    return unit_vector(*np.meshgrid(azimuth, elevation)).reshape(-1, 3).astype(np.float32)


@lru_cache(maxsize=4)
def _scenery(seed: int, width: int) -> Pixels:
    """Sky, clouds, hills and ground: (pixels, 3)."""
    rng, rays = np.random.default_rng([seed, 7]), _rays(width)
    height, azimuth = rays[:, 2:], np.arctan2(rays[:, 1:2], rays[:, :1])

    def tint(*color: int) -> NDArray[np.float32]:
        return (color + rng.normal(0, 12, 3)).astype(np.float32)

    def hills(lift: float) -> NDArray[np.bool_]:
        waves = np.sin(azimuth * np.array([2, 3, 5, 9], np.float32) + rng.uniform(0, 7, 4).astype(np.float32))
        return height < lift + waves @ np.array([[0.035], [0.03], [0.02], [0.008]], np.float32)

    horizon, zenith = tint(205, 218, 228), tint(110, 150, 200)
    picture = horizon + (zenith - horizon) * np.sqrt(np.abs(height))
    centres = unit_vector(rng.uniform(-180, 180, 5), rng.uniform(15, 50, 5)).astype(np.float32)
    clouds = np.exp(45 * (rays @ centres.T - 1) - 60 * (height - centres[:, 2]) ** 2).sum(1, keepdims=True)
    picture += (245 - picture) * np.minimum(clouds, 0.85)
    picture = np.where(hills(0.1), tint(135, 155, 165), picture)
    picture = np.where(hills(-0.02), tint(112, 140, 100) * (1 + 0.35 * height), picture)
    return (picture * rng.uniform(0.7, 1.05)).clip(0, 255).astype(np.uint8)


@cache
def _badge(sound: str, side: int) -> Pixels:
    """A white sign on the sound's colour. It is drawn on a grid of 100 by 100."""
    color = COLORS[sound]
    image = Image.new("RGB", (400, 400), color)
    pen = ImageDraw.Draw(image)

    def shape(kind: str, *points: float, fill: str | tuple[int, int, int] = "white", **style: int) -> None:
        getattr(pen, kind)([4 * point for point in points], fill=fill, **style)

    if sound == "bell":
        shape("ellipse", 34, 24, 66, 56)
        shape("polygon", 34, 40, 66, 40, 68, 58, 76, 68, 24, 68, 32, 58)
        shape("ellipse", 44, 68, 56, 79)
    elif sound == "bird":
        shape("ellipse", 30, 42, 68, 68)
        shape("ellipse", 54, 30, 73, 49)
        shape("polygon", 71, 35, 83, 40, 71, 44)
        shape("polygon", 16, 40, 42, 48, 34, 62)
        shape("ellipse", 63, 36, 67, 40, fill=color)
    elif sound == "drum":
        shape("rectangle", 27, 45, 73, 66)
        shape("ellipse", 27, 57, 73, 75)
        shape("ellipse", 27, 36, 73, 54)
        shape("ellipse", 31, 39, 69, 51, fill=color)
        shape("line", 50, 45, 68, 22, width=14)
    elif sound == "flute":
        shape("line", 24, 72, 76, 28, width=48)
        for step in range(4):
            shape("ellipse", 34 + 8.5 * step, 58 - 7.2 * step, 39 + 8.5 * step, 63 - 7.2 * step, fill=color)
    elif sound == "guitar":
        shape("ellipse", 24, 47, 55, 78)
        shape("ellipse", 39, 39, 62, 62)
        shape("line", 48, 53, 76, 24, width=26)
        shape("ellipse", 41, 52, 50, 61, fill=color)
    else:
        shape("ellipse", 33, 43, 67, 77)
        shape("polygon", 50, 20, 65, 52, 35, 52)
    return np.array(image.resize((side, side), Image.Resampling.BOX))
