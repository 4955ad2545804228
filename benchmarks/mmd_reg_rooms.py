"""Generated indoor scans: a furnished room, seen twice by a depth camera that has noise and a slight warp."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from backend.methods.mmd_reg.grid import voxel_summary
from backend.methods.mmd_reg.pairs import Pair

_VOXEL, _RANGE, _NEAR = 0.025, 3.5, 0.05  # metres
_PIXELS = np.stack(np.meshgrid([1.0], np.linspace(-0.55, 0.55, 160), np.linspace(-0.42, 0.42, 120)), -1)

Solid = tuple[np.ndarray, np.ndarray, float, bool]  # centre, half sizes, heading, and whether it is round


def room_pair(rng: np.random.Generator, overlap: float = 0.45) -> Pair:
    """Two scans in one frame, of which a share within 0.04 of `overlap` of each, on average, is common."""
    while True:
        size = rng.uniform([3, 3, 2.4], [5.5, 5, 3])
        solids = _furniture(size, rng)
        eye, heading = size * [*rng.uniform(0.4, 0.6, 2), 0] + [0, 0, 1.5], rng.uniform(0, 360)
        target = _scan(size, solids, eye, heading, rng)
        eye, side = eye + rng.uniform(-0.4, 0.4, 3) * [1, 1, 0.4], rng.choice([-1, 1])
        turn = 40.0
        for _ in range(4):
            source = _scan(size, solids, eye, heading + side * turn, rng)
            if min(len(source), len(target)) < 4_000:
                break
            shared = (_share_near(source, target) + _share_near(target, source)) / 2
            if abs(shared - overlap) < 0.04:
                return Pair(source, target, np.eye(4))
            turn += 80 * (shared - overlap)


def _furniture(size: np.ndarray, rng: np.random.Generator) -> list[Solid]:
    """Cupboards and tables around the walls, with things on top."""
    solids: list[Solid] = []
    for _ in range(12):
        half, place, axis = (
            rng.uniform([0.2, 0.2, 0.2], [0.6, 0.4, 0.6]),
            size * rng.random(3),
            rng.integers(2),
        )
        place[axis] = abs(rng.integers(2) * size[axis] - rng.uniform(0.2, 0.7))
        place[2], heading = half[2], rng.choice([0, 90, rng.uniform(0, 90)])
        if rng.random() < 0.6:
            solids.append((place, half, heading, False))
        else:
            solids.append((place * [1, 1, 2], half * [1, 1, 0] + [0, 0, 0.02], heading, False))
            for corner in ((1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)):
                leg = place + Rotation.from_euler("z", heading, degrees=True).apply(0.9 * half * corner)
                solids.append((leg, np.array([0.025, 0.025, half[2]]), heading, False))
        for _ in range(rng.integers(3)):
            thing = rng.uniform(0.05, 0.2, 3)
            on_top = place + np.append(rng.uniform(-0.2, 0.2, 2), half[2] + thing[2])
            solids.append((on_top, thing, rng.uniform(0, 90), rng.random() < 0.5))
    return solids


def _scan(
    size: np.ndarray, solids: list[Solid], eye: np.ndarray, heading: float, rng: np.random.Generator
) -> np.ndarray:
    """Three frames of a short sweep, fused into voxels."""
    frames, pitch = [], rng.uniform(15, 30)
    for sweep in (-8, 0, 8):
        camera = Rotation.from_euler("yz", [pitch + rng.normal(0, 3), heading + sweep], degrees=True)
        rays, origin = camera.apply(_PIXELS.reshape(-1, 3)), eye + rng.normal(0, 0.04, 3)
        depth = np.maximum(-origin / rays, (size - origin) / rays).min(axis=1)
        for solid in solids:
            depth = np.minimum(depth, _depth_of(solid, origin, rays))
        depth += rng.normal(size=len(depth)) * (0.002 + 0.0012 * depth**2)
        frames.append((origin + depth[:, None] * rays)[(depth > 0.4) & (depth < _RANGE)])
    points = np.vstack(frames)
    points += 0.008 * np.sin(points @ rng.normal(0, 1.2, (3, 3)) + rng.uniform(0, 7, 3))
    return voxel_summary(points, np.ones(len(points)), _VOXEL, rng.random(3))[0]


def _depth_of(solid: Solid, origin: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Where each ray enters the box or the ellipsoid, or infinity."""
    centre, half, heading, is_round = solid
    axes = Rotation.from_euler("z", heading, degrees=True).as_matrix() / half
    start, step = (origin - centre) @ axes, axes.T @ rays.T
    if is_round:
        a, b = np.square(step).sum(axis=0), start @ step
        discriminant = b**2 - a * (start @ start - 1)
        enters, hits = (-b - np.sqrt(discriminant.clip(0))) / a, discriminant > 0
    else:
        middle, spread = -start[:, None] / step, 1 / np.abs(step)
        enters = (middle - spread).max(axis=0)
        hits = enters < (middle + spread).min(axis=0)
    return np.where(hits & (enters > 0), enters, np.inf)


def _share_near(points: np.ndarray, cloud: np.ndarray) -> float:
    return float(np.mean(KDTree(cloud).query(points[::10], distance_upper_bound=_NEAR)[0] < _NEAR))
