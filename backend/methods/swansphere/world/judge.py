"""Scores a sound against its scene. It reads waveforms, and shares nothing with the codec or rewards."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from sklearn.ensemble import ExtraTreesClassifier

from backend.methods.swansphere.clock import PATCH, PATCH_SECONDS, RATE
from backend.methods.swansphere.spatial.ambisonics import angle_between
from backend.methods.swansphere.world.scenes import Scene, Source, random_scene
from backend.methods.swansphere.world.sounds import SOUNDS, Samples

MISS = 90.0  # the error of silence: what a guess scores on average
_SIZE, _STEP = 1000, 500
_PER_PATCH = PATCH // _STEP
_TAPER = np.hanning(_SIZE).astype(np.float32) / (_SIZE / 4)
_ATOMS = 20
AUDIBLE = 0.008  # root mean square of a patch
_BAND_EDGES = np.unique(np.geomspace(3, _SIZE // 2, 72).astype(int))


@dataclass(frozen=True)
class Judgement:
    heard: tuple[str, ...]  # the sounds that the classifier finds
    due: tuple[str, ...]  # those of the scene that sound at some time
    levels: NDArray[np.floating]  # (sources, patches), as root mean squares
    directions: NDArray[np.floating]  # (sources, patches, 3), NaN where that source is silent
    direction_error: float  # in degrees: each source's median over time, then the mean over the sources
    timing: float  # the share of patches in which a source sounds just if the scene's does

    @property
    def right_sounds(self) -> bool:
        return self.heard == self.due


def judge(ambix: Samples, scene: Scene, timed: bool) -> Judgement:
    """`timed` says that the generator could see when each source sounds. Then silence there is a miss.

    Otherwise a source is scored where it sounds, and missed if that is under half as long as is due.
    """
    spectra = _spectra(ambix)
    magnitude = np.abs(spectra[0])
    shares = _shares(magnitude, [source.sound for source in scene.sources])
    intensity = (spectra[0].conj() * spectra[[3, 1, 2]]).real
    times = (np.arange(len(magnitude) // _PER_PATCH) + 0.5) * PATCH_SECONDS
    found = np.sqrt(_per_patch(np.square(shares * magnitude).sum(2)) / 3)  # 3 is the window's gain in power
    tracks, timings, errors = [], [], {}
    for source, levels, share, sounds in zip(
        scene.sources, scene.levels, shares, found > AUDIBLE, strict=True
    ):
        due = levels[: len(times)] > AUDIBLE
        track = np.where(sounds[:, None], _per_patch((intensity * share**8).sum(2)).T, np.nan)
        error = np.where(sounds, angle_between(np.nan_to_num(track, nan=1.0), source.directions(times)), MISS)
        if due.any():
            counted = due if timed else sounds
            errors[source.sound] = np.median(error[counted]) if 2 * counted.sum() >= due.sum() else MISS
        timings.append(np.mean(sounds == due))
        tracks.append(track / (np.linalg.norm(track, axis=1, keepdims=True) + 1e-20))
    mean_error = float(np.mean([*errors.values()])) if errors else 0.0
    return Judgement(
        sounds_in(ambix[0]),
        tuple(sorted(errors)),
        found,
        np.array(tracks),
        mean_error,
        float(np.mean(timings)),
    )


def sounds_in(mono: Samples) -> tuple[str, ...]:
    """Which of the six sounds a classifier hears in a waveform at RATE. Noise and silence have none."""
    chances = _classifier().predict_proba([_features(mono)])
    return tuple(sound for sound, chance in zip(SOUNDS, chances, strict=True) if chance[0, 1] > 0.5)


@cache
def _classifier() -> ExtraTreesClassifier:
    """Fitted in about two seconds, to the synthesiser's waveforms and to noise."""
    rng = np.random.default_rng(5)
    features, labels = [], []
    for index in range(440):
        scene = random_scene(rng, held_out_pairs=True)
        length = RATE * int(rng.integers(1, 5))
        stems = [stem[:length] * 2 ** rng.uniform(-1, 0.5) for stem in scene.stems]
        present = {
            source.sound
            for source, stem in zip(scene.sources, stems, strict=True)
            if stem.std() > AUDIBLE / 2
        }
        mono = np.sum(stems, 0)
        if index % 11 == 0:
            noise = np.convolve(rng.standard_normal(length), np.hanning(rng.integers(3, 40)), "same")
            mono, present = noise / noise.std() * 10 ** rng.uniform(-4, -1), set()
        features.append(_features(mono))
        labels.append([sound in present for sound in SOUNDS])
    return ExtraTreesClassifier(60, max_features=0.3, random_state=0).fit(features, labels)


def _features(mono: Samples) -> NDArray[np.floating]:
    """Per log-spaced band: the mean and peak level, and how fast it changes."""
    bands = np.add.reduceat(np.square(np.abs(_spectra(mono))), _BAND_EDGES, axis=1)
    level = np.log10(bands + 1e-5)
    return np.concatenate([level.mean(0), level.max(0), np.abs(np.diff(level, axis=0)).mean(0)])


def _spectra(signal: Samples) -> NDArray[np.complexfloating]:
    """(..., frames, bins), with _PER_PATCH frames for each patch."""
    padding = [(0, 0)] * (signal.ndim - 1) + [(0, -signal.shape[-1] % PATCH + _SIZE - _STEP)]
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(signal, padding), _SIZE, -1)[..., ::_STEP, :]
    return fft.rfft(frames.astype(np.float32) * _TAPER)


def _per_patch(values: NDArray[np.floating]) -> NDArray[np.floating]:
    return values.reshape(*values.shape[:-1], -1, _PER_PATCH).mean(-1)


def _shares(magnitude: NDArray[np.floating], sounds: list[str]) -> NDArray[np.floating]:
    """Each sound's share of each bin, (sounds, frames, bins), by fitting its typical spectra to the frames.

    The fit is non-negative, with the multiplicative updates of the Kullback-Leibler divergence.
    """
    if len(sounds) == 1:
        return np.ones((1, *magnitude.shape), np.float32)
    atoms = np.array([_typical_spectra(sound) for sound in sounds])
    flat = atoms.reshape(-1, atoms.shape[-1])
    amounts = np.ones((len(magnitude), len(flat)), np.float32)
    for _ in range(40):
        amounts *= (magnitude / (amounts @ flat + 1e-9)) @ flat.T
    power = np.square(amounts.reshape(len(magnitude), *atoms.shape[:2]).transpose(1, 0, 2) @ atoms)
    return power / (power.sum(0) + 1e-20)


@cache
def _typical_spectra(sound: str) -> NDArray[np.float32]:
    """(_ATOMS, bins), each summing to 1."""
    frames = np.abs(_spectra(Scene((Source(sound, ((0.0, 0.0),)),), seconds=20).stems[0]))
    frames = frames[frames.sum(1) > 0.02 * frames.sum(1).max()]
    shapes = frames / frames.sum(1, keepdims=True)
    chosen = [0]
    distance = np.full(len(shapes), np.inf)
    while len(chosen) < _ATOMS:  # each is the frame least like those before it
        distance = np.minimum(distance, np.abs(shapes - shapes[chosen[-1]]).sum(1))
        chosen.append(int(distance.argmax()))
    return shapes[chosen]
