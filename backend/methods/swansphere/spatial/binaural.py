"""AmbiX to headphones: eight short filters, fitted to the built-in head or to a measured one."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d

from backend.data.sofa import Responses, read_sofa
from backend.methods.swansphere.spatial import head_model
from backend.methods.swansphere.spatial.ambisonics import even_directions, steering, turn_head

PHASE_BELOW_HERTZ = 625  # c/(2πa) for a head of radius a: first order follows the phase up to here
MEAN_GAIN = 0.5  # over all directions, which leaves room for the nearer ear
_FILTER_SECONDS = 0.008
_BLOCK = 1 << 14


@dataclass(frozen=True)
class Head:
    filters: np.ndarray  # float32 (2 ears, 4 channels, taps), the left ear first
    name: str
    notes: tuple[str, ...] = ()


def head_for(rate: int, sofa: Path | None = None) -> Head:
    return measured_head(read_sofa(sofa), rate) if sofa else model_head(rate)


@lru_cache(maxsize=8)
def model_head(rate: int) -> Head:
    half = even_directions(300)
    directions = np.concatenate([half, half * [1, -1, 1]])  # mirrored, so that the ears are too
    responses = head_model.responses(directions, _frequencies(rate))
    filters = fit_filters(responses, directions, np.ones(len(directions)), rate)
    return Head(filters, "built-in head model")


def measured_head(measured: Responses, rate: int) -> Head:
    # A measurement counts for the part of the sphere that is nearest to it, and within 20° of it.
    nearness = even_directions(2000) @ measured.directions.T
    covered = nearness.max(1) > np.cos(np.radians(20))
    used, weights = np.unique(nearness.argmax(1)[covered], return_counts=True)
    impulses, delays = measured.impulses[used], measured.delays[used]
    notes = list(measured.notes)
    if np.ptp(measured.directions[:, 2]) < 0.2:
        notes.append(f"{measured.name} was measured at one height only, so it gives no cue for height.")

    size = np.abs(impulses)
    arrival = int(np.median((size >= 0.5 * size.max(-1, keepdims=True)).argmax(-1)))
    first, last = (arrival + round(share * _FILTER_SECONDS * measured.rate) for share in (-0.25, 0.75))
    taps = np.arange(max(first, 0), min(last, impulses.shape[-1]))
    if np.square(impulses[..., taps]).sum() < 0.9 * np.square(impulses).sum():
        notes.append(f"The responses in {measured.name} are cut to their first 6 ms, which drops the room.")
    hertz = np.minimum(_frequencies(rate), 0.45 * measured.rate)  # above its band, its last value holds
    responses = impulses[..., taps] @ np.exp(-2j * np.pi * np.outer(taps - arrival, hertz) / measured.rate)
    responses *= np.exp(-2j * np.pi * (delays - np.median(delays))[..., None] * hertz)
    filters = fit_filters(responses, measured.directions[used], weights, rate)
    return Head(filters, measured.name, tuple(notes))


def fit_filters(responses: np.ndarray, directions: np.ndarray, weights: np.ndarray, rate: int) -> np.ndarray:
    """Magnitude least squares (MagLS) from H (directions, 2, bins) to filters h (2, 4, taps).

    With a(u) = (1, y, z, x), low bins minimise Σᵤ w·|a(u)·h − H(u)|². Above `PHASE_BELOW_HERTZ` the target
    keeps its magnitude and takes the phase that the bin before reached, since a fit to both would lose
    level. The mean over directions is then made flat, which takes out the ear canal and the loudspeaker.
    """
    hertz, weights = _frequencies(rate), weights / weights.sum()
    gains = steering(directions)
    solve = np.linalg.solve(gains.T * weights @ gains + 1e-3 * np.eye(4), gains.T * weights)
    fitted = np.empty((len(hertz), 4, 2), complex)
    for index, target in enumerate(responses.transpose(2, 0, 1)):
        if hertz[index] > PHASE_BELOW_HERTZ:
            target = np.abs(target) * np.exp(1j * np.angle(gains @ fitted[index - 1]))
        fitted[index] = solve @ target
    mean = np.sqrt(gaussian_filter1d((np.abs(gains @ fitted) ** 2).mean(-1) @ weights, 1.0, mode="nearest"))
    fitted *= (MEAN_GAIN / np.maximum(mean, 0.05 * mean.max()))[:, None, None]
    taps = 2 * (len(hertz) - 1)
    lead = taps // 4
    window = (
        np.sin(np.pi / 2 * np.interp(np.arange(taps), [0, lead / 2, taps - lead, taps], [0, 1, 1, 0])) ** 2
    )
    return (np.roll(fft.irfft(fitted.T), lead, axis=-1) * window).astype(np.float32, order="C")


def render(ambix: np.ndarray, filters: np.ndarray, yaw: float = 0.0, pitch: float = 0.0) -> np.ndarray:
    """earₑ = Σ_c h[e, c] ∗ (Rᵀ·ambix)[c], of shape (2, samples), for a head that faces (yaw, pitch)."""
    taps = filters.shape[-1]
    spectra, hop = fft.rfft(filters, _BLOCK), _BLOCK - taps
    ears = np.zeros((2, ambix.shape[1] + _BLOCK), np.float32)
    for start in range(0, ambix.shape[1], hop):
        block = fft.rfft(turn_head(ambix[:, start : start + hop], yaw, pitch), _BLOCK)
        ears[:, start : start + _BLOCK] += fft.irfft((spectra * block).sum(1))
    return ears[:, : ambix.shape[1]]


def worst_peak(ambix: np.ndarray, filters: np.ndarray) -> float:
    """A bound on either ear's samples, wherever the head faces. It is exact for one still source.

    An ear hears w + tr(RᵀM), with w = h_W ∗ W and Mᵢⱼ = hᵢ ∗ Vⱼ over the directional channels. No rotation
    takes the trace past σ₁ + σ₂ + σ₃ of M, whose square is at most ‖M‖² + √(6·(‖M‖⁴ − ‖MMᵀ‖²)).
    """
    taps = filters.shape[-1]
    spectra, hop, worst = fft.rfft(filters, _BLOCK), _BLOCK - 2 * taps, 0.0
    scale = float(np.abs(ambix).max()) or 1.0  # fourth powers must stay within float32
    for start in range(0, ambix.shape[1], hop):
        piece = ambix[:, max(start - taps, 0) : start + hop] / scale
        block, whole = fft.rfft(piece, _BLOCK), slice(taps if start else 0, piece.shape[1])
        omni = fft.irfft(spectra[:, 0] * block[0])[..., whole]
        mixed = fft.irfft(spectra[:, 1:, None] * block[1:])[..., whole]
        gram = np.einsum("eijn,ekjn->eikn", mixed, mixed)
        norm = np.einsum("eiin->en", gram)
        spread = np.maximum(norm**2 - np.einsum("eikn,eikn->en", gram, gram), 0)
        worst = max(worst, float((np.abs(omni) + np.sqrt(norm + np.sqrt(6 * spread))).max()))
    return worst * scale


def _frequencies(rate: int) -> np.ndarray:
    return fft.rfftfreq(8 * round(rate * _FILTER_SECONDS / 8), 1 / rate)
