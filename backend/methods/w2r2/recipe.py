"""The compared methods by name, with the settings that `tuning.py` chose."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from backend.methods.w2r2.baselines import DANN, JUMBOT, DeepJDOT, SourceOnly
from backend.methods.w2r2.batch import Method
from backend.methods.w2r2.method import W2R2, WRR

TUNED_FILE = Path(__file__).with_name("tuned.json")
METHODS: dict[str, Callable[..., Method]] = {
    "w2r2": W2R2,
    "wrr": WRR,
    "deepjdot": DeepJDOT,
    "jumbot": JUMBOT,
    "dann": DANN,
}
ABLATIONS: dict[str, dict[str, Any]] = {
    "nearest": {"source_penalty": 0.0},
    "no_loss_in_cost": {"loss_in_cost": False},
    "no_source_loss": {"source_loss": False},
}


def tuned(name: str, **changes: Any) -> Method:
    """The method of that name. An ablation takes W²R²'s settings, and "unweighted" is WRR at its strength."""
    if name == "source_only":
        return SourceOnly()
    if name == "unweighted":
        return WRR(**{"strength": _settings("w2r2")["strength"]} | changes)
    base = "w2r2" if name in ABLATIONS else name
    return METHODS[base](**_settings(base) | ABLATIONS.get(name, {}) | changes)


def _settings(name: str) -> dict[str, Any]:
    return json.loads(TUNED_FILE.read_text())[name]["settings"]
