"""FaultEval's metrics. A rate over no cases is None. An invalid answer is wrong in every one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from backend.methods.vla_fixbench.diagnosis import SEVERITIES, Diagnosis, Invalid
from backend.methods.vla_fixbench.loop import Attempt, Check

STOP_WINDOW, ROLLBACK_WINDOW = (-1, 3), (-2, 1)  # frames from the reference, both ends included
Answers = Sequence[Diagnosis | Invalid]


@dataclass(frozen=True)
class Outcome:
    """What the scores need of an attempt, without its pictures."""

    success: bool
    actions: int
    repairs: int = 0
    invalid: bool = False

    @classmethod
    def of(cls, attempt: Attempt) -> Self:
        return cls(attempt.success, attempt.actions, len(attempt.repairs), attempt.invalid)


def _mean(values: Iterable[Any]) -> float | None:
    listed = list(values)
    return float(np.mean(listed)) if listed else None


def static_scores(labels: Sequence[Diagnosis], answers: Answers) -> dict[str, Any]:
    """Accuracy of the fault type, of the severity within each true level, and of the subtasks."""
    pairs = [
        (truth, answer if isinstance(answer, Diagnosis) else None)
        for truth, answer in zip(labels, answers, strict=True)
    ]
    return {
        "fault_type": _mean(bool(answer and answer.fault == truth.fault) for truth, answer in pairs),
        "severity": {
            str(level): _mean(bool(a and a.severity == level) for t, a in pairs if t.severity == level)
            for level in range(len(SEVERITIES))
        },
        "subtasks": _mean(np.equal(a.subtasks, t.subtasks).mean() if a else 0 for t, a in pairs),
        "invalid": sum(answer is None for _, answer in pairs),
    }


def dynamic_scores(labels: Sequence[Diagnosis], answers: Answers) -> dict[str, Any]:
    """Timing and geometry, on the episodes that have a reference repair.

    On an axis whose true offset v is not 0: AA is v̂ ≠ 0, DC is sign v̂ = sign v, and MA is v̂ = v.
    """
    pairs = [
        (truth.repair, answer.repair if isinstance(answer, Diagnosis) else None)
        for truth, answer in zip(labels, answers, strict=True)
        if truth.repair
    ]
    true = np.array([truth.offset for truth, _ in pairs]).reshape(-1, 3)
    given = np.array([answer.offset if answer else (0, 0, 0) for _, answer in pairs]).reshape(-1, 3)
    hits = {"aa": given != 0, "dc": np.sign(given) == np.sign(true), "ma": given == true}
    return {
        "stop": _mean(bool(a and _within(a.stop - t.stop, STOP_WINDOW)) for t, a in pairs),
        "rollback": _mean(bool(a and _within(a.rollback - t.rollback, ROLLBACK_WINDOW)) for t, a in pairs),
        **{
            name: {axis: _mean(hit[true[:, index] != 0, index]) for index, axis in enumerate("xyz")}
            | {"all": _mean(hit[true != 0])}
            for name, hit in hits.items()
        },
        "false_corrections": _mean(given[true == 0] != 0),
    }


def _within(error: int, window: tuple[int, int]) -> bool:
    return window[0] <= error <= window[1]


def realtime_scores(checks: Sequence[Check]) -> dict[str, float | None]:
    """Over all pauses. F2 = 5·TP / (5·TP + 4·FN + FP)."""
    hits = sum(check.needed and check.alarmed for check in checks)
    weight = 4 * sum(check.needed for check in checks) + sum(check.alarmed for check in checks)
    return {
        "recall": _mean(check.alarmed for check in checks if check.needed),
        "precision": _mean(check.needed for check in checks if check.alarmed),
        "f2": 5 * hits / weight if weight else None,
        "false_positive_rate": _mean(check.alarmed for check in checks if not check.needed),
        "loop_seconds": _mean(check.seconds for check in checks),
    }


def loop_scores(alone: Sequence[Outcome], helped: Sequence[Outcome]) -> dict[str, Any]:
    """Task success with a judge, and the runs that it rescued and spoiled. Entry i shares its scenario."""
    pairs = list(zip(alone, helped, strict=True))
    return {
        "success": _mean(outcome.success for outcome in helped),
        "rescued": sum(after.success and not before.success for before, after in pairs),
        "spoiled": sum(before.success and not after.success for before, after in pairs),
        "interventions": sum(outcome.repairs for outcome in helped),
        "invalid": sum(outcome.invalid for outcome in helped),
        "actions": _mean(outcome.actions for outcome in helped),
    }
