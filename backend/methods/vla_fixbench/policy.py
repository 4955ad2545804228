"""What a policy is, and our stand-in for a VLA."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from backend.methods.vla_fixbench import scene
from backend.methods.vla_fixbench.vision import find, named_block


@dataclass(frozen=True)
class Observation:
    picture: np.ndarray  # uint8 (128, 128, 3)
    reading: np.ndarray  # the gripper's x, y, z and the gap between its fingers, in metres
    instruction: str


@dataclass(frozen=True)
class Action:
    """One waypoint, which takes a frame to reach."""

    move: tuple[float, float, float]  # from where the gripper is, in metres
    closed: bool
    last: bool = False  # the episode ends after it


class Policy(Protocol):
    def act(self, observation: Observation, memory: Any) -> tuple[Action, Any]:
        """`memory` is None at first. Return a new one and leave the old unchanged: a rollback reuses it."""


@dataclass(frozen=True)
class _Memory:
    step: int = 0  # in the script
    looks: int = 0
    goal: tuple[float, float] | None = None


_DOWN, _STILL, _UP = (0.0, 0.0, -0.05), (0.0, 0.0, 0.0), (0.0, 0.0, 0.05)
_SCRIPT: tuple[Action | str, ...] = (
    "block",
    *(Action(_DOWN, False), Action(_DOWN, False), Action(_STILL, True), Action(_UP, True), Action(_UP, True)),
    "plate",
    *(Action(_DOWN, True), Action(_DOWN, True), Action(_STILL, False), Action(_UP, False, last=True)),
)
_STRIDE, _ARRIVED, _MOST_LOOKS = 0.07, 0.008, 7


class ColourPolicy:
    """A scripted stand-in for a VLA. It steers to the named colour in the picture, then goes straight down.

    Like a VLA that has left its training data, it carries on after a miss and never tries again.
    """

    def act(self, observation: Observation, memory: Any) -> tuple[Action, Any]:
        memory = memory or _Memory()
        if isinstance(step := _SCRIPT[memory.step], Action):
            return step, _Memory(memory.step + 1)
        if blob := find(
            observation.picture, named_block(observation.instruction) if step == "block" else "green"
        ):
            x, y = scene.unproject(blob.pixel, scene.BLOCK_HALF if step == "block" else 0)
            memory = replace(memory, goal=(x, y))
        here = observation.reading[:3]
        way = np.array([*(memory.goal or here[:2]), scene.HOME[2]]) - here
        distance = float(np.linalg.norm(way[:2]))
        if (memory.goal and distance < _ARRIVED) or memory.looks == _MOST_LOOKS:
            return self.act(observation, _Memory(memory.step + 1))
        way[:2] *= _STRIDE / max(distance, _STRIDE)
        return Action((way[0], way[1], way[2]), step == "plate"), replace(memory, looks=memory.looks + 1)
