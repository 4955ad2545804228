"""Training clips: generated scenes. `recordings.py` gives a user's own in the same form."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from backend.methods.swansphere.clock import (
    CLIP_PATCHES,
    PATCH,
    PATCH_SECONDS,
    PICTURE_WIDTH,
    picture_times,
)
from backend.methods.swansphere.world.phrasing import prompted_scene
from backend.methods.swansphere.world.pictures import film
from backend.methods.swansphere.world.scenes import random_scene, sound_of


@dataclass(frozen=True)
class Clip:
    """CLIP_PATCHES patches of sound, with a picture for each."""

    ambix: NDArray[np.float32]  # (4, samples) at RATE
    pictures: NDArray[np.uint8]  # (patches, PICTURE_WIDTH / 2, PICTURE_WIDTH, 3)
    caption: str = ""
    first_patch: int = 0  # where it was cut from the scene that the caption describes
    shows_sources: bool = True  # if not, the video is never the only condition


class Corpus(Protocol):
    fingerprint: str  # changes with the data

    def __len__(self) -> int: ...

    def clip(self, index: int) -> Clip: ...


class GeneratedScenes:
    """Two thirds have a prompt. The others go anywhere and take rests, and have only their video."""

    def __init__(self, count: int, seed: int) -> None:
        self._count, self._seed = count, seed
        self.fingerprint = f"generated {count} {seed}"

    def __len__(self) -> int:
        return self._count

    def clip(self, index: int) -> Clip:
        rng = np.random.default_rng([0, self._seed, index])  # the check's scenes start with 1 or 2
        caption, first, visible = "", 0, True
        if index % 3 == 0:
            scene = random_scene(rng)
        else:
            scene, caption = prompted_scene(rng, "train")
            first = int(rng.integers(2, CLIP_PATCHES)) if rng.random() < 0.2 else 0
            visible = rng.random() > 0.1
            sources = tuple(replace(source, visible=visible) for source in scene.sources)
            scene = replace(scene, sources=sources, seconds=(first + CLIP_PATCHES) * PATCH_SECONDS)
        pictures = film(scene, picture_times(first + CLIP_PATCHES)[first:], PICTURE_WIDTH)
        return Clip(sound_of(scene)[:, first * PATCH :], pictures, caption, first, visible)
