"""Held-out cases, and how a generator's sound is scored on them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from backend.methods.swansphere.clock import CLIP_PATCHES, PATCH, PICTURE_WIDTH, picture_times
from backend.methods.swansphere.flow import Sampling
from backend.methods.swansphere.model import SwanSphere
from backend.methods.swansphere.spatial.ambisonics import angle_between, intensity
from backend.methods.swansphere.training.corpus import Clip
from backend.methods.swansphere.world.judge import AUDIBLE, MISS, judge
from backend.methods.swansphere.world.phrasing import prompted_scene
from backend.methods.swansphere.world.pictures import film
from backend.methods.swansphere.world.scenes import Scene, random_scene, sound_of

Given = Literal["text", "video", "both"]
Scores = dict[str, list[float]]


@dataclass(frozen=True)
class Case:
    given: Given
    clip: Clip  # the true sound, the pictures and the prompt
    scene: Scene | None = None  # None for a user's recording


def held_out(split: Literal["validation", "test"], given: Given, index: int, seed: int = 0) -> Case:
    """Its scenery, tunes and sentence patterns occur in no other split, and any two sounds may meet.

    A video's paths are new too. A prompt names the same places as in training.
    """
    rng = np.random.default_rng([1 + (split == "test"), seed, ("text", "video", "both").index(given), index])
    scene, prompt = (random_scene(rng, True), "") if given == "video" else prompted_scene(rng, split)
    pictures = film(scene, picture_times(CLIP_PATCHES), PICTURE_WIDTH)
    return Case(given, Clip(sound_of(scene), pictures, prompt), scene)


def sample(model: SwanSphere, cases: Sequence[Case], sampling: Sampling, seed: int) -> torch.Tensor:
    """Latents (cases, frames, LATENT). The cases must all be given the same kind of input."""
    given = cases[0].given
    prompts = [case.clip.caption * (given != "video") for case in cases]
    conditions = model.conditions(prompts, None if given == "text" else _pictures(cases), CLIP_PATCHES)
    return model.generator.sample(conditions, sampling, torch.Generator().manual_seed(seed))


def true_latents(model: SwanSphere, cases: Sequence[Case]) -> torch.Tensor:
    ambix = torch.from_numpy(np.stack([case.clip.ambix for case in cases]))
    return model.codec.encode(ambix.to(model.real_frames.device))


def scores(sounds: Sequence[NDArray[np.float32]], cases: Sequence[Case]) -> Scores:
    """For each case: "direction_error", and where they can be known, "right_sounds" and "timing"."""
    columns: Scores = {}
    for ambix, case in zip(sounds, cases, strict=True):
        if case.scene is None:
            row = _against_recording(ambix, case.clip.ambix)
        else:
            found = judge(ambix, case.scene, timed=case.given != "text")
            row = {"direction_error": found.direction_error, "right_sounds": found.right_sounds}
            row |= {"timing": found.timing} if case.given == "video" else {}
        for name, value in row.items():
            columns.setdefault(name, []).append(float(value))
    return columns


def rewards(model: SwanSphere, latents: torch.Tensor, cases: Sequence[Case]) -> list[float]:
    """DPO's total reward for each case's latents."""
    video = model.svac.video(_pictures(cases).to(latents.device))
    triples = zip(latents, true_latents(model, cases), video, strict=True)
    return [model.rewards(own[None], truth, seen)["total"].item() for own, truth, seen in triples]


def first_audio_seconds(model: SwanSphere, prompt: str, seconds: float) -> float:
    """From the prompt to the first samples, with the model loaded."""
    started = time.perf_counter()
    next(model.stream(prompt, seconds=seconds))
    return time.perf_counter() - started


def patch_directions(ambix: NDArray[np.floating]) -> NDArray[np.floating]:
    """The intensity vector of each patch (patches, 3), or NaN where it is silent."""
    patches = [ambix[:, start : start + PATCH] for start in range(0, ambix.shape[1], PATCH)]
    return np.array([intensity(part) if part[0].std() > AUDIBLE else np.full(3, np.nan) for part in patches])


def _against_recording(ambix: NDArray[np.float32], truth: NDArray[np.float32]) -> dict[str, float]:
    own, true = patch_directions(ambix), patch_directions(truth)
    sounds, due = np.isfinite(own[:, 0]), np.isfinite(true[:, 0])
    error = np.where(sounds, angle_between(np.nan_to_num(own, nan=1), np.nan_to_num(true, nan=1)), MISS)
    return {
        "direction_error": float(np.median(error[due])) if due.any() else MISS * sounds.any(),
        "timing": float(np.mean(sounds == due)),
    }


def _pictures(cases: Sequence[Case]) -> torch.Tensor:
    return torch.from_numpy(np.stack([case.clip.pictures for case in cases]))
