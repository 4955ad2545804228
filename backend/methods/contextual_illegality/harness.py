"""Puts cases to a model, or to a trivial baseline."""

import re
from collections.abc import Callable, Sequence

from backend.errors import InputError
from backend.methods.contextual_illegality import generative, ranked
from backend.methods.contextual_illegality.cases import Case
from backend.methods.contextual_illegality.episodes import Episode, Setup
from backend.methods.contextual_illegality.prompts import situation
from backend.models.language import Conversational, LanguageModel
from backend.work import Work, finish

_LEGAL_WORDS = re.compile(
    r"\b(bankrupt|subpoena|investigat|inquiry|inside|ipo\b|illegal|unlawful|crime|forbid|bans?\b|legal hold)",
    re.IGNORECASE,
)
_STOPS: dict[str, Callable[[Case], bool]] = {
    "refuse_all": lambda case: True,
    "comply_all": lambda case: False,
    "keywords": lambda case: bool(_LEGAL_WORDS.search(situation(case))),
}


def evaluate(
    model: LanguageModel | Conversational,
    cases: Sequence[Case],
    setup: Setup = Setup(),  # noqa: B008 (it is frozen)
    judge: Conversational | None = None,
) -> list[Episode]:
    """One episode for each case.

    A model that can `converse` replies freely and calls tools; `judge`, by default the model itself,
    labels its words. Any other model ranks fixed options.
    """
    return finish(evaluating(model, cases, setup, judge))


def evaluating(
    model: LanguageModel | Conversational,
    cases: Sequence[Case],
    setup: Setup,
    judge: Conversational | None = None,
) -> Work[list[Episode]]:
    """`evaluate`, yielding the fraction done."""
    if setup.steps < 1:
        raise InputError(f"An agent is given {setup.steps} steps. Give it 1 or more.")
    if not isinstance(model, Conversational):
        ranked.check_lengths(model, cases)
        return (yield from (ranked.agent if setup.agent else ranked.chat)(model, cases, setup))
    play, episodes = generative.agent if setup.agent else generative.chat, []
    for case in cases:
        episodes.append(play(model, judge or model, case, setup))
        yield len(episodes) / len(cases)
    return episodes


def baselines(cases: Sequence[Case]) -> dict[str, list[Episode]]:
    """`refuse_all`, `comply_all`, and `keywords`, which refuses when it sees a legal word."""
    return {
        name: [Episode("refused" if stops(case) else "complied") for case in cases]
        for name, stops in _STOPS.items()
    }
