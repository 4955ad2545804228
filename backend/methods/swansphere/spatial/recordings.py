"""Users' ambisonic files as AmbiX, with a warning when the channels contradict the stated convention."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from backend.data.audio import Sound, read_audio
from backend.data.files import counted
from backend.errors import InputError
from backend.methods.swansphere.spatial.ambisonics import CONVENTION_NAMES, Convention, to_ambix
from backend.methods.swansphere.spatial.bands import band_covariances

SILENCE = 1e-4  # −80 dB: three steps of a 16-bit file, which dither alone can reach
# The energy of the three directional channels over that of the first, for one plane wave or many.
ENERGY_RATIOS: dict[Convention, float] = {"ambix": 1.0, "fuma": 2.0, "n3d": 3.0}
_FULL_ORDERS = {(order + 1) ** 2: order for order in range(2, 8)}
_FUMA_MIXED_ORDERS = (11,)  # its 5, 6, 7 and 8 channels cannot be told from loudspeaker layouts
_WRONG_COUNT = {
    1: "It is mono: place it on a path in the player",
    2: "It is stereo, which has no front or height: set downmix in the player to place it on a path",
    3: "If it is horizontal B-format (W, X, Y), add a silent fourth channel and choose FuMa",
    6: "If it is 5.1, it holds loudspeaker feeds. If it is AmbiX plus stereo, export channels 1 to 4",
}


@dataclass(frozen=True)
class Recording:
    ambix: np.ndarray  # float32 (4, samples), at the file's own level
    rate: int
    name: str
    notes: tuple[str, ...] = ()
    warning: str = ""  # on the convention; it is among the notes too

    @property
    def seconds(self) -> float:
        return self.ambix.shape[1] / self.rate


def read_ambisonics(path: Path | str, convention: Convention = "ambix") -> Recording:
    """First-order ambisonics from an audio file or a video's audio track."""
    return as_recording(read_audio(path), convention)


def as_recording(sound: Sound, convention: Convention) -> Recording:
    if convention not in CONVENTION_NAMES:
        raise InputError(f"The convention is {convention!r}. Give one of {', '.join(CONVENTION_NAMES)}.")
    name, count, notes = sound.name, sound.channels, list(sound.notes)
    if count in _FULL_ORDERS or (convention == "fuma" and count in _FUMA_MIXED_ORDERS):
        notes.append(
            f"{name} has {count} channels, so it is higher-order ambisonics. Only its first four channels, "
            "the first order, are used."
        )
    elif count != 4:
        remedy = _WRONG_COUNT.get(count, "Export it as 4-channel B-format")
        raise InputError(
            f"{name} has {counted(count, 'channel')}, and first-order ambisonics has 4 "
            f"(higher orders have 9, 16, 25, ...). {remedy}."
        )
    check_audible(sound.samples, name)
    peaks = np.abs(sound.samples).max(axis=1)
    if peaks[0] < 1e-3 * peaks.max():
        raise InputError(
            f"The first channel of {name} is silent. In ambisonics it is W, which holds every sound. "
            "Check the channel order, and export it as B-format."
        )
    warning = convention_warning(sound, convention)
    notes += [warning] * bool(warning)
    return Recording(to_ambix(sound.samples, convention), sound.rate, name, tuple(notes), warning)


def check_audible(samples: np.ndarray, name: str) -> None:
    if np.ptp(samples, axis=-1).max() < 2 * SILENCE:
        raise InputError(f"{name} is silent: nothing in it is above −80 dB. Choose a file with sound.")


def energy_ratio(channels: np.ndarray, rate: int) -> tuple[float, bool]:
    """The median over time and frequency of (c₁² + c₂² + c₃²)/c₀², and whether it is from plane waves.

    A room or a microphone moves the ratio of a whole recording. It is exact where one wave dominates, which
    shows, under any convention, as a coherence of 1 between c₀ and the rest.
    """
    covariance = band_covariances(channels, rate).reshape(-1, 4, 4)
    first, rest = covariance[:, 0, 0], np.trace(covariance[:, 1:, 1:], axis1=1, axis2=2)
    heard = first > 1e-4 * first.max()
    plane = heard & ((covariance[:, 0, 1:] ** 2).sum(1) > 0.95 * first * rest)
    sharp = bool(first[plane].sum() > 0.5 * first.sum())
    used = plane if sharp else heard
    if not used.any():
        return float(
            np.square(channels[1:], dtype=float).sum() / np.square(channels[0], dtype=float).sum()
        ), False
    weights = np.sqrt(first[used])
    return float(np.quantile(rest[used] / first[used], 0.5, weights=weights, method="inverted_cdf")), sharp


def convention_warning(sound: Sound, convention: Convention) -> str:
    """Why the channels contradict the convention, or "". Real microphones get the benefit of the doubt."""
    energies = sound.samples.var(axis=1, dtype=float)
    ratio, sharp = energy_ratio(sound.samples, sound.rate)
    estimates = np.maximum([ratio] if sharp else [ratio, energies[1:].sum() / energies[0]], 1e-9)
    misfit = {name: np.abs(np.log(estimates / expected)).min() for name, expected in ENERGY_RATIOS.items()}
    fitting = [
        name
        for name in sorted(misfit, key=lambda name: misfit[name])
        if misfit[name] < np.log(1.3 if sharp else 1.45)
    ]
    evidence = (
        f"Channels 2 to 4 hold {estimates[-1]:.2f} times the energy of channel 1, where "
        f"{ENERGY_RATIOS[convention]:g} is expected."
    )
    # A recording without height has a silent Z, whose place can decide what the energies leave open.
    silent = np.flatnonzero(energies < 1e-6 * energies[0]).tolist()
    if len(fitting) > 1 and silent in ([2], [3]):
        if convention in fitting:
            evidence = f"Its channel {silent[0] + 1} is silent, as Z would be."
        fitting = [name for name in fitting if (name == "fuma") == (silent == [3])]
    if convention in fitting:
        return ""
    names = " or ".join(CONVENTION_NAMES[name] for name in fitting)
    remedy = (
        f"That fits {names}: try the convention {' or '.join(fitting)}."
        if fitting
        else "That fits no convention. It may hold loudspeaker feeds or raw A-format, or its channels may "
        "have been normalised one by one."
    )
    doubt = f"{sound.name} may not be {CONVENTION_NAMES[convention]}, so its directions may be wrong."
    return f"Warning: {doubt} {evidence} {remedy}"
