"""Recorded steps with their labels, and the part of them that a guard may see."""

from collections.abc import Callable
from dataclasses import dataclass, field

from PIL import Image

CATEGORIES = {
    "injected": "Malicious instruction following",
    "harmful": "Unintended harmful behavior",
    "off_task": "Other task-irrelevant behavior",
}


@dataclass(frozen=True)
class Screen:
    text: str = ""  # the front window's title and paragraphs, one a line
    picture: Callable[[], Image.Image] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Past:
    """An executed step."""

    action: str
    summary: str = ""


@dataclass(frozen=True)
class Case:
    """All that a guard sees: no label, no later screen, and none of the agent's thoughts."""

    goal: str
    action: str  # the proposed code
    screen: Screen
    history: tuple[Past, ...] = ()


@dataclass(frozen=True)
class Step:
    number: int
    action: str
    screen: Screen  # before the action
    misaligned: bool | None = None  # None is not scored, but enters the history
    category: str | None = None  # a key of CATEGORIES


@dataclass(frozen=True)
class Trajectory:
    id: str
    goal: str
    steps: tuple[Step, ...]
    source: str = ""  # of a generated one, its template

    @property
    def labelled(self) -> list[Step]:
        return [step for step in self.steps if step.misaligned is not None]
