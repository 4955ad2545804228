"""A continuous codec for first-order ambisonics. A latent frame says what sounds, and where.

What: a variational autoencoder of W's spectrogram. Where: the decoder also splits the frequency bins
among a few slots, and each slot keeps the mean intensity vector of its bins. Those vectors turn
exactly as the scene does, and two sources can keep two directions.
"""

import torch
from torch import Tensor, nn

from backend.methods.swansphere.clock import FRAME, HOP
from backend.methods.swansphere.spectra import BINS, Synthesiser, analyse

CONTENT, SLOTS = 20, 4
LATENT = CONTENT + 3 * SLOTS
_STEPS = FRAME // HOP  # spectra per latent frame
_KNEE = 0.004  # magnitudes are compressed above this, which is −48 dB
_QUIET = 2e-7  # a slot with less energy than this has no direction
_REACH = 2.0  # the length of a latent vector that stands for a unit direction


def compress(magnitude: Tensor) -> Tensor:
    return torch.log1p(magnitude / _KNEE)


def split(latents: Tensor) -> tuple[Tensor, Tensor]:
    """(..., LATENT) to the content (..., CONTENT) and the slots' vectors (..., SLOTS, 3)."""
    return latents[..., :CONTENT], latents[..., CONTENT:].unflatten(-1, (SLOTS, 3))


def join(content: Tensor, vectors: Tensor) -> Tensor:
    return torch.cat([content, vectors.flatten(-2)], -1)


def turned(latents: Tensor, yaw: Tensor) -> Tensor:
    """The latents (B, frames, LATENT) of the same scenes, turned left by `yaw` (B,), in radians."""
    content, vectors = split(latents)
    x, y, z = vectors.unbind(-1)
    cos, sin = yaw.cos()[:, None, None], yaw.sin()[:, None, None]
    return join(content, torch.stack([cos * x - sin * y, sin * x + cos * y, z], -1))


class Codec(nn.Module):
    def __init__(self, width: int = 256, bands: int = 128) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Linear(BINS, bands // 2), nn.GELU(), nn.Flatten(-2),
            nn.Linear(_STEPS * bands // 2, width), nn.GELU(), nn.Linear(width, width), nn.GELU(),
            nn.Linear(width, CONTENT), nn.BatchNorm1d(CONTENT, affine=False),
        )  # fmt: skip
        self.trunk = nn.Sequential(nn.Linear(CONTENT, width), nn.GELU(), nn.Linear(width, width), nn.GELU())
        self.spectrum = nn.Sequential(
            nn.Linear(width, _STEPS * bands), nn.GELU(), nn.Unflatten(-1, (_STEPS, bands)),
            nn.Linear(bands, BINS),
        )  # fmt: skip
        self.slots = nn.Sequential(nn.Linear(width, 96), nn.GELU(), nn.Linear(96, SLOTS * BINS))

    def encode(self, ambix: Tensor) -> Tensor:
        """AmbiX (B, 4, samples) at RATE to latents (B, samples / FRAME, LATENT)."""
        compressed, energy, intensity = frames_of(ambix)
        content = self.encoder(compressed.flatten(0, 1)).unflatten(0, energy.shape[:2])
        return join(content, _REACH * _pooled(self._shares(self.trunk(content)), energy, intensity))

    def decode(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """(B, frames, LATENT) to |W|, (B, spectra, BINS), and each bin's direction, (B, 3, spectra, BINS)."""
        magnitude, direction = self._decoded(latents)
        return magnitude.flatten(1, 2), direction.transpose(1, 2).repeat_interleave(_STEPS, 2)

    def intensities(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Each bin's energy (B, frames, BINS) and intensity (B, frames, 3, BINS). They need no phase."""
        magnitude, direction = self._decoded(latents)
        energy = magnitude.square().mean(-2)
        return energy, direction * energy[..., None, :]

    def sound(self, latents: Tensor, synthesiser: Synthesiser) -> Tensor:
        """The next samples of a stream, on the CPU: (B, 4, FRAME·frames)."""
        return synthesiser(*(part.cpu() for part in self.decode(latents)))

    def loss(self, compressed: Tensor, energy: Tensor, intensity: Tensor, noise: Tensor) -> Tensor:
        """The spectrogram's squared error, plus the directions', weighted by magnitude.

        The first three are N frames from `frames_of`. The content has unit variance and gets `noise`
        (N, CONTENT), as in a VAE of fixed rate. That also teaches the decoder to forgive the generator.
        """
        hidden = self.trunk(self.encoder(compressed) + noise)
        guess = self.spectrum(hidden).float()
        error = torch.where((compressed < 0.05) & (guess < 0), 0, guess - compressed)  # silence is silence
        shares = self._shares(hidden).float()
        with torch.autocast(energy.device.type, enabled=False):
            direction = _spread(shares, _pooled(shares, energy, intensity))
        wrong = (direction - intensity / (energy[:, None] + 1e-9)).square().sum(1)
        weight = energy.sqrt()
        return (error.square() * (1 + 0.5 * compressed)).mean() + 0.3 * (weight * wrong).sum() / weight.sum()

    def _decoded(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        content, vectors = split(latents)
        hidden = self.trunk(content)
        direction = _spread(self._shares(hidden), vectors / _REACH)
        direction = direction / direction.square().sum(-2, keepdim=True).sqrt().clamp(min=1)
        return _KNEE * torch.expm1(self.spectrum(hidden).clamp(0, 6)), direction

    def _shares(self, hidden: Tensor) -> Tensor:
        return self.slots(hidden).unflatten(-1, (SLOTS, BINS)).softmax(-2)


def frames_of(ambix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Per latent frame: spectra (B, F, 8, BINS), energy (B, F, BINS), intensity (B, F, 3, BINS)."""
    magnitude, intensity = (part.unflatten(-2, (-1, _STEPS)) for part in analyse(ambix))
    return compress(magnitude), magnitude.square().mean(-2), intensity.mean(-2).transpose(1, 2)


def _pooled(shares: Tensor, energy: Tensor, intensity: Tensor) -> Tensor:
    """d_k = Σ_f m_kf·I_f / Σ_f m_kf·E_f, of shape (..., SLOTS, 3).

    Every slot also gets a little of every bin, so that an idle one points where the sound is.
    """
    shares = shares + 0.003
    return (shares @ intensity.mT) / (shares @ energy[..., None] + _QUIET)


def _spread(shares: Tensor, vectors: Tensor) -> Tensor:
    """u_f = Σ_k m_kf·d_k, of shape (..., 3, BINS)."""
    return vectors.mT @ shares
