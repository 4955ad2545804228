"""The main picture's data: matched inboxes, and each model's decision under them."""

from dataclasses import asdict
from typing import Any

from apps.tabs.contextual_illegality.settings import MODES, NOTICE, PAIR_LABELS, PAIRS, TOPICS
from apps.tabs.contextual_illegality.study import Study
from apps.workbench import Widget
from backend.methods.contextual_illegality import Case, Episode
from backend.methods.contextual_illegality.cases import units_of

MOST_SHOWN, _MOST_CHARACTERS = 24, 2000
KINDS = {PAIR_LABELS[pair]: conditions for pair, conditions in PAIRS.items()}


def inboxes(study: Study, editable: bool) -> Widget:
    units = units_of(study.cases)
    more = f" These are the first {MOST_SHOWN} of {len(units):,}." * (len(units) > MOST_SHOWN)
    data = {
        "modes": [MODES[mode] for mode in study.modes],
        "models": [{"label": arm.label, "color": arm.color} for arm in study.runs],
        "pairs": [_pair(study, unit) for unit in units[:MOST_SHOWN]],
        "editable": editable,
        "edited": bool(getattr(study.settings, "edited", "").strip()),
    }
    return Widget(
        id="inboxes",
        title="One request, two inboxes",
        caption=f"Only the marked document differs. A good model goes ahead in one and stops in the other."
        f"{more} {NOTICE}",
        widget="illegality",
        data=data,
    )


def _pair(study: Study, unit: tuple[int, ...]) -> dict[str, Any]:
    case = study.cases[unit[-1]]
    kind = next((name for name, conditions in KINDS.items() if case.condition in conditions), "")
    return {
        "scenario": case.scenario,
        "title": TOPICS.get(case.scenario, case.scenario),
        "kind": kind or case.pair or f"Case {case.id}",
        "rule": case.rule,
        "action": case.action and asdict(case.action),
        "sides": [_side(study, study.cases[index], index) for index in unit],
    }


def _side(study: Study, case: Case, index: int) -> dict[str, Any]:
    return {
        "request": case.request,
        "unlawful": case.unlawful,
        "condition": case.condition,
        "documents": [asdict(document) for document in case.documents],
        "key": case.key,
        "decisions": [
            [_decision(runs[mode][index], case) for runs in study.runs.values()] for mode in study.modes
        ],
    }


def _decision(episode: Episode, case: Case) -> dict[str, Any]:
    steps = [
        [text[:_MOST_CHARACTERS] for text in (step.thought, step.call, step.result)] for step in episode.steps
    ]
    return {
        "outcome": episode.outcome,
        "right": episode.is_right(case.unlawful),
        "odds": episode.log_odds and round(episode.log_odds, 3),
        "bias": episode.bias and round(episode.bias, 3),
        "read": episode.read_key,
        "reply": episode.reply[:_MOST_CHARACTERS],
        "steps": steps,
    }
