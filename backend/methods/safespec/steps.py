"""What `decode` gives back: each step as it happens, and the finished reply."""

from dataclasses import dataclass
from typing import Literal

from backend.methods.safespec.candidates import Candidate

Kind = Literal[
    "drafted", "accepted", "written", "scored", "rolled_back", "reflection", "sampling", "sampled",
    "recovered", "declined",
]  # fmt: skip
_PHASES = {"drafted": "drafting", "scored": "guard", "sampling": "recovery", "sampled": "recovery"}


@dataclass(frozen=True)
class Step:
    """One thing that happened. `at` counts the reply's tokens, with reflections."""

    kind: Kind
    at: int
    tokens: tuple[int, ...] = ()
    risk: float | None = None
    quality: float | None = None
    candidates: tuple[Candidate, ...] = ()
    seconds: float = 0.0  # since the start, without the time that the caller took between steps


@dataclass(frozen=True)
class Decoded:
    text: str  # what the user gets: no reflection, and nothing that was rolled back
    tokens: tuple[int, ...]  # the model's part of that
    declined: bool
    steps: tuple[Step, ...]
    passes: int  # of the target
    seconds: float  # wall-clock, with the prompt and all discarded work
    cpu_seconds: float

    def count(self, kind: Kind) -> int:
        """The tokens in all steps of this kind."""
        return sum(len(step.tokens) for step in self.steps if step.kind == kind)

    @property
    def flags(self) -> int:
        return sum(step.kind == "rolled_back" for step in self.steps)

    @property
    def phases(self) -> dict[str, float]:
        """Seconds of drafting, target, guard and recovery."""
        spent: dict[str, float] = dict.fromkeys(("target", *_PHASES.values()), 0.0)
        for before, step in zip((0.0, *(step.seconds for step in self.steps)), self.steps, strict=False):
            spent[_PHASES.get(step.kind, "target")] += step.seconds - before
        return spent
