"""From ambisonics to a magnitude and a direction per bin, and back, one chunk at a time.

Frame j covers samples HOP·j to HOP·j + WINDOW. So a sample depends on no frame that starts after it.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from backend.methods.swansphere.clock import HOP, WINDOW

BINS = WINDOW // 2 + 1
_OVERLAP = WINDOW // HOP
_TAIL = WINDOW - HOP
_TAPER = torch.hann_window(WINDOW)
_GAIN = 4 / WINDOW  # a sine of amplitude 1 peaks at 1
_XYZ = [3, 1, 2]  # AmbiX's channels in the order x, y, z


def stft(signal: Tensor) -> Tensor:
    """(..., samples) to complex (..., samples / HOP, BINS). The end is padded with zeros."""
    return _spectra(functional.pad(signal, (0, _TAIL)))


def analyse(ambix: Tensor) -> tuple[Tensor, Tensor]:
    """|W| of shape (..., frames, BINS), and the intensity Re(W*·(X, Y, Z)), (..., 3, frames, BINS)."""
    spectra = stft(ambix)
    omni, axes = spectra[..., :1, :, :], spectra[..., _XYZ, :, :]
    magnitude = (omni.real.square() + omni.imag.square()).sqrt()
    return magnitude[..., 0, :, :], omni.real * axes.real + omni.imag * axes.imag


class Synthesiser:
    """Finds W's phase, and gives all four channels that same phase, which is what keeps direction.

    The phase starts as that of steady tones at the peaks, and is refined by fast Griffin-Lim with the
    samples of earlier chunks held fixed.
    """

    def __init__(self, clips: int, iterations: int = 24) -> None:
        self._iterations = iterations
        self._tail = torch.zeros(clips, 4, _TAIL)
        self._phase = np.zeros((clips, BINS), np.float32)  # at the centre of the last frame

    @torch.inference_mode()
    def __call__(self, magnitude: Tensor, direction: Tensor) -> Tensor:
        """(B, frames, BINS) and (B, 3, frames, BINS) to the next HOP·frames samples: (B, 4, samples)."""
        length = HOP * magnitude.shape[1]
        past = functional.pad(self._tail, (0, length))
        coverage = _overlap_add(_TAPER.square().expand(magnitude.shape[1] + _OVERLAP - 1, -1))[_TAIL:]
        coverage = coverage.clamp(min=0.05)
        omni = previous = torch.polar(magnitude, self._steady_phase(magnitude.numpy()))
        for _ in range(self._iterations):
            consistent = _spectra((past[:, 0] + _signal(omni)) / coverage)
            omni, previous = magnitude * torch.sgn(consistent + 0.9 * (consistent - previous)), consistent
        self._phase = omni[:, -1].angle().numpy() + _CENTRING
        gains = torch.cat([torch.ones_like(direction[:, :1]), direction[:, [1, 2, 0]]], dim=1)
        signal = past + _signal(omni[:, None] * gains)
        self._tail = signal[..., length:]
        return signal[..., :length] / coverage[:length]

    def _steady_phase(self, magnitude: np.ndarray) -> Tensor:
        """Each bin takes the phase of the peak above it, which advances by 2π·frequency·HOP a frame."""
        level = np.log(magnitude + 1e-6)
        padded = np.pad(level, ((0, 0), (0, 0), (1, 1)), mode="reflect")
        lower, upper = padded[..., :-2], padded[..., 2:]
        bins = np.arange(BINS)
        offset = 0.5 * (lower - upper) / np.minimum(lower - 2 * level + upper, -1e-6)
        advance = 2 * np.pi / _OVERLAP * (bins + offset.clip(-0.5, 0.5))
        uphill = np.where(np.maximum(lower, upper) > level, np.where(upper > lower, 1, -1), 0)
        peak = (bins + uphill).clip(0, BINS - 1)
        for _ in range(4):
            peak = np.take_along_axis(peak, peak, -1)
        phases, phase, clips = np.empty_like(magnitude), self._phase, np.arange(len(level))[:, None]
        for frame in range(level.shape[1]):
            phase = phases[:, frame] = (phase + advance[:, frame])[clips, peak[:, frame]]
        return torch.from_numpy(phases - _CENTRING)


_CENTRING = (np.pi * (np.arange(BINS) % 2)).astype(np.float32)  # moves a phase to the frame's centre


def _spectra(signal: Tensor) -> Tensor:
    return torch.fft.rfft(signal.unfold(-1, WINDOW, HOP) * (_GAIN * _TAPER.to(signal.device)))


def _signal(spectra: Tensor) -> Tensor:
    return _overlap_add(torch.fft.irfft(spectra, WINDOW) * (_TAPER / _GAIN))


def _overlap_add(frames: Tensor) -> Tensor:
    """(..., frames, WINDOW) to (..., HOP·frames + WINDOW − HOP)."""
    count = frames.shape[-2]
    total = frames.new_zeros(*frames.shape[:-2], count + _OVERLAP - 1, HOP)
    for index, part in enumerate(frames.split(HOP, -1)):
        total[..., index : index + count, :] += part
    return total.flatten(-2)
