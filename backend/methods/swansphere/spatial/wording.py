"""Directions and sounds in plain words. No adjective holds a direction word, so a search for one is safe."""

from itertools import groupby

import numpy as np

from backend.methods.swansphere.spatial.ambisonics import angles

_SECTORS = (
    ("front",), ("front", "left"), ("left",), ("behind", "left"),
    ("behind",), ("behind", "right"), ("right",), ("front", "right"),
)  # fmt: skip
_PHRASES = {"front": "in front", "left": "on the left", "right": "on the right"}


def direction_words(direction: np.ndarray) -> tuple[str, ...]:
    """The nearest of 26 directions, 45° apart: such as ("front", "left", "above")."""
    azimuth, elevation = map(float, angles(direction))
    around = _SECTORS[round(azimuth / 45) % 8] if abs(elevation) < 67.5 else ()
    return around + (("above",) if elevation > 22.5 else ("below",) if elevation < -22.5 else ())


def place(direction: np.ndarray) -> str:
    """Such as "in front on the left and above"."""
    words = [_PHRASES.get(word, word) for word in direction_words(direction)]
    if len(words) > 1 and words[-1] in ("above", "below"):
        words.insert(-1, "and")
    return " ".join(words)


def journey(waypoints: np.ndarray) -> str:
    """Such as "starts on the left, passes behind and ends on the right", for directions (n, 3)."""
    first, *between = (name for name, _ in groupby(map(place, waypoints)))
    if not between:
        return f"moves a little {first}"
    last = between.pop()
    passes = f", passes {', then '.join(between)}," if between else ""
    return f"starts {first}{passes} and ends {last}"


def timbre(power: np.ndarray, hertz: np.ndarray) -> list[str]:
    """Pitch from the median frequency of `power` (frames, bins), and tone from its share in peaks."""
    spectrum = np.cumsum(power.sum(0))
    median = hertz[np.searchsorted(spectrum, spectrum[-1] / 2)]
    groups = power[:, : power.shape[1] // 20 * 20].reshape(len(power), -1, 20)  # 200 Hz each
    weights = groups.sum(-1) + 1e-30
    in_peaks = groups[groups > 12 * np.median(groups, axis=-1, keepdims=True)].sum() / weights.sum()
    # The geometric mean of noise's bins is 0.56 of their mean. A sweep is smoother, and a tone rougher.
    flatness = 20 * np.exp(np.log(groups + 1e-30).mean(-1)) / weights
    like_noise = weights[(flatness > 0.35) & (flatness < 0.78)].sum() / weights.sum()
    pitch = ["deep"] if median < 250 else ["shrill"] if median > 2500 else []
    return pitch + (["tonal"] if in_peaks > 0.6 else ["noisy"] if like_noise > 0.7 else [])


def envelope(powers: np.ndarray, seconds: float) -> list[str]:
    """A word for the course of the power over evenly spaced frames, if one fits."""
    if seconds < 0.5:
        return ["brief"]
    level = 10 * np.log10(np.maximum(powers / powers.max(), 1e-4))
    bursts, trough, crest = 0, -np.inf, None  # a burst rises by 9 dB, after the last has fallen by as much
    for value in level:
        if crest is None and value > max(trough + 9, -20):
            bursts, crest = bursts + 1, value
        elif crest is None:
            trough = min(trough, value)
        elif value < crest - 9:
            trough, crest = value, None
        else:
            crest = max(crest, value)
    if bursts > 1:
        return ["repeated"]
    early, _, late = (float(np.median(part)) for part in np.array_split(level, 3))
    if abs(late - early) > 8:
        return ["fading" if late < early else "swelling"]
    return ["steady"] if np.subtract(*np.percentile(level, [80, 20])) < 6 else []
