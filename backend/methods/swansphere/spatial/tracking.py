"""Finds where sound comes from in each frame, and joins the frames into trails."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from backend.methods.swansphere.spatial.ambisonics import XYZ
from backend.methods.swansphere.spatial.bands import HOP_SECONDS

RANGE = 10**-3.5  # sound more than 35 dB under the loudest frame is ignored
LONGEST_PAUSE = 1.0  # seconds of silence within one trail
_CONE = np.diag([1.0, -1.0, -1.0, -1.0])
_OTHER_SOURCE = np.cos(np.radians(30))
_POOLED, _MOST_VOTES = 5, 120  # frames on each side, in a room
_CLEAN = 0.97  # the directness above which a band holds one wave and no room


@dataclass
class Trail:
    """One source over time. `frames` skips its pauses."""

    frames: list[int] = field(default_factory=list)
    directions: list[np.ndarray] = field(default_factory=list)
    powers: list[float] = field(default_factory=list)


def two_waves(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two plane waves from C (..., 4, 4): directions (..., 2, 3), powers (..., 2), and where that fits.

    Two waves give C = A P Aᵀ of rank 2. Each column a = (1, u) of A lies in the plane of C's first two
    eigenvectors and on the cone w² = x² + y² + z². A plane meets that cone in two lines, so both directions
    follow in closed form, even where the spectra overlap and the intensity vector points between them.
    """
    values, vectors = np.linalg.eigh(covariance)
    plane = vectors[..., 2:]
    signs, axes = np.linalg.eigh(plane.swapaxes(-1, -2) @ _CONE @ plane)
    inside = axes[..., 1] * np.sqrt(np.abs(signs[..., :1]))
    outside = axes[..., 0] * np.sqrt(np.abs(signs[..., 1:]))
    lines = np.stack([inside + outside, inside - outside], axis=-2) @ plane.swapaxes(-1, -2)
    fits = (signs[..., 1] > 1e-3) & (values[..., 2] > 1e-3 * values[..., 3])
    fits &= values[..., 1] < 0.03 * values[..., 2]
    gains = np.where(fits[..., None, None], lines, np.eye(4)[:2] + np.eye(4)[0])
    gains = gains / gains[..., :1]
    unmix = np.linalg.solve(gains @ gains.swapaxes(-1, -2), gains)
    sources = unmix @ covariance @ unmix.swapaxes(-1, -2)
    powers, directions = np.diagonal(sources, axis1=-2, axis2=-1), gains[..., XYZ]
    fits &= sources[..., 0, 1] ** 2 < 0.5 * powers.prod(-1)  # one moving source looks like two coherent ones
    fits &= directions.prod(-2).sum(-1) < _OTHER_SOURCE
    return directions, powers, fits


def votes(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two votes per band of C (frames, bands, 4, 4): directions, powers, and whether they are free of room.

    A band that is not two waves votes for its intensity vector I, with power ‖I‖·(‖I‖/E)².
    """
    directions, powers, two = two_waves(covariance)
    flow = covariance[..., 0, XYZ]
    length = np.linalg.norm(flow, axis=-1) + 1e-30
    directness = 2 * length / (np.trace(covariance, axis1=-2, axis2=-1) + 1e-20)
    directions = np.where(two[..., None, None], directions, (flow / length[..., None])[..., None, :])
    powers = np.where(two[..., None], powers, (length * directness**2)[..., None] * [1, 0])
    clean = np.repeat(two | (directness > _CLEAN), 2, axis=1)
    return directions.reshape(len(powers), -1, 3), powers.reshape(len(powers), -1), clean


def peaks(
    directions: np.ndarray, powers: np.ndarray, least: float, spread: float
) -> list[tuple[np.ndarray, float]]:
    """The one or two directions within `spread` degrees of which the votes have more than `least` power."""
    found = []
    near = directions @ directions.T > np.cos(np.radians(spread))
    for _ in range(2):
        members = near[np.argmax(near @ powers)] * powers
        if members.sum() <= least:
            break
        centre = members @ directions
        centre /= np.linalg.norm(centre)
        found.append((centre, float(members.sum())))
        powers = powers * (directions @ centre < np.cos(np.radians(1.5 * spread)))
    return found


def frame_peaks(covariance: np.ndarray) -> Iterator[tuple[int, list[tuple[np.ndarray, float]]]]:
    """Each frame that is loud enough, with its peaks.

    Without a room, one frame decides, and a faint second source counts. In a room the votes scatter, so those
    of half a second are pooled, each frame with the same weight, and a source needs a good share of them.
    """
    totals = covariance[..., 0, 0].sum(1)
    floor = RANGE * totals.max()
    directions, powers, clean = votes(covariance)
    shares = powers / np.maximum(totals, floor)[:, None]
    for frame in np.flatnonzero(totals > floor).tolist():
        around = slice(max(frame - _POOLED, 0), frame + _POOLED + 1)
        clean_share = (shares[around] * clean[around]).sum() / (totals[around] > floor).sum()
        if clean_share > 0.6:
            is_clean = shares[frame] @ clean[frame] > 0.5
            found = peaks(directions[frame], shares[frame], 0.003 if is_clean else 0.15, 20)
        else:
            pooled = shares[around].ravel() / (totals[around] > floor).sum()
            strongest = np.argsort(pooled)[-_MOST_VOTES:]
            found = peaks(directions[around].reshape(-1, 3)[strongest], pooled[strongest], 0.1, 40)
        yield frame, [(peak, share * totals[frame]) for peak, share in found if share * totals[frame] > floor]


def find_trails(covariance: np.ndarray) -> list[Trail]:
    """Give each frame's peaks to the nearest recent trails, and start new trails for the rest."""
    trails: list[Trail] = []
    recent: list[Trail] = []
    for frame, found in frame_peaks(covariance):
        recent = [trail for trail in recent if (frame - trail.frames[-1]) * HOP_SECONDS <= LONGEST_PAUSE]
        pairs = sorted(
            (_cost(trail, frame, direction), peak, index)
            for peak, (direction, _) in enumerate(found)
            for index, trail in enumerate(recent)
        )
        owners: dict[int, int] = {}
        for cost, peak, index in pairs:
            if cost < np.inf and peak not in owners and index not in owners.values():
                owners[peak] = index
        for peak, (direction, power) in enumerate(found):
            trail = recent[owners[peak]] if peak in owners else Trail()
            if peak not in owners:
                trails.append(trail)
                recent.append(trail)
            trail.frames.append(frame)
            trail.directions.append(direction)
            trail.powers.append(power)
    return trails


def _cost(trail: Trail, frame: int, direction: np.ndarray) -> float:
    """Degrees from where the trail last was, and a little for its pause. Infinite if it is too far."""
    pause = (frame - trail.frames[-1]) * HOP_SECONDS
    distance = float(np.degrees(np.arccos(min(max(trail.directions[-1] @ direction, -1), 1))))
    return distance + 20 * pause + 10 / len(trail.frames) if distance < min(25 + 60 * pause, 60) else np.inf
