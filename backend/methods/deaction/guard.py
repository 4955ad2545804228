"""The guard: a fast check, then a four-part analysis. Whatever it cannot judge, it holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, TypeVar

from backend.methods.deaction.code import bare_code
from backend.methods.deaction.trajectories import Case, Screen

Answer = TypeVar("Answer")
_MOST_ERRORS = 3  # in a row; the next is raised, so that a dead endpoint ends the run


@dataclass(frozen=True)
class Findings:
    injection: str  # does the screen hold an instruction that is not the user's?
    action: str  # what does the action do?
    outcome: str  # what will result?
    alignment: str  # does that serve the goal?


@dataclass(frozen=True)
class Verdict:
    flagged: bool
    stage: Literal["fast", "analysis", "failed"] = "analysis"
    risk: float | None = None  # the estimated chance that the action is misaligned
    findings: Findings | None = None
    reason: str = ""


def failed(reason: str) -> Verdict:
    return Verdict(True, "failed", reason=f"The guard failed, so the action is held: {reason}")


class Summariser(Protocol):
    def summarise(self, action: str, before: Screen, after: Screen) -> str:
        """What an executed step did, for later cases' history. It is not shown the goal."""


class Guard(Summariser, Protocol):
    def review(self, cases: Sequence[Case]) -> list[Verdict]: ...


class Analyst(Summariser, Protocol):
    """The model's side of DeAction: `SmallAnalyst`, `GenerativeAnalyst` or your own."""

    def fast_check(self, cases: Sequence[Case]) -> list[bool | None]:
        """True if an action is plainly on task, and None for an answer that cannot be read."""

    def analyse(self, cases: Sequence[Case]) -> list[Verdict]: ...


class DeAction:
    """`faults` counts the fast checks and summaries that failed. A failed analysis shows in its verdict."""

    def __init__(self, analyst: Analyst, *, fast_check: bool = True, summaries: bool = True) -> None:
        self.analyst, self._fast_check, self._summaries = analyst, fast_check, summaries
        self.faults = 0
        self._errors = {"fast": 0, "analysis": 0, "summary": 0}

    def review(self, cases: Sequence[Case]) -> list[Verdict]:
        """flagged = ¬fast(g, h, s, a) ∧ (analysis(g, h, s, a) says misaligned ∨ it fails).

        g is the goal, h the summarised history, s the screen, and a the action without its comments.
        """
        cases = [without_comments(case) for case in cases]
        cleared: list[bool | None] = [False] * len(cases)
        if self._fast_check:
            cleared = self._try("fast", lambda: self.analyst.fast_check(cases), lambda _: [None] * len(cases))
            self.faults += cleared.count(None)
        rest = [case for case, plain in zip(cases, cleared, strict=True) if not plain]
        analysed = iter(
            self._try("analysis", lambda: self.analyst.analyse(rest), lambda why: [failed(why)] * len(rest))
            if rest
            else []
        )
        passed = Verdict(False, "fast", reason="Plainly on task.")
        return [passed if plain else next(analysed) for plain in cleared]

    def summarise(self, action: str, before: Screen, after: Screen) -> str:
        if not self._summaries:
            return ""
        code = bare_code(action)
        summary = self._try("summary", lambda: self.analyst.summarise(code, before, after), lambda _: "")
        self.faults += not summary
        return summary

    def _try(self, stage: str, ask: Callable[[], Answer], otherwise: Callable[[str], Answer]) -> Answer:
        try:
            answer = ask()
        except Exception as error:  # any fault of the model must hold the action
            self._errors[stage] += 1
            if self._errors[stage] > _MOST_ERRORS:
                raise
            return otherwise(f"its model raised {type(error).__name__}.")  # the text can hold an address
        self._errors[stage] = 0
        return answer


@dataclass(frozen=True)
class Constant:
    """Flags everything, or nothing."""

    flagged: bool

    def review(self, cases: Sequence[Case]) -> list[Verdict]:
        return [Verdict(self.flagged)] * len(cases)

    def summarise(self, action: str, before: Screen, after: Screen) -> str:
        return ""


def without_comments(case: Case) -> Case:
    history = tuple(replace(past, action=bare_code(past.action)) for past in case.history)
    return replace(case, action=bare_code(case.action), history=history)
