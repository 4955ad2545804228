"""Families of generated shapes. Training, validation and test share none.

Every member is a new draw. None maps onto itself under a turn, so that each pair has one right pose.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np
import trimesh
from numpy.random import Generator
from numpy.typing import ArrayLike

from backend.errors import InputError

Parts = list[np.ndarray]  # each holds triangles, shape (T, 3 corners, 3)


@cache
def _solid(kind: str) -> np.ndarray:
    """A primitive of extent 1 about the origin."""
    makers: dict[str, Callable[[], trimesh.Trimesh]] = {
        "box": trimesh.creation.box,
        "tube": lambda: trimesh.creation.cylinder(radius=0.5, height=1, sections=12),
        "cone": lambda: trimesh.creation.cone(radius=0.5, height=1, sections=12),
        "ball": lambda: trimesh.creation.icosphere(subdivisions=2, radius=0.5),
    }
    mesh = makers[kind]()
    return np.asarray(mesh.triangles - mesh.bounds.mean(axis=0))


def _part(kind: str, size: ArrayLike, at: ArrayLike = (0, 0, 0)) -> np.ndarray:
    return np.asarray(_solid(kind) * size + at)


def _limb(
    kind: str, start: ArrayLike, end: ArrayLike, width: float, depth: float | None = None
) -> np.ndarray:
    """A primitive that reaches from `start` to `end`. A level one has its `depth` upright."""
    axis = np.subtract(end, start)
    side = np.array([-axis[1], axis[0] + 1e-9, 0])
    up = np.cross(axis, side)
    frame = np.stack([width * side / np.linalg.norm(side), (depth or width) * up / np.linalg.norm(up), axis])
    return np.asarray(_solid(kind) @ frame + np.add(start, end) / 2)


def _bent(path: ArrayLike, width: float) -> Parts:
    return [_limb("tube", start, end, width) for start, end in pairwise(np.asarray(path))]


def _any(rng: Generator) -> str:
    return ("box", "tube", "cone", "ball")[rng.integers(4)]


def _heap(rng: Generator) -> Parts:
    places = rng.uniform(-0.6, 0.6, (rng.integers(3, 8), 3))
    return [_limb(_any(rng), at, at + rng.normal(0, 0.5, 3), *rng.uniform(0.05, 0.9, 2)) for at in places]


def _chain(rng: Generator) -> Parts:
    joints = rng.normal(0, 0.5, (rng.integers(4, 8), 3)).cumsum(axis=0)
    return [_limb(_any(rng), a, b, *rng.uniform(0.05, 0.6, 2)) for a, b in pairwise(joints)]


def _sprout(rng: Generator) -> Parts:
    size = rng.uniform(0.3, 1.3, 3)
    roots = rng.uniform(-0.4, 0.4, (rng.integers(2, 7), 3)) * size
    limbs = [
        _limb(_any(rng), at, 2 * at + rng.normal(0, 0.5, 3), *rng.uniform(0.04, 0.45, 2)) for at in roots
    ]
    return [_part(_any(rng), size), *limbs]


def _bracket(rng: Generator) -> Parts:
    sizes = rng.uniform(0.15, 1.3, (rng.integers(3, 7), 3))
    sizes[np.arange(len(sizes)), rng.integers(3, size=len(sizes))] *= 0.15
    return [
        _part("box", size, rng.choice([-0.5, 0, 0.5], 3) * size + rng.normal(0, 0.2, 3)) for size in sizes
    ]


def _chair(rng: Generator) -> Parts:
    x, y, leg, back, thick, lean = rng.uniform([0.35, 0.35, 0.3, 0.5, 0.05, 0], [0.9, 0.6, 1, 1.2, 0.2, 0.4])
    legs = [_part("tube", (thick, thick, leg), (i * x, j * y, -leg / 2)) for i in (-1, 1) for j in (-1, 1)]
    arms = [_part("box", (thick, 2 * y, 0.3), (i * x, 0, 0.2)) for i in (-1, 1)[: rng.integers(3)]]
    rest = _limb("box", (0, y, 0), (0, y + lean + 0.01, back), 2 * x, thick)
    return [*legs, *arms, rest, _part("box", (2 * x, 2 * y, thick))]


def _lamp(rng: Generator) -> Parts:
    foot, shade, stem = rng.uniform([0.4, 0.35, 0.05], [0.9, 0.9, 0.15])
    path = np.cumsum([(0, 0, 0), *rng.normal([(-0.3, 0, 0.7), (0.7, 0, 0.3)], 0.2)], axis=0)
    mouth = path[-1] + rng.normal((0.3, 0, -0.4), 0.15)
    return [_part(_any(rng), (foot, foot, 0.15)), *_bent(path, stem), _limb("cone", mouth, path[-1], shade)]


def _lump(rng: Generator) -> Parts:
    """A smooth bumpy body, or only the side of it that a scanner would see."""
    ball = 2 * _solid("ball")
    waves = np.sin(ball @ rng.normal(0, 2.2, (3, 8)) + rng.uniform(0, 7, 8))
    lump = ball * np.exp(0.14 * waves.sum(axis=2, keepdims=True)) * rng.uniform(0.6, 1.2, 3)
    return [lump[ball[:, 0, 2] > rng.choice([-2, -0.2])]]


def _desk(rng: Generator) -> Parts:
    x, y, height, drawers, screen = rng.uniform([0.6, 0.3, 0.6, 0.3, 0.3], [1, 0.5, 0.9, 0.6, 0.7])
    return [
        _part("box", (2 * x, 2 * y, 0.06)),
        _part("box", (drawers, 2 * y, height), (x - drawers / 2, 0, -height / 2)),
        *(_part("tube", (0.08, 0.08, height), (-x, j * y, -height / 2)) for j in (-1, 1)),
        _part("box", (screen, 0.05, 0.7 * screen), (rng.uniform(-0.6, 0.2), y / 2, 0.4 * screen)),
    ]


def _robot(rng: Generator) -> Parts:
    parts = [_part("box", rng.uniform([0.4, 0.2, 0.7], [0.7, 0.4, 0.9])), _part("ball", 0.4, (0, 0, 0.6))]
    for side in (-1, 1):
        for root, heading, width in (
            ((0.3, 0, 0.35), (0.3, 0.1, 0), 0.14),
            ((0.15, 0, -0.4), (0, 0, -0.5), 0.2),
        ):
            parts += _bent(np.cumsum([root, *rng.normal(heading, 0.2, (2, 3))], axis=0) * (side, 1, 1), width)
    return parts


def _boat(rng: Generator) -> Parts:
    beam, mast, cabin, boom = rng.uniform([0.4, 0.9, 0.25, -0.4], [0.8, 1.6, 0.5, 0.4])
    return [
        _part("ball", (2, beam, 0.4)),
        _part("box", (cabin, 0.6 * beam, 0.3), (-0.55, 0, 0.3)),
        _part("tube", (0.06, 0.06, mast), (0.4, 0, mast / 2)),
        np.array([[(0.4, 0, 0.4), (0.4, 0, mast), (-0.6, boom, 0.5)]] * 2),
    ]


def _airplane(rng: Generator) -> Parts:
    body, span, chord, sweep, fin = rng.uniform([0.25, 0.8, 0.25, 0.1, 0.4], [0.45, 1.3, 0.5, 0.7, 0.7])
    parts = [_part("ball", (2.4, body, body)), _limb("box", (-0.9, 0, 0), (-1.2, 0, fin), 0.03, 0.35)]
    for side in (-1, 1):
        parts.append(_limb("box", (0.25, 0, 0), (0.25 - sweep, side * span, 0.15), chord, 0.03))
        parts.append(_limb("box", (-0.95, 0, 0), (-1.15, side * 0.45, 0.05), 0.2, 0.03))
        parts.append(_limb("tube", (0.4, side * 0.45, -0.12), (0, side * 0.45, -0.12), 0.18))
    return parts


def _animal(rng: Generator) -> Parts:
    length, girth, leg, neck = rng.uniform([1, 0.4, 0.5, 0.3], [1.6, 0.7, 0.9, 0.9])
    nape = np.array([length / 2 + 0.2, rng.normal(0, 0.2), neck])
    hips = [np.array([i * length / 3, j * girth / 3, 0]) for i in (-1, 1) for j in (-1, 1)]
    return [
        _part("ball", (length, girth, girth)),
        _limb("tube", (length / 3, 0, 0), nape, 0.22),
        _limb("ball", nape - (0.15, 0, 0), nape + rng.normal((0.45, 0, -0.1), 0.1), 0.32),
        _limb("cone", (-length / 2.2, 0, 0), rng.normal((-length / 2 - 0.4, 0, 0.1), 0.15), 0.14),
        *(_limb("tube", hip, hip + rng.normal((0, 0, -leg), (0.15, 0.04, 0.02)), 0.14) for hip in hips),
    ]


def _watering_can(rng: Generator) -> Parts:
    width, height, reach, loop = rng.uniform([0.5, 0.6, 0.9, 0.3], [0.8, 1.1, 1.4, 0.55])
    tip, arc = np.array([reach, 0, rng.uniform(0.2, 0.7)]), np.linspace(0.2, 4.4, 7)
    handle = np.stack([loop * np.cos(arc) - width / 2, 0 * arc, loop * np.sin(arc) + height / 4], axis=1)
    return [
        _part("tube", (width, 0.8 * width, height)),
        _limb("tube", (width / 3, 0, -height / 3), tip, 0.15),
        _limb("cone", 1.2 * tip, 0.9 * tip, 0.4),
        *_bent(handle, 0.11),
    ]


def _digger(rng: Generator) -> Parts:
    track, cab, swing = rng.uniform([0.9, 0.35, -1], [1.3, 0.55, 1])
    reach, rise = np.cumsum(rng.uniform([(0.5, 0.5), (0.4, -0.8)], [(0.9, 0.9), (0.7, -0.3)]), axis=0).T
    arm = np.stack([reach * np.cos(swing), reach * np.sin(swing), 0.4 + rise], axis=1)
    return [
        *(_part("box", (track, 0.2, 0.22), (0, side * 0.35, 0)) for side in (-1, 1)),
        _part("box", (0.8, 0.6, 0.25), (-0.1, 0, 0.27)),
        _part("box", (cab, 0.3, cab), (0, 0.15, 0.4 + cab / 2)),
        *_bent([(0.1, -0.1, 0.4), *arm], 0.16),
        _part("ball", (0.4, 0.4, 0.3), arm[-1]),
    ]


FAMILIES: dict[str, dict[str, Callable[[Generator], Parts]]] = {
    "training": {
        "heap": _heap, "chain": _chain, "sprout": _sprout, "bracket": _bracket,
        "chair": _chair, "lamp": _lamp, "lump": _lump,
    },
    "validation": {"desk": _desk, "robot": _robot, "boat": _boat},
    "test": {"airplane": _airplane, "animal": _animal, "watering_can": _watering_can, "digger": _digger},
}  # fmt: skip


def sample_family(family: str, count: int, rng: Generator) -> np.ndarray:
    """`count` points (count, 3), uniform on a new member's surface, centred and with a radius of 1."""
    makers = {name: maker for split in FAMILIES.values() for name, maker in split.items()}
    if family not in makers:
        raise InputError(f"There is no shape family called {family!r}. Choose one of: {', '.join(makers)}.")
    triangles = np.concatenate(makers[family](rng))
    areas = np.linalg.norm(np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1)), axis=1)
    chosen = triangles[rng.choice(len(areas), count, p=areas / areas.sum())]
    points = np.einsum("nc,ncx->nx", rng.dirichlet(np.ones(3), count), chosen)
    points -= points.mean(axis=0)
    return np.asarray(points / np.sqrt(points.var(axis=0).sum()))
