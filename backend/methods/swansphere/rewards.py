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
_BAND_EDGES = (6, 12, 24, 48, 80)  # bins of 32 Hz
_SILENT = 1e-5  # energy in one band and window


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
        """1 − angle / 90° between intensity vectors, or 0 for silence, weighted by the reference's amplitude.

        It is taken in each band and half second, since one vector for two sources would describe neither.
        Sound where the reference has none scores 0 too, weighted by its own amplitude.
        """
        energy, intensity = map(_per_tile, self.codec.intensities(torch.cat([reference[None], candidates])))
        cosine = functional.cosine_similarity(intensity[:1], intensity[1:], dim=2, eps=1e-12)
        near = (1 - cosine.clamp(0, 1).acos() / (torch.pi / 2)) * (energy[1:] > _SILENT)
        amplitude = energy.sqrt() * (energy > _SILENT)
        weight = torch.where(amplitude[0] > 0, amplitude[0], amplitude[1:])
        return (near * amplitude[0]).sum((1, 2)) / weight.sum((1, 2)).clamp(min=1e-9)

    def semantic(self, candidates: Tensor, reference: Tensor, video: Tensor) -> Tensor:
        """(1 + cosine) / 2 of the clip's mean SVAC embeddings.

        A candidate gets the reference's directions first, so that only what sounds is judged.
        """
        placed = join(split(candidates)[0], split(reference)[1].expand(len(candidates), -1, -1, -1))
        return (1 + functional.cosine_similarity(self.svac.audio(placed).mean(1), video.mean(0)[None])) / 2

    def quality(self, candidates: Tensor) -> Tensor:
        """exp(−d / 2), where d is a frame's mean distance from the nearest real frame."""
        return torch.exp(-torch.cdist(split(candidates)[0], self.real_frames[None]).amin(-1).mean(-1) / 2)


def _per_tile(values: Tensor) -> Tensor:
    """(N, frames, ..., BINS) to (N, windows, ..., bands): the mean over time of the sum over bins."""
    bands = torch.stack([band.sum(-1) for band in values.tensor_split(_BAND_EDGES, -1)], -1)
    return torch.stack([window.mean(1) for window in bands.split(_WINDOW, 1)], 1)
