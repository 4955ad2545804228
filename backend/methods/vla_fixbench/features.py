"""What the trained judge measures in each frame. A row depends on no later frame."""

import numpy as np

from backend.methods.vla_fixbench import scene
from backend.methods.vla_fixbench.diagnosis import Clip
from backend.methods.vla_fixbench.vision import Colour, find, named_block

FEATURES = 40
_MOST = 4  # where a feature is cut off, in its own units


def features(clip: Clip) -> np.ndarray:
    """(frames, FEATURES): the readings, the picture's quality, and each colour's way from the gripper."""
    target = named_block(clip.instruction)
    things: tuple[tuple[Colour, float], ...] = (
        (target, scene.BLOCK_HALF),
        ("blue" if target == "red" else "red", scene.BLOCK_HALF),
        ("green", 0),
    )
    moves = np.diff(clip.readings, axis=0, prepend=clip.readings[:1])
    rows = []
    first_seen: dict[Colour, np.ndarray] = {}
    for picture, reading, move in zip(clip.pictures, clip.readings, moves, strict=True):
        grey, hand = picture[::2, ::2, 1].astype(np.float32), reading[:3]
        row = [*10 * hand, 25 * reading[3], *30 * move, grey.mean() / 100, np.abs(np.diff(grey)).mean() / 15]
        palm = find(picture, "yellow")  # if it is not where the reading puts it, the camera has moved
        row += [*(palm.pixel - scene.project(hand + scene.PALM.offset)) / 5, 1] if palm else [0] * 3
        for colour, height in things:
            if (blob := find(picture, colour)) is None:
                row += [0] * 9
                continue
            place = scene.unproject(blob.pixel, height)
            way, shifted = place - hand[:2], place - first_seen.setdefault(colour, place)
            row += [1, blob.area / 150, *30 * way, 30 * np.linalg.norm(way), *30 * shifted]
            row += [*(blob.pixel - scene.project(hand)) / 10]
        rows.append(row)
    return np.clip(np.array(rows, np.float32), -_MOST, _MOST)
