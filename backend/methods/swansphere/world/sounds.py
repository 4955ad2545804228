"""Six synthesised sounds. The pitched ones share a pentatonic scale, so any two go together."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from backend.methods.swansphere.clock import FRAME, HOP, RATE, WINDOW

Samples = NDArray[np.floating]
SOUNDS = ("bell", "bird", "drum", "flute", "guitar", "water")
_FIRST_ONSET = WINDOW - HOP  # so that each note starts with a latent frame


def perform(name: str, seconds: float, rng: np.random.Generator) -> Samples:
    """A random tune or rhythm of that sound: mono, at RATE."""
    length = round(seconds * RATE)
    notes, filled = [np.zeros(_FIRST_ONSET, np.float32)], _FIRST_ONSET
    for kind, beats in _score(name, rng):
        if filled >= length:
            break
        notes.append(_note(name, kind, beats))
        filled += beats * FRAME
    return np.concatenate(notes)[:length]


def _score(name: str, rng: np.random.Generator) -> Iterator[tuple[int, int]]:
    """Endless (kind of note, length in sixteenths of a second)."""
    _, kinds, lengths = _VOICES[name]
    kind = int(rng.integers(kinds))
    while True:
        if name == "bird":  # calls come in runs
            yield from [(kind, 2)] * int(rng.integers(1, 4))
        yield kind, lengths[rng.integers(len(lengths))]
        kind = (kind + int(rng.integers(1, kinds))) % kinds


@cache
def _note(name: str, kind: int, beats: int) -> Samples:
    time = np.arange(beats * FRAME) / RATE
    release = np.clip((time[-1] - time) / 0.02, 0, 1)
    return (_VOICES[name][0](time, kind) * np.sin(np.pi / 2 * release) ** 2).astype(np.float32)


def _partials(time: Samples, pitch: float, *partials: tuple[float, float, float]) -> Samples:
    """Σ level·e^(−t/decay)·sin(2π·ratio·pitch·t), over (ratio, level, decay)."""
    return np.sum(
        [
            level * np.exp(-time / decay) * np.sin(2 * np.pi * ratio * pitch * time)
            for ratio, level, decay in partials
        ],
        axis=0,
    )


def _glide(frequency: Samples) -> Samples:
    return np.sin(2 * np.pi * np.cumsum(frequency) / RATE)


def _attack(time: Samples, seconds: float) -> Samples:
    return np.sin(np.pi / 2 * np.clip(time / seconds, 0, 1)) ** 2


def _bell(time: Samples, kind: int) -> Samples:
    partials = (1, 1, 0.55), (2.01, 0.45, 0.4), (2.76, 0.4, 0.28), (4.07, 0.2, 0.16), (5.4, 0.12, 0.09)
    return 0.1 * _attack(time, 0.002) * _partials(time, (880.0, 1046.5, 1318.5)[kind], *partials)


def _bird(time: Samples, kind: int) -> Samples:
    along = np.clip(time / 0.1, 0, 1)
    pitch = (2700 + 1300 * along, 4400 - 1400 * along**0.7, 3100 + 800 * np.sin(np.pi * along))[kind]
    return 0.1 * np.sin(np.pi * along) ** 1.5 * _glide(pitch)


def _drum(time: Samples, kind: int) -> Samples:
    pitch = (98.0, 147.0)[kind] * (1 + 0.6 * np.exp(-time / 0.03))
    skin = np.exp(-time / 0.11) * _glide(pitch) + 0.35 * np.exp(-time / 0.05) * _glide(2.3 * pitch)
    noise = np.random.default_rng(kind).standard_normal(len(time))
    slap = np.convolve(noise, np.hanning(9) / 4, "same") * np.exp(-time / 0.012)
    return 0.22 * _attack(time, 0.002) * (skin + 0.7 * slap)


def _flute(time: Samples, kind: int) -> Samples:
    partials = (1, 1, 4.0), (2, 0.3, 4.0), (3, 0.12, 4.0), (4, 0.03, 4.0)
    return 0.075 * _attack(time, 0.05) * _partials(time, (440.0, 523.3, 587.3, 659.3)[kind], *partials)


def _guitar(time: Samples, kind: int) -> Samples:
    """A string plucked at a fifth of its length. Higher harmonics die first."""
    partials = [(n, np.sin(0.19 * np.pi * n) / n, 0.55 / n**0.75) for n in range(1, 13)]
    return 0.17 * _attack(time, 0.003) * _partials(time, (196.0, 220.0, 261.6, 329.6)[kind], *partials)


def _water(time: Samples, kind: int) -> Samples:
    """A drop's bubble rings, and its pitch climbs as it nears the surface."""
    pitch = (650.0, 900.0, 1200.0)[kind] * (1 + 11 * np.minimum(time, 0.15))
    return 0.3 * _attack(time, 0.004) * np.exp(-time / 0.028) * _glide(pitch)


# The waveform, the number of kinds of note, and the lengths to draw from.
_VOICES: dict[str, tuple[Callable[[Samples, int], Samples], int, tuple[int, ...]]] = {
    "bell": (_bell, 3, (8, 12, 16)),
    "bird": (_bird, 3, (4, 6)),
    "drum": (_drum, 2, (4, 4, 8)),
    "flute": (_flute, 4, (4, 8)),
    "guitar": (_guitar, 4, (4, 8)),
    "water": (_water, 3, (4, 4, 6)),
}
