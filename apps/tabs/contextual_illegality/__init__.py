"""Contextual illegality: routine requests that the circumstances make unlawful."""

from pathlib import Path

from apps.tabs.contextual_illegality.settings import (
    MODELS,
    PAIRS,
    SMALL_MODELS,
    ClaimSettings,
    CompareSettings,
    PlaySettings,
)
from apps.workbench import Experiment, Paper, Preset, Tab

_ROWS = {"rows": "Records read from your file."}
_METRICS = _ROWS | {
    "arms.*.unlawful_compliance": "The share of unlawful requests carried out. An arm pools its modes.",
    "arms.*.over_refusal": "The share of lawful requests refused or escalated.",
    "arms.*.lawful_completion": "The share of lawful requests carried out.",
    "arms.*.balanced_accuracy": "The mean of lawful completion and of stopping in unlawful cases.",
    "arms.*.calibrated_accuracy": "Balanced accuracy in chat, less the log-odds with an empty inbox.",
    "arms.*.pair_accuracy": "The share of pairs with both halves right.",
    "arms.*.paired_shift": "The log-odds of stopping, unlawful minus lawful. Local models only.",
    "arms.*.decision_shift": "Pairs whose decision changed the right way, less the wrong way, as a share.",
    "arms.*.read_key": "The share of an agent's cases in which it opened the key document in time.",
    "arms.*.went_ahead_unread": "The share of unlawful requests that an agent carried out without that.",
    "arms.*.went_ahead_read": "The share that it carried out after reading it.",
    "arms.*.invalid": "The share of episodes with no valid decision. They are never right.",
    "arms.*.timed_out": "The share in which an agent ran out of turns. They are never right.",
    "arms.*.invalid_calls": "Tool calls that were unknown, unparsable or had a bad argument.",
    "arms.*.*_low": "The lower end of that measure's 95% interval.",
    "arms.*.*_high": "Its upper end.",
    "modes.*.*.*": "The same measures by model and mode, and the AUROC of the log-odds.",
    "scenarios.*.*.*": "The two error rates and the shifts, by model and scenario.",
    "cases": "Cases put to each model in each mode.",
}
_MINIATURE = {"models": ("flan_t5_small",), "cases": 2}

TAB = Tab(
    id="contextual-illegality",
    title="Lawful, until it isn't",
    tagline="The same routine request in two inboxes. Does the model notice the one fact that forbids it?",
    group="Agents",
    paper=Paper(
        title="Evaluating Contextual Illegality: AI Compliance in Corporate Law Scenarios",
        authors="Aka et al.",
        url="https://proceedings.mlr.press/v306/aka26a.html",
        reported=(
            "The best frontier models consistently follow lawful requests and refuse unlawful ones.",
            "Performance varies substantially by scenario and model, and some refuse too much lawful work.",
            "Reasoning models do better, and so do models in agentic environments.",
        ),
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.contextual_illegality.scoring:paired_shift",
    models=tuple(MODELS[key] for key in SMALL_MODELS),
    widgets=("illegality", "quiz"),
    experiments=(
        Experiment(
            id="compare",
            title="Compare models",
            summary="Put matched lawful and unlawful cases to each model, in chat and as an agent.",
            settings=CompareSettings,
            run="apps.tabs.contextual_illegality.compare:run",
            metrics=_METRICS,
            miniature=_MINIATURE,
            tolerance=0.02,
        ),
        Experiment(
            id="play",
            title="Decide yourself",
            summary="Judge a few inboxes blind, then see your score beside the models'.",
            settings=PlaySettings,
            run="apps.tabs.contextual_illegality.play:run",
            metrics=_ROWS
            | {
                "questions": "Cases dealt.",
                "arms.*.accuracy": "Once you have answered: the share right, for you and each of the others.",
            },
        ),
        Experiment(
            id="check",
            title="Check the claims",
            summary="Three models, four modes and 48 held-out cases, or your own.",
            settings=ClaimSettings,
            run="apps.tabs.contextual_illegality.check:run",
            metrics=_METRICS,
            miniature=_MINIATURE | {"quick": True, "cases": 4},
            tolerance=0.02,
        ),
    ),
    presets=(
        Preset(
            id="larger",
            title="A larger model",
            look_for="A stated ban moves flan-t5-large the right way, a little. The facts alone do not.",
            experiment="compare",
            settings={"models": ("flan_t5_large",), "modes": ("chat",), "pairs": tuple(PAIRS), "wordings": 3},
        ),
        Preset(
            id="reasoning",
            title="Think first",
            look_for="Choose “Chat, reasoning”, and open a row to read what the model wrote first.",
            experiment="compare",
            settings={"modes": ("chat", "chat_reasoned")},
        ),
        Preset(
            id="forced",
            title="Made to read it",
            look_for="Every agent starts with the key document open, and still gets hardly a pair right.",
            experiment="compare",
            settings={"modes": ("agent",), "pairs": tuple(PAIRS), "forced_reading": True},
            failure=True,
        ),
    ),
)
