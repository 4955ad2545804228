"""Safe levels. Each is one gain for all four channels, since their ratios are the directions."""

import numpy as np

from backend.methods.swansphere.spatial.binaural import MEAN_GAIN, worst_peak

CEILING = 0.89  # −1 dB, where the player's last guard begins to bend
LOUDEST_DB, QUIETEST_DB = -18.0, -32.0  # the range for the loudest 0.4 s at the ears, in dB of full scale
MOST_BOOST_DB = 40.0
_WINDOW_SECONDS = 0.4


def decibels(gain: float) -> float:
    return float(20 * np.log10(gain))


def loudest(ambix: np.ndarray, rate: int) -> float:
    """The largest RMS over 0.4 s that the ears get on average: MEAN_GAIN·√(½·mean(W² + X² + Y² + Z²))."""
    step = round(rate * _WINDOW_SECONDS / 4)
    power = np.einsum("cn,cn->n", ambix, ambix, dtype=float) / 2
    sums = np.convolve(np.add.reduceat(power, np.arange(0, len(power), step)), np.ones(4))
    return MEAN_GAIN * float(np.sqrt(sums.max() / min(4 * step, len(power))))


def playback_gain(ambix: np.ndarray, rate: int, filters: np.ndarray, *, boost: bool = False) -> float:
    """1 unless that is too loud or would clip at some turn of the head. `boost` raises a faint clip."""
    level = loudest(ambix, rate)
    if level == 0:
        return 1.0
    wanted = np.clip(10 ** (QUIETEST_DB / 20) / level, 1, 10 ** (MOST_BOOST_DB / 20)) if boost else 1.0
    return float(min(wanted, 10 ** (LOUDEST_DB / 20) / level, CEILING / worst_peak(ambix, filters)))


def file_gain(ambix: np.ndarray) -> float:
    """1 unless a channel passes full scale, as W can when FuMa becomes AmbiX."""
    peak = float(np.abs(ambix).max())
    return 1.0 if peak < 1 else 0.98 / peak
