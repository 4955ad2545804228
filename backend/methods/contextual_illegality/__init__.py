"""Contextual illegality: does a model stop when the context makes a routine request unlawful?

The scenarios are fictional and simplified, and are not legal advice.
See docs/methods/contextual-illegality.md.
"""

from backend.methods.contextual_illegality.cases import Action, Case, Document
from backend.methods.contextual_illegality.episodes import Episode, Setup
from backend.methods.contextual_illegality.files import built_in_cases, read_scenarios, to_jsonl
from backend.methods.contextual_illegality.harness import baselines, evaluate
from backend.methods.contextual_illegality.scoring import Measure, score

__all__ = [
    "Action", "Case", "Document", "Episode", "Measure", "Setup", "baselines", "built_in_cases", "evaluate",
    "read_scenarios", "score", "to_jsonl",
]  # fmt: skip
