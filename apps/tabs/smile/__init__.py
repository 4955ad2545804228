"""SMILE: joint selection of an instruction and demonstrations."""

from pathlib import Path

from apps.tabs.smile.settings import AskSettings, ClaimSettings, OptimizeSettings
from apps.workbench import Experiment, Paper, Preset, Tab

_METRICS = {
    "arms.*.accuracy": "The share of held-out rows answered correctly.",
    "rank_correlation": "Spearman's, between the surrogate and the model, within held-out queries.",
    "rows": "Rows read from your file.",
}
_MINIATURE = {"budget": 6, "test": 2, "pool": 8, "templates": 2, "k": 1, "precision": "float32"}

TAB = Tab(
    id="smile",
    title="Prompt optimizer",
    tagline="Choose a prompt's instruction and examples together, for each query.",
    group="Start here",
    paper=Paper(
        title="SMILE: Extended Deep Submodular Function-Based Instruction and In-context Learning "
        "Demonstration Selection",
        authors="Chen et al.",
        url="https://icml.cc/virtual/2026/poster/64076",
        reported=(
            "Instructions and demonstrations interact strongly, so tuning them apart is brittle.",
            "In-context performance shows diminishing returns across diverse instructions.",
            "On six data sets and several language models, SMILE beats instruction-only, example-only and "
            "joint baselines.",
        ),
    ),
    folder=Path(__file__).parent,
    equation="backend.methods.smile.training:predict",
    models=("HuggingFaceTB/SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"),
    widgets=("prompts", "greedy"),
    experiments=(
        Experiment(
            id="optimize",
            title="Optimize a prompt",
            summary="Learn from the model's feedback, then test nine ways to prompt on held-out rows.",
            settings=OptimizeSettings,
            run="apps.tabs.smile.optimize:run",
            metrics=_METRICS
            | {
                "arms.*.calls": "Calls spent on the arm's search, cached or not.",
                "calls.planned": "The most calls that the run can make.",
                "calls.paid": "Calls that reached the model.",
                "calls.reused": "Calls that the cache answered.",
                "pool": "Examples in the pool.",
                "test": "Held-out rows.",
                "estimated_seconds": "With --estimate: the run's time with an empty cache.",
            },
            miniature=_MINIATURE,
            timings=("calls.paid", "calls.reused"),
            tolerance=0.05,
        ),
        Experiment(
            id="ask",
            title="Try a query",
            summary="Type a query, and see each method's prompt and answer. It uses your latest run.",
            settings=AskSettings,
            run="apps.tabs.smile.ask:run",
            metrics={
                "answers.*": "Each arm's answer.",
                "selection_seconds": "The time that SMILE took to embed the query and choose its prompt.",
            },
            miniature={"precision": "float32"},
        ),
        Experiment(
            id="check",
            title="Check the claim",
            summary="Three generated tasks with three seeds each, or nine splits of your file.",
            settings=ClaimSettings,
            run="apps.tabs.smile.check:run",
            metrics=_METRICS | {"trials": "Pairs of a task and a seed."},
            miniature=_MINIATURE | {"quick": True},
            tolerance=0.05,
        ),
    ),
    presets=(
        Preset(
            id="nonsense",
            title="Labels that mean nothing",
            look_for="No instruction can tell what “dax” and “wug” stand for. Only examples can.",
            experiment="optimize",
            settings={"task": "reviews"},
        ),
        Preset(
            id="free-text",
            title="Free-text answers",
            look_for="The vote can only copy a neighbour's answer, so here the model earns its keep.",
            experiment="optimize",
            settings={"task": "trips"},
        ),
        Preset(
            id="too-hard",
            title="A task beyond the model",
            look_for="This small model cannot match a word to its letter, and no prompt changes that.",
            experiment="optimize",
            settings={"task": "quiz"},
            failure=True,
        ),
    ),
)
