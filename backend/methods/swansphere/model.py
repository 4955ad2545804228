"""SwanSphere as a whole: from a prompt, a panoramic video or both, to a stream of AmbiX."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from backend.errors import InputError
from backend.installation import PROGRAM
from backend.methods.swansphere import weights
from backend.methods.swansphere.clock import PATCH, PATCH_FRAMES, PICTURE_WIDTH, RATE
from backend.methods.swansphere.codec import Codec
from backend.methods.swansphere.conditions import Conditions
from backend.methods.swansphere.flow import Sampling
from backend.methods.swansphere.generator import Rollout, Size, StreamingGenerator
from backend.methods.swansphere.rewards import Rewards
from backend.methods.swansphere.spectra import Synthesiser
from backend.methods.swansphere.svac import VIDEO_WIDTH, Svac
from backend.methods.swansphere.text import TextEncoder
from backend.methods.swansphere.whole_clip import WholeClipGenerator
from backend.models.hardware import best_device

Picture = NDArray[np.uint8]  # equirectangular, of shape (height, 2·height, 3)
_KNEE, _CEILING = 0.4, 0.6  # of the limiter


@dataclass(frozen=True)
class Piece:
    """A quarter of a second of the stream."""

    ambix: NDArray[np.float32]  # (4, samples) at 16 kHz
    latents: Tensor  # (frames, LATENT)
    seconds: dict[str, float]  # spent on it in "conditions", "planner", "dit" and "codec"


@dataclass(frozen=True)
class SwanSphere:
    codec: Codec
    svac: Svac
    text: TextEncoder
    generator: StreamingGenerator | WholeClipGenerator
    real_frames: Tensor
    knows_generated_scenes: bool  # false for weights trained on a user's recordings

    @classmethod
    def load(cls, path: Path | str | None = None) -> Self:
        """The shipped weights, or a file made by `livepaper train swansphere`."""
        with weights.opened(Path(path or weights.SHIPPED)) as (parts, header):
            return cls(
                _filled(Codec(), parts["codec"]),
                _filled(Svac(), parts["svac"]),
                _filled(TextEncoder(), parts["text"]),
                _filled(StreamingGenerator(Size(**header["size"])), parts["generator"]),
                parts["rewards"]["real_frames"].to(best_device()),
                header["data"] == "generated",
            )

    def baselines(self, path: Path | str | None = None) -> dict[str, Self]:
        """The ablations that were trained with the model at `path`."""
        beside = weights.baselines_of(Path(path or weights.SHIPPED))
        if not beside.is_file():
            raise InputError(
                f"{beside.name} is missing. Let `{PROGRAM} train swansphere` finish, and keep both its files "
                "in one folder."
            )
        with weights.opened(beside) as (parts, header):
            size = Size(**header["size"])

            def changed(arm: str) -> Any:
                state, change = self.generator.state_dict(), parts[f"{arm} change"]
                return _filled(
                    StreamingGenerator(size), {key: state[key].cpu() + change[key] for key in state}
                )

            semantic = _filled(StreamingGenerator(size), parts["semantic_generator"])
            return {
                "whole_clip": replace(self, generator=_filled(WholeClipGenerator(size), parts["whole_clip"])),
                "no_dpo": replace(self, generator=changed("no_dpo")),
                "more_training": replace(self, generator=changed("more_training")),
                "semantic_svac": replace(
                    self, generator=semantic, svac=_filled(Svac(), parts["semantic_svac"])
                ),
            }

    @property
    def rewards(self) -> Rewards:
        return Rewards(self.codec, self.svac, self.real_frames)

    def generate(self, prompt: str = "", pictures: Iterable[Picture] | None = None, **options: Any) -> Any:
        """The whole of `stream`, as AmbiX of shape (4, samples)."""
        return np.concatenate([piece.ambix for piece in self.stream(prompt, pictures, **options)], axis=1)

    def stream(
        self,
        prompt: str = "",
        pictures: Iterable[Picture] | None = None,
        *,
        seconds: float = 4.0,
        seed: int = 0,
        sampling: Sampling = Sampling(),  # noqa: B008  (frozen)
    ) -> Iterator[Piece]:
        """Yield each piece as soon as it is made.

        `pictures` has four to the second, and the last one stays. Each is read only when its piece is due.
        """
        if not prompt.strip() and pictures is None:
            raise InputError("There is neither a prompt nor a video. Give one of them, or both.")
        if not 0 < seconds < math.inf:
            raise InputError(f"The clip's length is {seconds} s. Give a length above 0.")
        samples, clock = max(1, round(seconds * RATE)), _Stopwatch()
        features = islice(self._watch(pictures), math.ceil(samples / PATCH))
        synthesiser, rng = Synthesiser(1), torch.Generator().manual_seed(seed)
        for number, latents in enumerate(self._patches(prompt, features, sampling, rng, clock)):
            ambix = _limited(self.codec.sound(latents, synthesiser))[0, :, : samples - number * PATCH]
            clock.lap("codec")
            yield Piece(ambix.numpy(), latents[0], clock.take())
            clock.lap(None)

    def conditions(self, prompts: Sequence[str], pictures: Tensor | None, patches: int) -> Conditions:
        """For whole clips. `pictures` is uint8 (B, patches, height, PICTURE_WIDTH, 3)."""
        text, words = self.text(prompts)
        video = text.new_zeros(len(prompts), patches, VIDEO_WIDTH)
        if pictures is not None:
            video = self.svac.video(pictures.to(text.device))
        return Conditions(video, text, words, torch.arange(patches, device=text.device).expand(len(text), -1))

    def sound(self, latents: Tensor) -> NDArray[np.float32]:
        """Latents (B, frames, LATENT) to AmbiX (B, 4, samples), patch by patch as in a stream."""
        synthesiser = Synthesiser(len(latents))
        pieces = [self.codec.sound(patch, synthesiser) for patch in latents.split(PATCH_FRAMES, 1)]
        return _limited(torch.cat(pieces, -1)).numpy()

    def _patches(
        self,
        prompt: str,
        features: Iterator[Tensor],
        sampling: Sampling,
        rng: torch.Generator,
        clock: "_Stopwatch",
    ) -> Iterator[Tensor]:
        if isinstance(self.generator, WholeClipGenerator):
            video = torch.stack(list(features), 1)
            conditions = replace(self.conditions([prompt], None, video.shape[1]), video=video)
            clock.lap("conditions")
            latents = self.generator.sample(conditions, sampling, rng)
            clock.lap("dit")
            yield from latents.split(PATCH_FRAMES, 1)
            return
        text, words = self.text([prompt])
        rollout = Rollout(self.generator, text, words, sampling, rng)
        for feature in features:
            clock.lap("conditions")
            plan = rollout.plan(feature)
            clock.lap("planner")
            patch = rollout.fill(plan)
            clock.lap("dit")
            yield patch

    def _watch(self, pictures: Iterable[Picture] | None) -> Iterator[Tensor]:
        """Endless video features (1, VIDEO_WIDTH). They are zero without a video."""
        device = self.real_frames.device
        while pictures is None:
            yield torch.zeros(1, VIDEO_WIDTH, device=device)
        remaining, seen = iter(pictures), list[Tensor]()
        while True:
            picture = next(remaining, None)
            if picture is None and not seen:
                raise InputError("The video has no frames. Give at least one picture.")
            seen = [*seen[-1:], seen[-1] if picture is None else shrunk(picture)]
            yield self.svac.video(torch.stack(seen)[None].to(device))[:, -1]


def shrunk(picture: Picture) -> Tensor:
    """The picture as the video encoder sees it."""
    picture = np.asarray(picture)
    if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8:
        raise InputError(f"A picture is {picture.dtype} {picture.shape}. Give uint8 (height, width, 3).")
    if abs(picture.shape[1] - 2 * picture.shape[0]) > 0.05 * picture.shape[1]:
        raise InputError(f"A picture has the shape {picture.shape}. Give panoramas twice as wide as high.")
    small = Image.fromarray(picture).resize((PICTURE_WIDTH, PICTURE_WIDTH // 2), Image.Resampling.BOX)
    return torch.from_numpy(np.array(small))


class _Stopwatch:
    def __init__(self) -> None:
        self._last, self._laps = time.perf_counter(), dict[str, float]()

    def lap(self, name: str | None) -> None:
        now = time.perf_counter()
        if name:
            self._laps[name] = now - self._last
        self._last = now

    def take(self) -> dict[str, float]:
        laps, self._laps = self._laps, {}
        return laps


def _limited(ambix: Tensor) -> Tensor:
    """Bends peaks above the knee towards the ceiling. One gain for all channels keeps the direction."""
    peak, room = ambix.abs().amax(-2, keepdim=True).clamp(min=_KNEE), _CEILING - _KNEE
    return ambix * (_KNEE + room * torch.tanh((peak - _KNEE) / room)) / peak


def _filled(module: nn.Module, state: weights.State) -> Any:
    module.load_state_dict(state)
    return module.to(best_device()).eval().requires_grad_(False)
