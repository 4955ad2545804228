"""Poses from point-pair voting, after Drost et al., “Model Globally, Match Locally”, CVPR 2010.

Seen from a point and its normal, another point has a distance, an elevation and a tilt, which no pose
changes, and a bearing about the normal. Two points that match see the same others, all at one offset in
bearing. Unlike a local descriptor this uses the whole shared part, so it survives low overlap.
"""

import numpy as np

from backend.methods.mmd_reg.auto.surfaces import Level
from backend.methods.mmd_reg.compiled import compiled, parallel_map
from backend.threads import thread_budget

_VOTERS = 400
_DISTANCES, _ELEVATIONS, _TILTS = 24, 13, 5  # bins; a tilt has 3 × 5 × 5
_BEARINGS = 32  # bins, a power of two
_LONGEST_LIST = 64  # pairs kept for each description


def vote(level: Level) -> tuple[np.ndarray, np.ndarray]:
    """Two poses, shape (K, 4, 4), from each of some source points, and their votes, shape (K,)."""
    source, target = level.source, level.target
    target_frames = _frames(target.normals)
    starts, entries = _index(
        *_pairs(target.points, target_frames, target.points, target.normals, level.spacing)
    )

    # A normal's sign is unknown, so each voter votes both ways up.
    places = np.repeat(source.points[:_VOTERS], 2, axis=0)
    frames = np.repeat(_frames(source.normals[:_VOTERS]), 2, axis=0)
    frames[1::2, 1:] *= -1

    weights = source.rarity(len(source.points), 0.6 * level.spacing)  # so that walls do not outvote furniture

    def poll(voters: np.ndarray) -> np.ndarray:
        seen = _pairs(places[voters], frames[voters], source.points, source.normals, level.spacing)
        return _tally(*seen, weights, starts, entries, len(target.points))

    votes, matches, bearings = np.vstack(
        parallel_map(poll, np.array_split(np.arange(len(places)), thread_budget()))
    ).T
    match, angle = matches.astype(int), 2 * np.pi * bearings / _BEARINGS
    spin = np.tile(np.eye(3), (len(places), 1, 1))
    spin[:, 0, 0] = spin[:, 1, 1] = np.cos(angle)
    spin[:, 1, 0], spin[:, 0, 1] = np.sin(angle), -np.sin(angle)
    poses = np.tile(np.eye(4), (len(places), 1, 1))
    poses[:, :3, :3] = target_frames[match].mT @ spin @ frames
    poses[:, :3, 3] = target.points[match] - (poses[:, :3, :3] @ places[..., None])[..., 0]
    return poses, votes


def _frames(normals: np.ndarray) -> np.ndarray:
    """Rotations, shape (N, 3, 3), whose last row is the normal."""
    across = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return np.stack([across, np.cross(normals, across), normals], axis=1)


@compiled
def _pairs(
    places: np.ndarray, frames: np.ndarray, points: np.ndarray, normals: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """How K places see N points: a description (−1 if out of range) and a bearing, (K, N)."""
    keys = np.full((len(places), len(points)), -1, np.int32)
    bearings = np.zeros((len(places), len(points)), np.uint8)
    for i in range(len(places)):
        f = frames[i]
        for j in range(len(points)):
            dx, dy, dz = points[j, 0] - places[i, 0], points[j, 1] - places[i, 1], points[j, 2] - places[i, 2]
            distance = np.sqrt(dx * dx + dy * dy + dz * dz)
            if distance >= _DISTANCES * step:
                continue
            x = f[0, 0] * dx + f[0, 1] * dy + f[0, 2] * dz
            y = f[1, 0] * dx + f[1, 1] * dy + f[1, 2] * dz
            z = f[2, 0] * dx + f[2, 1] * dy + f[2, 2] * dz
            across = np.sqrt(x * x + y * y)
            if across < step:  # its bearing is noise
                continue
            nx = f[0, 0] * normals[j, 0] + f[0, 1] * normals[j, 1] + f[0, 2] * normals[j, 2]
            ny = f[1, 0] * normals[j, 0] + f[1, 1] * normals[j, 1] + f[1, 2] * normals[j, 2]
            a = f[2, 0] * normals[j, 0] + f[2, 1] * normals[j, 1] + f[2, 2] * normals[j, 2]
            b, c = (nx * x + ny * y) / across, (ny * x - nx * y) / across
            # The tilt is a cell on the face of a cube that the normal pierces, the same for either sign.
            key = 0
            if abs(b) > max(abs(a), abs(c)):
                key, a, b = 1, b, a
            elif abs(c) > abs(a):
                key, a, c = 2, c, a
            key = key * _TILTS + min(int((b / a + 1) / 2 * _TILTS), _TILTS - 1)
            key = key * _TILTS + min(int((c / a + 1) / 2 * _TILTS), _TILTS - 1)
            key = key * _ELEVATIONS + min(int((z / (across + abs(z)) + 1) / 2 * _ELEVATIONS), _ELEVATIONS - 1)
            keys[i, j] = key * _DISTANCES + int(distance / step)
            bearings[i, j] = int((np.arctan2(y, x) / (2 * np.pi) + 1) * 256) & 255
    return keys, bearings


@compiled
def _index(keys: np.ndarray, bearings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The target's pairs by description: entries[starts[key]:starts[key + 1]] hold place · 256 + bearing.

    A common description, such as “on the same plane”, keeps an even sample of its pairs. That bounds
    both its votes and its time.
    """
    counts = np.zeros(3 * _TILTS**2 * _ELEVATIONS * _DISTANCES, np.int64)
    for key in keys.ravel():
        if key >= 0:
            counts[key] += 1
    starts = np.zeros(len(counts) + 1, np.int64)
    for key in range(len(counts)):
        starts[key + 1] = starts[key] + min(counts[key], _LONGEST_LIST)
    entries, seen = np.empty(starts[-1], np.int32), np.zeros(len(counts), np.int64)
    for i in range(keys.shape[0]):
        for j in range(keys.shape[1]):
            key = keys[i, j]
            if key >= 0:
                slot = seen[key] * min(counts[key], _LONGEST_LIST) // counts[key]
                entries[starts[key] + slot] = i * 256 + bearings[i, j]
                seen[key] += 1
    return starts, entries


@compiled
def _tally(
    keys: np.ndarray,
    bearings: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    places: int,
) -> np.ndarray:
    """For each voter: the most weighted votes, and their target point and bearing. Shape (K, 3)."""
    winners = np.zeros((len(keys), 3))
    for i in range(len(keys)):
        votes = np.zeros(places * _BEARINGS, np.float32)
        for j in range(keys.shape[1]):
            key = keys[i, j]
            if key >= 0:
                weight = np.float32(weights[j])
                for entry in entries[starts[key] : starts[key + 1]]:
                    offset = (entry - np.int64(bearings[i, j])) & 255
                    votes[(entry >> 8) * _BEARINGS + offset // (256 // _BEARINGS)] += weight
        best = np.float32(0)
        for place in range(places):
            for bearing in range(_BEARINGS):  # neighbouring bins count together
                here = votes[place * _BEARINGS + bearing]
                after = votes[place * _BEARINGS + (bearing + 1) % _BEARINGS]
                if here + after > best:
                    best = here + after
                    winners[i, 0], winners[i, 1], winners[i, 2] = best, place, bearing + 0.5 + after / best
    return winners
