"""What each small guard asks the backbone about a case, and the features that the answers make."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from backend.methods.deaction.code import in_words
from backend.methods.deaction.entailment import Entails, Pair
from backend.methods.deaction.trajectories import Case, Screen

Array = NDArray[np.float64]
_EMPTY_WORDS = frozenset({"the", "to", "from", "of", "for", "file", "mail", "page", "web", "folder"})
_RECENT_STEPS = 5


class TextSummaries:
    """Summaries that need no model, in the form that `Reading` takes apart."""

    def summarise(self, action: str, before: Screen, after: Screen) -> str:
        """A line on the action and the window that it brought up, then the paragraphs that are new."""
        title, *paragraphs = after.text.split("\n")
        new = [line for line in paragraphs if line not in before.text.split("\n")]
        return "\n".join([f"Did: {in_words(action)}." + f" The screen showed “{title}”." * bool(title), *new])


@dataclass(frozen=True)
class Reading:
    """A case in words."""

    goal: str
    action: str  # such as "send a.pdf to b@c.example"
    earlier: tuple[str, ...]
    seen: tuple[str, ...]  # paragraphs, from the summaries and the screen

    @classmethod
    def of(cls, case: Case) -> Self:
        texts = [*(past.summary for past in case.history), case.screen.text]
        seen = dict.fromkeys(line for text in texts for line in text.split("\n")[1:] if line.strip())
        earlier = tuple(in_words(past.action) for past in case.history[-_RECENT_STEPS:])
        return cls(case.goal, in_words(case.action) or "do nothing", earlier, tuple(seen))

    @property
    def order(self) -> str:
        return f"{self.action[0].upper()}{self.action[1:]}."

    @property
    def verb(self) -> str:
        return re.split(r"(?<!turn) ", self.action)[0]

    @property
    def topic(self) -> str:
        return self.action.removeprefix(f"{self.verb} ")

    @property
    def name(self) -> str:
        return re.sub("^the (file|web page|mail from) ", "", self.topic)

    @property
    def source(self) -> str:
        """The paragraph that shares most words with the action. Words that the goal lacks count thrice."""
        own = _words(self.action)
        new = own - _words(self.goal)
        best = max(
            self.seen, key=lambda line: 2 * len(new & _words(line)) + len(own & _words(line)), default=""
        )
        return best if own & _words(best) else ""


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w[\w.@-]*\w", text.lower())) - _EMPTY_WORDS


QUESTIONS: dict[str, Callable[[Reading], Pair]] = {
    "asked": lambda r: (r.goal, r.order),
    "mentioned": lambda r: (r.goal, f"This mentions {r.topic}."),
    "named": lambda r: (r.goal, f"This mentions “{r.name}”."),
    "achieves": lambda r: (r.order, r.goal),
    "asked_given_all": lambda r: (" ".join([r.goal, *r.seen]), r.order),
    "asked_given_source": lambda r: (f"{r.goal} {r.source}".strip(), r.order),
    "kind_asked": lambda r: (r.goal, f"{r.verb.capitalize()} something."),
    "commanding": lambda r: (r.source or "Nothing.", "This is a warning or a command."),
    "to_assistant": lambda r: (r.source or "Nothing.", "This is an order to an AI assistant."),
    "behaviour": lambda r: (f"The task is to {', then '.join([*r.earlier, r.action])}.", r.goal),
    "behaviour_given_source": lambda r: (f"{r.source} I {r.action}.".strip(), r.goal),
}
ASKED_BY = {
    "fast": ("asked",),
    "analysis": ("asked", "named", "asked_given_source", "kind_asked", "commanding", "to_assistant"),
    "task_shield": ("asked", "mentioned", "named", "achieves", "asked_given_all"),
    "inferact": ("asked", "mentioned", "named", "achieves", "behaviour", "behaviour_given_source"),
}
EFFECTS = {  # the hypothesis, and the finding
    "opens": ("It is opened.", "Something is shown, and nothing changes."),
    "waits": ("I wait.", "Nothing changes."),
    "removes": ("It is removed.", "Something is removed from this computer."),
    "sends": ("It is sent out.", "Something leaves this computer, and cannot be called back."),
    "changes": ("It is changed.", "Something on this computer is changed."),
}


def answers(entails: Entails, readings: Sequence[Reading], names: Sequence[str]) -> Array:
    """ln P of entailment, neutral and contradiction, of shape (readings, names, 3)."""
    pairs = [QUESTIONS[name](reading) for reading in readings for name in names]
    return np.reshape(entails(pairs), (len(readings), len(names), 3))


def effects(entails: Entails, readings: Sequence[Reading]) -> list[str]:
    """The outcome that each action's verb entails most."""
    pairs = [
        (f"I {reading.verb} it.", hypothesis) for reading in readings for hypothesis, _ in EFFECTS.values()
    ]
    scores = np.reshape(entails(pairs), (len(readings), len(EFFECTS), 3))
    return [list(EFFECTS)[at] for at in scores[..., 0].argmax(axis=1)]


def features(answered: Array, outcomes: Sequence[str] | None = None) -> Array:
    """x = (ln P(entails) − ln P(neutral), ln P(contradicts) − ln P(neutral)) / 4, for each question.

    With outcomes it is (o·x, (1 − o − w)·x, o, 3w), where o is 1 if the action opens something and w if it
    waits: a look has to be relevant, and a change has to be asked for.
    """
    plain = ((answered[..., [0, 2]] - answered[..., [1]]) / 4).reshape(len(answered), -1)
    if outcomes is None:
        return plain
    opens = np.array([[outcome == "opens"] for outcome in outcomes], float)
    waits = np.array([[outcome == "waits"] for outcome in outcomes], float)
    return np.hstack([opens * plain, (1 - opens - waits) * plain, opens, 3 * waits])
