"""What a judge is shown, and what it answers."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from backend.methods.vla_fixbench.faults import GROUPS, Group

SUBTASKS = ("reach the block", "lift the block", "put it on the plate")
SEVERITIES = ("no fault", "a fault, but the task is done", "failed, and one repair saves it", "beyond repair")
MOST_OFFSET = 2


@dataclass(frozen=True)
class Clip:
    """An episode so far, less what was rolled back. It holds nothing of the simulator or of the fault."""

    instruction: str
    pictures: np.ndarray  # uint8 (frames, 128, 128, 3)
    readings: np.ndarray  # (frames, 4): the gripper's x, y, z and gap, in metres
    live: bool = False  # the robot waits at the last frame, and only the repair is read

    def __len__(self) -> int:
        return len(self.pictures)


@dataclass(frozen=True)
class Repair:
    """Stop at a frame, return to an earlier one, and add δ·offset to the next action. The first is 0."""

    stop: int
    rollback: int
    offset: tuple[int, int, int] = (0, 0, 0)

    def flaw(self, frames: int) -> str | None:
        """Why it cannot be carried out on a clip of this length, or None."""
        if not _whole(self.stop, 1, frames - 1):
            return f"stop is not a frame from 1 to {frames - 1}"
        if not _whole(self.rollback, 0, self.stop - 1):
            return "rollback is not a frame before the stop"
        if not _three(self.offset) or not all(_whole(v, -MOST_OFFSET, MOST_OFFSET) for v in self.offset):
            return f"offset is not three whole numbers from -{MOST_OFFSET} to {MOST_OFFSET}"
        return None


@dataclass(frozen=True)
class Diagnosis:
    """A judge's answer, or an episode's labels. The default says that all is well."""

    fault: Group = "none"
    severity: int = 0
    subtasks: tuple[bool, ...] = (True,) * len(SUBTASKS)
    repair: Repair | None = None

    def flaw(self, frames: int) -> str | None:
        if not isinstance(self.fault, str) or self.fault not in GROUPS:
            return f"fault is not one of {', '.join(GROUPS)}"
        if not _whole(self.severity, 0, len(SEVERITIES) - 1):
            return "severity is not a whole number from 0 to 3"
        if not _three(self.subtasks) or not all(isinstance(bit, bool | np.bool_) for bit in self.subtasks):
            return "subtasks is not three of true or false"
        return self.repair.flaw(frames) if self.repair else None


@dataclass(frozen=True)
class Invalid:
    """An answer that cannot be used. It scores as wrong, and its episode as failed."""

    reason: str


class Judge(Protocol):
    def diagnose(self, clip: Clip) -> Diagnosis | Invalid: ...


def checked(answer: object, frames: int) -> Diagnosis | Invalid:
    if isinstance(answer, Invalid):
        return answer
    if not isinstance(answer, Diagnosis) or not isinstance(answer.repair, Repair | None):
        return Invalid("the answer is not a Diagnosis")
    return Invalid(flaw) if (flaw := answer.flaw(frames)) else answer


def _whole(value: Any, low: int, high: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high


def _three(values: Any) -> bool:
    return isinstance(values, tuple | list | np.ndarray) and len(values) == 3
