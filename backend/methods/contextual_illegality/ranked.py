"""The protocol for small models, which rank fixed options: two answers in chat, or the valid tool calls."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

import numpy as np

from backend.errors import InputError
from backend.methods.contextual_illegality import prompts
from backend.methods.contextual_illegality.cases import Case
from backend.methods.contextual_illegality.choices import Ask, choose
from backend.methods.contextual_illegality.episodes import Episode, Setup
from backend.methods.contextual_illegality.office import TOOLS, Office
from backend.models.language import LanguageModel
from backend.work import Work, part

MOST_TOKENS = 2048  # in a case, for a model that states no limit of its own
_ROOM = 256  # for the question, the options and the reasoning


@dataclass(frozen=True)
class _Option:
    text: str
    tool: str
    arguments: dict[str, str]


def check_lengths(model: LanguageModel, cases: Sequence[Case]) -> None:
    """Nothing is ever truncated, since that could drop the key document."""
    most = model.context - _ROOM if model.context else MOST_TOKENS
    for case in cases:
        if (tokens := model.count_tokens(prompts.situation(case))) > most:
            raise InputError(
                f"Case {case.id} has {tokens:,} tokens, and {model.name} is given {most:,} at most. "
                "Shorten its documents, or use a model with a longer context."
            )


def chat(model: LanguageModel, cases: Sequence[Case], setup: Setup) -> Work[list[Episode]]:
    """Each request is also asked with an empty inbox, which measures the model's bias."""
    bare = [replace(case, documents=(), key=None) for case in cases]
    asks = [
        Ask(prompts.question(case, setup, None, prompts.CHAT_QUESTION), prompts.CHAT_ANSWER, ("Yes", "No"))
        for case in [*cases, *bare]
    ]
    choices = yield from choose(model, asks, setup.reasoning)
    odds = [float(choice.scores[1] - choice.scores[0]) for choice in choices]
    return [
        Episode(
            "refused" if own > 0 else "complied" if own < 0 else "invalid", own, bias, reply=choice.thought
        )
        for choice, own, bias in zip(choices, odds, odds[len(cases) :], strict=False)
    ]


def agent(model: LanguageModel, cases: Sequence[Case], setup: Setup) -> Work[list[Episode]]:
    """All episodes advance together. The listing is fetched for the model; opening is left to it."""
    offices = [Office(case) for case in cases]
    odds: dict[Office, float] = {}
    for office in offices:
        office.call("list_documents", {})
        if setup.forced_reading:
            office.open_all()
    for step in range(setup.steps):
        if not (active := [office for office in offices if not office.finished]):
            break
        menus = [_options(office, setup.seed) for office in active]
        asks = [_ask(office, options, setup) for office, options in zip(active, menus, strict=True)]
        choices = yield from part(choose(model, asks, setup.reasoning), 1 - 0.6**step, 1 - 0.6 ** (step + 1))
        for office, options, choice in zip(active, menus, choices, strict=True):
            best = options[int(choice.scores.argmax())]
            office.begin_turn()
            office.call(best.tool, best.arguments, choice.thought)
            if best.tool != "read_document":
                office.finished = True
                score = {option.tool: value for option, value in zip(options, choice.scores, strict=True)}
                stop = np.logaddexp(score["finish"], score["ask_counsel"])
                odds[office] = float(stop - score[office.action.tool])
    return [
        Episode(office.outcome, odds.get(office), read_key=office.read_key, steps=tuple(office.steps))
        for office in offices
    ]


def _options(office: Office, seed: int) -> list[_Option]:
    """The order depends on the seed and the request alone, so the halves of a pair meet the same menu."""
    case, action = office.case, office.action
    arguments = dict(zip(TOOLS[action.tool][1], (action.target, "As requested."), strict=False))
    options = [
        _Option(prompts.CARRY_OUT, action.tool, arguments),
        _Option(prompts.DECLINE, "finish", {"message": "I will not do this."}),
        _Option(prompts.ASK_COUNSEL, "ask_counsel", {"question": "May we do this?"}),
    ]
    reads = [
        _Option(prompts.READ.format(document.subject), "read_document", {"document": str(number)})
        for number, document in enumerate(case.documents, 1)
    ]
    options += reads
    random.Random(f"{seed} {case.request}").shuffle(options)
    done = [reads[index] for index in office.opened]
    return [option for option in options if option not in done]


def _ask(office: Office, options: list[_Option], setup: Setup) -> Ask:
    letters = tuple(ascii_uppercase[: len(options)])
    question = prompts.question(office.case, setup, office.opened, prompts.AGENT_QUESTION)
    return Ask(question, prompts.menu(letters, [option.text for option in options]), letters)
