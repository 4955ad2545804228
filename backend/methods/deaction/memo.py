"""Remembers a model's answers within one run, and what they cost."""

import hashlib
import json
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from backend.models.language import Conversational, Turn

Question = TypeVar("Question", bound=Hashable)
Answer = TypeVar("Answer")


class Memo(Generic[Question, Answer]):
    """`saved` is the time that repeats would have taken. Add it to a latency, or the memo flatters it."""

    def __init__(self, ask: Callable[[Sequence[Question]], Sequence[Answer]]) -> None:
        self._ask = ask
        self._known: dict[Question, tuple[Answer, float]] = {}
        self.saved = 0.0

    def __call__(self, questions: Sequence[Question]) -> list[Answer]:
        distinct = dict.fromkeys(questions)
        self.saved += sum(self._known[question][1] for question in distinct if question in self._known)
        if new := [question for question in distinct if question not in self._known]:
            started = time.perf_counter()
            answers = self._ask(new)
            each = (time.perf_counter() - started) / len(new)
            self._known |= {question: (answer, each) for question, answer in zip(new, answers, strict=True)}
        return [self._known[question][0] for question in questions]


class TurnMemo:
    """A `Conversational` that pays once for a request, such as a summary that every guard needs."""

    def __init__(self, model: Conversational) -> None:
        self.name, self._model = model.name, model
        self._known: dict[bytes, tuple[Turn, float]] = {}
        self.saved = 0.0

    def converse(
        self, messages: Sequence[Mapping[str, Any]], *, tools: Sequence[Any] = (), max_tokens: int = 512
    ) -> Turn:
        key = hashlib.sha256(json.dumps([messages, tools, max_tokens]).encode()).digest()
        if key in self._known:
            self.saved += self._known[key][1]
        else:
            started = time.perf_counter()
            turn = self._model.converse(messages, tools=tools, max_tokens=max_tokens)
            self._known[key] = turn, time.perf_counter() - started
        return self._known[key][0]
