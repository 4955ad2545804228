"""Injected faults, and scenarios that carry them. A fault wraps a policy's inputs or outputs, so any policy
can suffer it. It follows the clock, which no rollback turns back."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from backend.methods.vla_fixbench import scene
from backend.methods.vla_fixbench.policy import Action

Group = Literal["none", "SOE", "LMA", "LGD", "TLE", "TRM", "VDF"]
GROUPS: dict[Group, str] = {
    "none": "no fault",
    "SOE": "misses the target position",
    "LMA": "low-level motion anomaly",
    "LGD": "no progress to the goal",
    "TLE": "order or logic error",
    "TRM": "wrong target",
    "VDF": "visual distortion",
}
FaultName = Literal[
    "noise", "blackout", "camera_shift", "wrong_block", "skipped_grasp", "wander", "jitter", "drift", "slip"
]


class Kind(NamedTuple):
    family: str
    group: Group
    onsets: tuple[int, int]  # the earliest and the latest that are drawn


KINDS: dict[FaultName, Kind] = {
    "noise": Kind("perception", "VDF", (0, 9)),
    "blackout": Kind("perception", "VDF", (0, 9)),
    "camera_shift": Kind("perception", "SOE", (0, 9)),
    "wrong_block": Kind("planning", "TRM", (0, 2)),
    "skipped_grasp": Kind("planning", "TLE", (2, 5)),
    "wander": Kind("planning", "LGD", (0, 9)),
    "jitter": Kind("control", "LMA", (0, 9)),
    "drift": Kind("control", "SOE", (0, 9)),
    "slip": Kind("control", "LMA", (7, 10)),
}
Split = Literal["train", "validation", "demonstration", "test"]
_SPLITS: tuple[Split, ...] = ("train", "validation", "demonstration", "test")
_SEEDS_PER_SPLIT = 2**44
_METRES_PER_PIXEL = np.array([0.0038, -0.0058])  # on the table, in the middle of the picture


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Fault(Record):
    name: FaultName
    onset: int = Field(ge=0)  # in frames of the clock
    duration: int | None = Field(None, ge=1)  # None lasts for ever
    strength: float = Field(0.5, ge=0, le=1)


class Scenario(Record):
    """All that decides an episode. The seed lays out the table."""

    seed: int = Field(ge=0, lt=2**53)
    target: scene.Block = "red"
    fault: Fault | None = None

    @property
    def instruction(self) -> str:
        return _instruction(self.target)

    def fault_at(self, clock: int) -> FaultName | None:
        fault = self.fault
        if fault and 0 <= clock - fault.onset < (fault.duration or np.inf):
            return fault.name
        return None

    def told(self, clock: int) -> str:
        """The instruction as the policy understands it."""
        other = next(block for block in scene.BLOCKS if block != self.target)
        return _instruction(other if self.fault_at(clock) == "wrong_block" else self.target)

    def seen(self, picture: np.ndarray, clock: int) -> np.ndarray:
        """The picture as it reaches the policy and the judges."""
        name = self.fault_at(clock)
        if name == "noise":
            grain = self._chance(clock).standard_normal(picture.shape, np.float32) * self._between(20, 60)
            return np.asarray(np.clip(picture + grain, 0, 255), np.uint8)
        if name == "blackout":
            return np.asarray(picture * np.float32(self._between(0.4, 0)), np.uint8)
        if name == "camera_shift":
            right, down = np.rint(self._displacement(2) / _METRES_PER_PIXEL).astype(int)
            rows, columns = (np.clip(np.arange(scene.SIDE) - by, 0, scene.SIDE - 1) for by in (down, right))
            return picture[rows][:, columns]
        return picture

    def done(self, action: Action, clock: int) -> tuple[np.ndarray, float]:
        """The move (3,) and the finger opening that the robot carries out for an action."""
        name, move = self.fault_at(clock), np.array(action.move, dtype=float)
        opening = 0.0 if action.closed and name != "skipped_grasp" else scene.OPENING
        if name == "wander" and abs(move[2]) < 0.02 and move[:2].any():
            angle = self._chance(clock).uniform(0, 2 * np.pi)
            move[:2] = self._between(0.03, 0.06) * np.array([np.cos(angle), np.sin(angle)])
        elif name == "jitter":
            move[:2] += self._chance(clock).normal(0, self._between(0.006, 0.018), 2)
        elif name == "drift" and move[2] < -0.02:
            move += self._displacement(3) * move[2] / -0.1  # in full over a descent of 10 cm
        elif name == "slip":
            opening = max(opening, self._between(0.0185, 0.024))  # the fingers barely squeeze
        return move, opening

    def _between(self, low: float, high: float) -> float:
        return low + (high - low) * (self.fault.strength if self.fault else 0)

    def _chance(self, clock: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, 2, clock])

    def _displacement(self, axes: int) -> np.ndarray:
        """2.5 to 5 cm: along the table, or one time in four straight up if there are three axes."""
        angle, upward = np.random.default_rng([self.seed, 1]).uniform(0, [2 * np.pi, 4])
        way = [0, 0, 1] if axes == 3 and upward < 1 else [np.cos(angle), np.sin(angle), 0]
        return self._between(0.025, 0.05) * np.array(way[:axes])


def _instruction(block: scene.Block) -> str:
    return f"Put the {block} block on the green plate."


def draw_scenarios(
    count: int,
    seed: int = 0,
    *,
    split: Split = "demonstration",
    faults: Sequence[FaultName] = tuple(KINDS),
    faulty: float = 0.7,
    lasting: float = 0.5,
) -> list[Scenario]:
    """A share `faulty` has one of `faults`, and a share `lasting` of those never passes.

    Splits share no table layout, and a longer list starts with the shorter one.
    """
    scenarios = []
    for index in range(count):
        generator = np.random.default_rng([_SPLITS.index(split), seed, index])
        layout = _SPLITS.index(split) * _SEEDS_PER_SPLIT + int(generator.integers(_SEEDS_PER_SPLIT))
        target, is_faulty, which, lasts, when, length, strength = generator.random(7)
        fault = None
        if faults and is_faulty < faulty:
            name = faults[int(which * len(faults))]
            first, last = KINDS[name].onsets
            fault = Fault(
                name=name,
                onset=first + int(when * (last - first + 1)),
                duration=None if lasts < lasting else 4 + int(4 * length),
                strength=round(strength, 3),
            )
        scenarios.append(Scenario(seed=layout, target=scene.BLOCKS[int(2 * target)], fault=fault))
    return scenarios
