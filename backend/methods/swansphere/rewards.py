"""The three rewards of online DPO. Each lies between 0 and 1, and none needs a class label."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from backend.methods.swansphere.clock import FRAME, RATE
from backend.methods.swansphere.codec import Codec, join, split
from backend.methods.swansphere.svac import Svac

WEIGHTS = {"spatial": 0.4, "semantic": 0.4, "quality": 0.2}
_WINDOW = RATE // 2 // FRAME  # latent frames in half a second
_SILENT = 1e-5  # mean energy of a window, summed over bins


@dataclass(frozen=True)
class Rewards:
    codec: Codec
    svac: Svac
    real_frames: Tensor  # (M, CONTENT): a sample of the training data's content

    @torch.no_grad()
    def __call__(self, candidates: Tensor, reference: Tensor, video: Tensor) -> dict[str, Tensor]:
        """Each reward and their "total", (N,), for latents (N, frames, LATENT) of one scene.

        `reference` (frames, LATENT) is that scene's true sound, and `video` (P, VIDEO_WIDTH) its features.
        """
        scores = {
            "spatial": self.spatial(candidates, reference),
            "semantic": self.semantic(candidates, reference, video),
            "quality": self.quality(candidates),
        }
        return scores | {"total": torch.stack([WEIGHTS[name] * scores[name] for name in WEIGHTS]).sum(0)}

    def spatial(self, candidates: Tensor, reference: Tensor) -> Tensor:
        """1 − angle / 90°, between intensity vectors, where the reference sounds. Silence there scores 0."""
        energy, intensity = self.codec.intensities(torch.cat([reference[None], candidates]))
        energy, intensity = (
            functional.avg_pool1d(part.mT, _WINDOW, ceil_mode=True).mT
            for part in (energy[..., None], intensity)
        )
        sounds = energy[..., 0] > _SILENT
        cosine = functional.cosine_similarity(intensity[:1], intensity[1:], dim=-1, eps=1e-12)
        near = (1 - cosine.clamp(0, 1).acos() / (torch.pi / 2)) * sounds[1:]
        return (near * sounds[0]).sum(-1) / sounds[0].sum().clamp(min=1)

    def semantic(self, candidates: Tensor, reference: Tensor, video: Tensor) -> Tensor:
        """(1 + cosine) / 2 of the clip's mean SVAC embeddings.

        A candidate gets the reference's directions first, so that only what sounds is judged.
        """
        placed = join(split(candidates)[0], split(reference)[1].expand(len(candidates), -1, -1, -1))
        return (1 + functional.cosine_similarity(self.svac.audio(placed).mean(1), video.mean(0)[None])) / 2

    def quality(self, candidates: Tensor) -> Tensor:
        """exp(−d / 2), where d is a frame's mean distance from the nearest real frame."""
        return torch.exp(-torch.cdist(split(candidates)[0], self.real_frames[None]).amin(-1).mean(-1) / 2)
