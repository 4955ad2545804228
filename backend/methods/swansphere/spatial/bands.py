"""Short-time spectra and channel covariances, which hold all that first order knows about direction."""

import numpy as np
from scipy import fft

HOP_SECONDS = 0.05  # a frame is twice as long
BAND_EDGES = np.array(
    [40, 150, 250, 370, 510, 680, 880, 1130, 1450, 1850, 2400, 3100, 4100, 5600, 8000, 12000]
)
_FRAMES_AT_ONCE = 256


def frame_count(samples: int, rate: int) -> int:
    """Frame t is centred on t·hop seconds."""
    return round(samples / rate / HOP_SECONDS) + 1


def spectra(channels: np.ndarray, rate: int, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hann-windowed spectra (channels, frames, bins), scaled so that Σ|·|² is the power, and their Hz."""
    half = round(rate * HOP_SECONDS)
    positions = np.rint(frames * HOP_SECONDS * rate).astype(int)[:, None] + np.arange(-half, half)
    window = np.hanning(2 * half + 1)[:-1].astype(np.float32)
    window /= np.sqrt(half * (window**2).sum())
    inside = (positions >= 0) & (positions < channels.shape[1])
    pieces = channels.take(positions, axis=1, mode="clip") * (window * inside)
    return fft.rfft(pieces), fft.rfftfreq(2 * half, 1 / rate)


def band_covariances(channels: np.ndarray, rate: int) -> np.ndarray:
    """C[t, b] = Σ_f Re(x xᴴ) over the bins f of band b, of shape (frames, bands, 4, 4)."""
    count = frame_count(channels.shape[1], rate)
    result = np.zeros((count, len(BAND_EDGES) - 1, 4, 4))
    for start in range(0, count, _FRAMES_AT_ONCE):
        frames = np.arange(start, min(start + _FRAMES_AT_ONCE, count))
        spectrum, hertz = spectra(channels, rate, frames)
        parts = np.ascontiguousarray(spectrum.transpose(1, 0, 2), dtype=complex).view(float)
        edges = 2 * np.searchsorted(hertz, BAND_EDGES)  # real and imaginary parts alternate
        for band in range(len(edges) - 1):
            values = parts[..., edges[band] : edges[band + 1]]
            result[frames, band] = values @ values.transpose(0, 2, 1)
    return result
