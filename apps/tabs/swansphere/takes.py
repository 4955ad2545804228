"""One generator's answer to a request, with the time at which each piece was ready."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from apps.tabs.swansphere.request import Request
from apps.tabs.swansphere.settings import GenerateSettings
from backend.methods.swansphere import Piece, Sampling, SwanSphere
from backend.methods.swansphere.clock import PATCH_SECONDS
from backend.methods.swansphere.study import patch_directions
from backend.methods.swansphere.world.judge import Judgement, judge


def sampling_of(settings: GenerateSettings) -> Sampling:
    return Sampling(settings.steps, settings.guidance, settings.history_guidance)


@dataclass
class Take:
    request: Request
    pieces: list[Piece] = field(default_factory=list)

    def record(
        self, model: SwanSphere, settings: GenerateSettings, frames: Iterator[np.ndarray]
    ) -> Iterator[Piece]:
        request, pictures = self.request, frames if self.request.video else None
        options: dict[str, Any] = {"seconds": request.seconds, "seed": settings.seed}
        for piece in model.stream(request.prompt, pictures, sampling=sampling_of(settings), **options):
            self.pieces.append(piece)
            yield piece

    @cached_property
    def ambix(self) -> np.ndarray:
        return np.concatenate([piece.ambix for piece in self.pieces], axis=1)

    @property
    def latents(self) -> torch.Tensor:
        return torch.cat([piece.latents for piece in self.pieces])

    @property
    def ready(self) -> np.ndarray:
        """Seconds of the generator's own work until each piece was ready."""
        return np.cumsum([sum(piece.seconds.values()) for piece in self.pieces])

    @cached_property
    def judgement(self) -> Judgement | None:
        scene = self.request.scene
        return judge(self.ambix, scene, timed=self.request.video is scene) if scene else None

    @property
    def directions(self) -> np.ndarray:
        """(sources, patches, 3), with NaN in silence. Without a scene, one track for the whole sound."""
        return self.judgement.directions if self.judgement else patch_directions(self.ambix)[None]

    def metrics(self) -> dict[str, Any]:
        ready, found = self.ready, self.judgement
        late = ready - ready[0] > PATCH_SECONDS * np.arange(len(ready))
        return {
            "direction_error": found and found.direction_error,
            "right_sounds": found and float(found.right_sounds),
            "first_audio_seconds": ready[0],
            "total_seconds": ready[-1],
            "times_real_time": self.request.seconds / ready[-1],
            "late_chunks": late.sum(),
        }
