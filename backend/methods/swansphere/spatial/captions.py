"""Automatic spatial captions: find the sound events, track their directions, and put them in words."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from backend.data.folders import files_in
from backend.data.suffixes import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from backend.methods.swansphere.spatial import wording
from backend.methods.swansphere.spatial.ambisonics import (
    angle_between,
    angles,
    diffuseness,
    intensity,
    steering,
)
from backend.methods.swansphere.spatial.bands import HOP_SECONDS, band_covariances, spectra
from backend.methods.swansphere.spatial.tracking import LONGEST_PAUSE, RANGE, Trail, find_trails

MOST_IN_CAPTION = 6
MOVING_DEGREES = 30  # an event moves if its smoothed path gets this far from its start
_TIMBRE_FRAMES = 48


@dataclass(frozen=True)
class Event:
    """One sound. Its track has a value for each frame, which is NaN in a pause and for a diffuse sound."""

    start: float
    end: float
    sound: str  # acoustic adjectives, such as "brief, tonal sound"; nothing here recognises a source
    where: str  # such as "is on the left"
    moving: bool
    level: float  # the mean power while it sounds, in dB of full scale
    direction: np.ndarray | None  # the mean unit vector; None for a sound from all around
    times: np.ndarray
    azimuth: np.ndarray
    elevation: np.ndarray

    @property
    def sentence(self) -> str:
        return f"From {self.start:.1f} to {self.end:.1f} s, a {self.sound} {self.where}."

    def record(self) -> dict[str, Any]:
        """As JSON values, with the track as [seconds, azimuth, elevation] ten times a second."""
        mean = [None, None] if self.direction is None else np.round(angles(self.direction), 1).tolist()
        track = np.column_stack([self.times, self.azimuth, self.elevation])[np.isfinite(self.azimuth)][::2]
        return {
            "start": round(self.start, 2),
            "end": round(self.end, 2),
            "text": self.sentence,
            "azimuth": mean[0],
            "elevation": mean[1],
            "moving": self.moving,
            "level_db": round(self.level, 1),
            "track": track.round(2).tolist(),
        }


@dataclass(frozen=True)
class Annotation:
    caption: str
    events: tuple[Event, ...]  # by their start


def annotate(ambix: np.ndarray, rate: int) -> Annotation:
    """The events of AmbiX audio (4, samples), up to two at a time, and a caption of the strongest."""
    covariance = band_covariances(ambix, rate)
    totals = covariance[..., 0, 0].sum(1)
    if not totals.max() > 0:
        return Annotation("Silence.", ())
    trails = [trail for trail in find_trails(covariance) if _is_a_source(trail, totals)]
    events = [_located(trail, ambix, rate) for trail in trails]
    events += [_diffuse(frames, totals[frames], ambix, rate) for frames in _unexplained(trails, totals)]
    events.sort(key=lambda event: (event.start, -event.level))
    energies = [10 ** (event.level / 10) * (event.end - event.start) for event in events]
    told = sorted(np.argsort(energies)[-MOST_IN_CAPTION:])
    sentences = [events[index].sentence for index in told]
    if rest := len(events) - len(told):
        sentences.append(f"There {'is 1 weaker sound' if rest == 1 else f'are {rest} weaker sounds'} too.")
    return Annotation(" ".join(sentences) or "No sound stands out.", tuple(events))


def recordings_in(folder: Path | str) -> list[Path]:
    """The audio and video files in a folder and below it, sorted, without hidden ones."""
    return files_in(Path(folder), (*AUDIO_SUFFIXES, *VIDEO_SUFFIXES))


def _is_a_source(trail: Trail, totals: np.ndarray) -> bool:
    """A lasting trail may be faint. A short one must stand out, or it is a reflection or a stray frame."""
    share = sum(trail.powers) / totals[trail.frames].sum()
    loudest = max(trail.powers) / totals.max()
    if len(trail.frames) >= 6:
        return loudest > 0.003 and len(trail.frames) > 0.2 * (trail.frames[-1] - trail.frames[0])
    return bool(loudest > 0.05 and share > 0.5)


def _unexplained(trails: list[Trail], totals: np.ndarray) -> list[np.ndarray]:
    """The stretches of frames that are loud and belong to no trail, nor to the echo of one."""
    free = totals > 10 * RANGE * totals.max()
    for trail in trails:
        free[max(trail.frames[0] - 2, 0) : trail.frames[-1] + 6] = False
    frames = np.flatnonzero(free)
    stretches = np.split(frames, np.flatnonzero(np.diff(frames) * HOP_SECONDS > LONGEST_PAUSE) + 1)
    return [part for part in stretches if len(part) >= 10 or (len(part) and not trails)]


def _located(trail: Trail, ambix: np.ndarray, rate: int) -> Event:
    frames, powers, directions = np.array(trail.frames), np.array(trail.powers), np.array(trail.directions)
    rows = frames - frames[0]
    flow = np.zeros((rows[-1] + 1, 3))
    flow[rows] = directions * np.sqrt(powers)[:, None]
    track = np.full_like(flow, np.nan)
    track[rows] = gaussian_filter1d(flow, 1.0, axis=0, mode="constant")[rows]
    path = gaussian_filter1d(flow, 3.0, axis=0, mode="constant")[rows]
    mean = powers @ directions
    mean /= np.linalg.norm(mean)
    moving = _moves(path, directions)
    where = wording.journey(_waypoints(path)) if moving else f"is {wording.place(mean)}"
    return _event(frames, powers, steering(directions) / 2, where, moving, mean, track, ambix, rate)


def _moves(path: np.ndarray, directions: np.ndarray) -> bool:
    """It gets far from its start, by much more than its frames scatter about its path."""
    scatter = np.median(angle_between(path, directions))
    return bool(angle_between(path[0], path).max() > MOVING_DEGREES + 8 * scatter)


def _waypoints(path: np.ndarray) -> np.ndarray:
    """The two ends, and one point for each further quarter turn, up to three."""
    travelled = np.concatenate([[0], np.cumsum(angle_between(path[:-1], path[1:]))])
    legs = int(np.clip(round(travelled[-1] / 90), 1, 4))
    return path[np.searchsorted(travelled, np.linspace(0, travelled[-1], legs + 1))]


def _diffuse(frames: np.ndarray, powers: np.ndarray, ambix: np.ndarray, rate: int) -> Event:
    beams, track = np.tile(np.eye(4)[0], (len(frames), 1)), np.full((np.ptp(frames) + 1, 3), np.nan)
    where = "comes from all around"
    if powers[:4].sum() > 0.8 * powers.sum():  # an impulse in a room: its first wavefront is free of echoes
        start = max(round((frames[0] - 1) * HOP_SECONDS * rate), 0)
        onset = ambix[:, start : start + round(5 * HOP_SECONDS * rate)]
        first = int(np.argmax(np.abs(onset[0]) >= 0.5 * np.abs(onset[0]).max()))
        front = onset[:, max(first - rate // 2000, 0) : first + rate // 1000]
        if diffuseness(front) < 0.25:
            where = f"starts {wording.place(intensity(front))} and then {where}"
    return _event(frames, powers, beams, where, False, None, track, ambix, rate)


def _event(
    frames: np.ndarray,
    powers: np.ndarray,
    beams: np.ndarray,
    where: str,
    moving: bool,
    direction: np.ndarray | None,
    track: np.ndarray,
    ambix: np.ndarray,
    rate: int,
) -> Event:
    """`beams` (frames, 4) picks the event's sound out of each frame."""
    seconds = ambix.shape[1] / rate
    times = np.minimum(np.arange(frames[0], frames[-1] + 1) * HOP_SECONDS, seconds)
    start, end = max(times[0] - HOP_SECONDS / 2, 0.0), min(times[-1] + HOP_SECONDS / 2, seconds)
    loudest = np.argsort(powers)[-_TIMBRE_FRAMES:]
    spectrum, hertz = spectra(ambix, rate, frames[loudest])
    power = np.abs(np.einsum("tc,ctf->tf", beams[loudest], spectrum)) ** 2
    course = np.zeros(len(times))
    course[frames - frames[0]] = powers
    adjectives = wording.envelope(course, end - start) + wording.timbre(power, hertz)
    sound = f"{', '.join(adjectives)} sound".strip()
    level = float(10 * np.log10(powers.mean()))
    return Event(float(start), float(end), sound, where, moving, level, direction, times, *angles(track))
