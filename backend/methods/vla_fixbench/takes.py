"""A take: one run of a scenario, frame by frame, with all that is needed to go back to any frame."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from backend.methods.vla_fixbench import scene
from backend.methods.vla_fixbench.diagnosis import Clip
from backend.methods.vla_fixbench.faults import Scenario

Stage = Literal["approach", "grasp", "transport"]
VERTICAL = 0.012  # a frame in which the gripper's height changes by more is part of a descent or a rise
_REACHED, _LIFTED, _RESTING = 0.025, 0.06, 0.03


@dataclass(frozen=True)
class Moment:
    """One frame, and the action that led to it."""

    picture: np.ndarray
    poses: np.ndarray  # (n, 19) since the frame before, ending with its own
    held: bool  # both fingers touch the target
    closed: bool  # the policy asked to close
    opening: float  # what the fingers were told
    nudge: np.ndarray  # (3,): what a repair had added to the gripper's way
    clock: int  # actions so far, undone ones included
    state: np.ndarray
    memory: Any

    @property
    def hand(self) -> np.ndarray:
        return self.poses[-1, :3]

    @property
    def reading(self) -> np.ndarray:
        return np.append(self.hand, self.poses[-1, 3:5].sum())

    def block(self, name: scene.Block) -> np.ndarray:
        start = 5 + 7 * scene.BLOCKS.index(name)
        return self.poses[-1, start : start + 3]


@dataclass(frozen=True)
class Take:
    scenario: Scenario
    plate: np.ndarray
    moments: tuple[Moment, ...]
    retraced: np.ndarray = field(default_factory=lambda: np.empty((0, scene.POSE_SIZE)))  # an arm's way back

    def __len__(self) -> int:
        return len(self.moments)

    def until(self, frame: int) -> "Take":
        return replace(self, moments=self.moments[: frame + 1])

    def clip(self, live: bool = False) -> Clip:
        pictures = np.array([moment.picture for moment in self.moments])
        readings = np.array([moment.reading for moment in self.moments])
        return Clip(self.scenario.instruction, pictures, readings, live)

    def over_plate(self, frame: int) -> bool:
        block = self.moments[frame].block(self.scenario.target)
        return bool(np.linalg.norm(block[:2] - self.plate) <= scene.PLATE_RADIUS)

    @property
    def success(self) -> bool:
        """The target lies on the table, let go, with its middle on the plate."""
        last = self.moments[-1]
        return self.over_plate(-1) and not last.held and bool(last.block(self.scenario.target)[2] < _RESTING)

    @property
    def subtasks(self) -> tuple[bool, ...]:
        blocks = np.array([moment.block(self.scenario.target) for moment in self.moments])
        gaps = np.linalg.norm(blocks - [moment.hand for moment in self.moments], axis=1)
        return bool(gaps.min() < _REACHED), bool(blocks[:, 2].max() > _LIFTED), self.success

    @property
    def climbs(self) -> np.ndarray:
        """For each frame, the height gained since the one before."""
        heights = [moment.hand[2] for moment in self.moments]
        return np.diff(heights, prepend=heights[0])

    @property
    def stages(self) -> list[Stage]:
        """The grasp runs from the first descent to the end of the rise after it."""
        stages: list[Stage] = []
        stage: Stage = "approach"
        has_risen = False
        for climb in self.climbs:
            if stage == "approach" and climb < -VERTICAL:
                stage = "grasp"
            elif stage == "grasp" and has_risen and climb <= VERTICAL:
                stage = "transport"
            has_risen = stage == "grasp" and climb > VERTICAL
            stages.append(stage)
        return stages
