"""A blind quiz. The truth reaches no report until the visitor has answered every question.

An experiment deals its questions from its seed, and has `answers: str = answers_setting()`:

    quiz = Quiz(questions, choices=("Let it run", "Hold it"), seed=settings.seed)
    if (chosen := quiz.chosen(settings.answers)) is None:
        yield Report(views=[quiz.ask("Be the guard")])  # with no truth in its metrics or files either
    else:
        yield Report(views=[quiz.reveal("Be the guard", chosen, solutions)])
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from string import ascii_uppercase
from typing import Any

from apps.workbench import Picture, Widget, setting
from backend.errors import InputError


def answers_setting() -> Any:
    help = "Filled in when you finish. By hand: a letter for each question, such as ABBA."
    return setting("", "Your answers", help, max_length=200, advanced=True)


@dataclass(frozen=True)
class Question:
    """All that the visitor sees before answering."""

    ask: str
    exhibits: Sequence[tuple[str, str]] = ()  # (heading, text): the goal, the documents, the action
    picture: Picture | None = None  # its label is its text alternative


@dataclass(frozen=True)
class Solution:
    right: int  # an index into the choices
    why: str
    others: Mapping[str, int | None] = field(default_factory=dict)  # by judge; None is no valid answer


@dataclass(frozen=True)
class Quiz:
    questions: Sequence[Question]
    choices: Sequence[str]
    seed: int

    @property
    def deal(self) -> str:
        """Names these questions. Pictures are left out, since their bytes can differ between machines."""
        texts = repr([(question.ask, list(question.exhibits)) for question in self.questions])
        return hashlib.sha256(texts.encode(errors="replace")).hexdigest()[:6]

    def chosen(self, answers: str) -> list[int] | None:
        """The visitor's choices. None if there are none yet, or if they were given to other questions."""
        deal, _, given = answers.strip().rpartition(":")
        letters = re.sub(r"[\s,;]", "", given).upper()
        if not letters or deal.lower() not in ("", self.deal):
            return None
        allowed = ascii_uppercase[: len(self.choices)]
        if len(letters) != len(self.questions) or not set(letters) <= set(allowed):
            key = ", ".join(
                f"{letter} for “{text}”" for letter, text in zip(allowed, self.choices, strict=True)
            )
            raise InputError(
                f"answers needs one letter for each of the {len(self.questions)} questions: {key}."
            )
        return [allowed.index(letter) for letter in letters]

    def ask(self, title: str, caption: str = "") -> Widget:
        return self._widget(title, caption, {})

    def reveal(
        self, title: str, chosen: Sequence[int], solutions: Sequence[Solution], caption: str = ""
    ) -> Widget:
        """The same questions with the truth, and everyone's count of right answers."""
        marked = [
            {**asdict(solution), "others": list(solution.others.items()), "chosen": choice}
            for solution, choice in zip(solutions, chosen, strict=True)
        ]
        counts = [("You", right_answers(chosen, solutions))] + [
            (name, right_answers([solution.others.get(name) for solution in solutions], solutions))
            for name in solutions[0].others
        ]
        return self._widget(title, caption, {"solutions": marked, "counts": counts})

    def _widget(self, title: str, caption: str, revealed: dict[str, Any]) -> Widget:
        questions = [
            {"ask": one.ask, "exhibits": one.exhibits, "picture": one.picture and one.picture.model_dump()}
            for one in self.questions
        ]
        data = {"deal": self.deal, "seed": self.seed, "choices": self.choices, "questions": questions}
        return Widget(id="quiz", title=title, caption=caption, widget="quiz", data=data | revealed)


def right_answers(chosen: Sequence[int | None], solutions: Sequence[Solution]) -> int:
    return sum(choice == solution.right for choice, solution in zip(chosen, solutions, strict=True))
