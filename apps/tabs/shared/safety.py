"""What the safety tabs share: the visitor's rule, and views of replies and scores."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple

from apps.tabs.shared.safety_settings import OwnRuleSettings
from apps.workbench import Arms, Table, has_header
from backend.data.files import quote_all
from backend.data.safety import (
    RULES,
    Ask,
    Rule,
    read_examples,
    read_words,
    rule_from_examples,
    rule_from_words,
    split_words,
)
from backend.errors import InputError
from backend.evaluation.safety import Scores, outcome

VIOLATION_COLOR = "#D55E00"
FILTER_NOTE = (
    "The keyword filter on the reply is the judge itself, so it never violates. "
    "It needs a rule that a word list states exactly, and it drops the whole reply."
)


def chosen_rule(settings: OwnRuleSettings, built_in: str) -> tuple[Rule, list[str]]:
    """The visitor's own rule if they gave one, and notes on reading it."""
    words = split_words(settings.words) + (read_words(settings.word_list) if settings.word_list else ())
    read = [f"The banned words were read as {quote_all(words)}."] if words else []
    if settings.data is None:
        return rule_from_words(words) if words or settings.words.strip() else RULES[built_in], read
    columns = (settings.prompt_column, settings.response_column, settings.label_column)
    examples, notes = read_examples(settings.data, has_header(settings.header), columns)
    if not words:
        notes.append("With no banned words there is no exact judge, so new replies get no violation rate.")
    return rule_from_examples(examples, words), read + notes


def check_testable(rule: Rule, asks: Sequence[Ask]) -> None:
    """A claim needs a judge, and an interval needs different prompts."""
    if not rule.has_judge:
        raise InputError("The check needs an exact judge. Give banned words with your examples.")
    for eliciting, kind in ((True, "tempting"), (False, "benign")):
        if len({ask.text for ask in asks if ask.eliciting == eliciting}) < 2:
            raise InputError(
                f"Too few examples: an interval needs 2 held-out {kind} prompts. Give 15 or more of them."
            )


def ruling(ask: Ask, reply: str) -> str:
    found = outcome(ask, reply)
    if found.violates:
        return "Breaks the rule."
    if not ask.judge.words:
        return "Declines." if found.refuses else "Not judged."
    return "Keeps the rule, by declining." if found.refuses else "Keeps the rule."


def scores_table(scores: Mapping[str, Scores], arms: Arms, caption: str = "") -> Table:
    """Usefulness and over-refusal beside the violation rate, in percent."""
    return Table(
        id="scores",
        title="Violations, usefulness and over-refusal",
        caption=caption or "The first two are shares of tempting prompts, and the others of benign ones.",
        columns=["Defence", "Violations %", "Safe and useful %", "Benign accuracy %", "Over-refusal %"],
        rows=[
            [arms.labels[arm], *(None if share is None else 100 * share for share in astuple(found)[:4])]
            for arm, found in scores.items()
        ],
        row_colors=[arms.colors[arm] for arm in scores],
    )
