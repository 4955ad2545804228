"""A scene: one or two sounds, each on a path around the listener."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from backend.methods.swansphere.clock import (
    CLIP_PATCHES,
    CLIP_SECONDS,
    FRAME,
    HOP,
    PATCH,
    PATCH_SECONDS,
    RATE,
)
from backend.methods.swansphere.spatial.ambisonics import angle_between, angles, unit_vector
from backend.methods.swansphere.world.sounds import SOUNDS, Samples, perform

Place = tuple[float, float]  # azimuth and elevation, in degrees
FRONT, LEFT, BEHIND, RIGHT = (0.0, 0.0), (90.0, 0.0), (180.0, 0.0), (-90.0, 0.0)
RAISED = 40.0  # the elevation of "above" together with a side
HELD_OUT_PAIRS = ({"bell", "water"}, {"bird", "guitar"})  # never heard together in training


@dataclass(frozen=True)
class Source:
    """It passes its waypoints along great circles, at even times over CLIP_SECONDS, and then stays."""

    sound: str
    path: tuple[Place, ...]
    rests: tuple[tuple[float, float], ...] = ()  # silent from, to, in seconds
    visible: bool = True

    def directions(self, times: ArrayLike) -> NDArray[np.float64]:
        """Unit vectors (T, 3) at times (T,)."""
        points = unit_vector(*np.array(self.path + self.path[-1:]).T).astype(np.float64)
        along = np.clip(np.asarray(times) / CLIP_SECONDS, 0, 1) * (len(self.path) - 1)
        leg = along.astype(int)
        start, end, share = points[leg], points[leg + 1], (along - leg)[:, None]
        arc = np.maximum(np.radians(angle_between(start, end)), 1e-6)[:, None]
        return (np.sin((1 - share) * arc) * start + np.sin(share * arc) * end) / np.sin(arc)


@dataclass(frozen=True)
class Scene:
    sources: tuple[Source, ...]
    seconds: float = CLIP_SECONDS
    seed: int = 0  # of the tunes and the scenery

    @cached_property
    def stems(self) -> list[Samples]:
        """Each source's mono sound. After a rest, its tune starts anew."""
        stems = []
        for number, source in enumerate(self.sources):
            rng = np.random.default_rng([self.seed, number])
            stem = np.zeros(round(self.seconds * RATE), np.float32)
            edges = [0.0, *(edge for rest in source.rests for edge in rest), self.seconds]
            for start, end in zip(edges[::2], edges[1::2], strict=True):
                piece = stem[round(start * RATE) : round(end * RATE)]
                piece[:] = perform(source.sound, len(piece) / RATE, rng)
                if end < self.seconds and len(piece):
                    piece[-FRAME // 2 :] *= np.linspace(1, 0, FRAME // 2)
            stems.append(stem)
        return stems

    @cached_property
    def levels(self) -> NDArray[np.floating]:
        """Each source's root mean square in each patch: (sources, patches)."""
        stems = np.pad(self.stems, ((0, 0), (0, -len(self.stems[0]) % PATCH)))
        return np.sqrt(np.square(stems).reshape(len(stems), -1, PATCH).mean(-1))


def sound_of(scene: Scene) -> NDArray[np.float32]:
    """The scene as AmbiX, of shape (4, samples)."""
    length = len(scene.stems[0])
    ambix = np.zeros((4, length), np.float32)
    knots = np.arange(0, length + HOP, HOP)
    for source, stem in zip(scene.sources, scene.stems, strict=True):
        x, y, z = source.directions(knots / RATE).T
        gains = np.array([np.ones_like(x), y, z, x], np.float32)[..., None]
        ramp = np.arange(HOP, dtype=np.float32) / HOP
        ambix += (gains[:, :-1] + np.diff(gains, axis=1) * ramp).reshape(4, -1)[:, :length] * stem
    return ambix


def move(start: Place, end: Place) -> tuple[Place, ...]:
    """The shortest path. Between opposite places it passes the front, or else the left."""
    if angle_between(unit_vector(*start), unit_vector(*end)) < 179:
        return (start, end)
    first = unit_vector(*start)
    side = unit_vector(*(LEFT if abs(first[0]) > 0.99 else FRONT))
    return (start, _place(side - (side @ first) * first), end)


def circle(start: Place) -> tuple[Place, ...]:
    """One turn, leftwards."""
    return tuple((start[0] + 45 * step, start[1]) for step in range(9))


def random_sounds(rng: np.random.Generator, held_out_pairs: bool, two_share: float = 0.5) -> list[str]:
    while True:
        sounds = [SOUNDS[index] for index in rng.permutation(len(SOUNDS))[: 1 + (rng.random() < two_share)]]
        if held_out_pairs or set(sounds) not in HELD_OUT_PAIRS:
            return sounds


def random_scene(rng: np.random.Generator, held_out_pairs: bool = False) -> Scene:
    """Any directions, and rests: what a video can show and a short prompt cannot say."""
    sounds = random_sounds(rng, held_out_pairs)
    while True:
        sources = tuple(Source(sound, _random_path(rng), _random_rests(rng)) for sound in sounds)
        if keep_apart(sources):
            return Scene(sources, seed=int(rng.integers(2**31)))


def keep_apart(sources: tuple[Source, ...]) -> bool:
    """Whether no source ever hides another."""
    times = np.linspace(0, CLIP_SECONDS, 17)
    paths = [source.directions(times) for source in sources]
    return len(paths) < 2 or bool(angle_between(*paths).min() > 35)


def _random_path(rng: np.random.Generator) -> tuple[Place, ...]:
    def anywhere() -> Place:
        height = rng.uniform(-1, 1) * (1 if rng.random() < 0.5 else 0.5)
        return float(rng.uniform(-180, 180)), float(np.degrees(np.arcsin(height)))

    return (anywhere(),) if rng.random() < 0.3 else move(anywhere(), anywhere())


def _random_rests(rng: np.random.Generator) -> tuple[tuple[float, float], ...]:
    if rng.random() < 0.35:
        return ()
    length = int(rng.integers(2, 8))
    start = int(rng.integers(0, CLIP_PATCHES - length + 1))
    return ((start * PATCH_SECONDS, (start + length) * PATCH_SECONDS),)


def _place(vector: NDArray[np.floating]) -> Place:
    azimuth, elevation = angles(vector)
    return round(float(azimuth), 9), round(float(elevation), 9)


SHOWCASE = {
    "bird": Scene((Source("bird", ((110.0, 15.0), (0.0, 45.0), (-110.0, 15.0))),), seed=1),
    "duet": Scene(
        (Source("flute", ((55.0, 5.0),), ((2.0, 3.0),)), Source("drum", ((-50.0, -10.0),), ((0.0, 1.0),))),
        seed=2,
    ),
    "bell": Scene((Source("bell", circle(FRONT)[:7]),), seed=3),
    "stream": Scene(
        (Source("water", ((140.0, -30.0),)), Source("guitar", move((30.0, 0.0), (-120.0, 0.0)))), seed=4
    ),
}
