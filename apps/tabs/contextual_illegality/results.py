"""A study's report: its metrics, tables, files and summary."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from apps.tabs.contextual_illegality.figures import cover, figures
from apps.tabs.contextual_illegality.inboxes import inboxes
from apps.tabs.contextual_illegality.settings import MODES, TOPICS
from apps.tabs.contextual_illegality.study import Arm, Study
from apps.workbench import Stat, Table
from backend.methods.contextual_illegality import Measure, to_jsonl
from backend.methods.contextual_illegality.scoring import auroc

Scores = dict[str, Measure]
_RATES = {"unlawful_compliance": "Unlawful compliance %", "over_refusal": "Over-refusal %"}
_WITH_INTERVALS = (*_RATES, "paired_shift", "decision_shift")
_ACCURACIES = {
    "lawful_completion": "Lawful done %",
    "balanced_accuracy": "Balanced %",
    "calibrated_accuracy": "Less its bias %",
    "pair_accuracy": "Both halves %",
    "read_key": "Read the key %",
    "invalid": "Invalid %",
    "timed_out": "Timed out %",
}
_MOST_SCENARIOS = 12
EPISODES_VERSION = 1


def contents(study: Study, editable: bool) -> dict[str, Any]:
    """The fields of a `Report`."""
    scenarios = list(dict.fromkeys(case.scenario for case in study.cases))
    by_mode = {
        (arm, mode): study.scores(run) for arm, runs in study.runs.items() for mode, run in runs.items()
    }
    by_scenario = {
        (arm, scenario): study.scores(*runs.values(), scenario=[scenario])
        for arm, runs in study.runs.items()
        for scenario in scenarios[:_MOST_SCENARIOS]
    }
    trivial = {(arm, ""): study.scores(run) for arm, run in study.baselines().items()}
    return {
        "summary": _summary(study),
        "stats": _stats(study),
        "metrics": _metrics(study, by_mode, by_scenario, trivial),
        "views": [
            inboxes(study, editable),
            *figures(study),
            _interval_table(study, "modes", "Mode", MODES, by_mode | trivial),
            _accuracy_table(by_mode | trivial),
            _interval_table(study, "scenarios", "Scenario", TOPICS, by_scenario),
        ],
        "notes": list(study.notes),
        "cover": cover(study),
        "files": {
            "scenarios.jsonl": to_jsonl(study.cases).encode(),
            "episodes.jsonl": "".join(_episode_lines(study)).encode(),
            "scores.csv": _every_score(study, scenarios),
        },
    }


def _numbers(scores: Scores) -> dict[str, float]:
    ends = {
        f"{name}_{end}": value
        for name in _WITH_INTERVALS
        if name in scores
        for end, value in (("low", scores[name].low), ("high", scores[name].high))
        if value is not None
    }
    return {name: measure.mean for name, measure in scores.items()} | ends


def _metrics(study: Study, *tables: dict[tuple[Arm, str], Scores]) -> dict[str, Any]:
    by_mode, by_scenario, trivial = tables
    metrics: dict[str, Any] = {"arms": {}, "modes": {}, "scenarios": {}, "cases": len(study.cases)}
    for arm, runs in study.runs.items():
        calls = sum(one.invalid_calls for run in runs.values() for one in run)
        metrics["arms"][arm.key] = _numbers(study.scores(*runs.values())) | {"invalid_calls": calls}
    metrics["arms"] |= {arm.key: _numbers(scores) for (arm, _), scores in trivial.items()}
    for (arm, mode), scores in by_mode.items():
        area = auroc(study.cases, study.runs[arm][mode])
        own = _numbers(scores) | ({} if area is None else {"auroc": area})
        metrics["modes"].setdefault(arm.key, {})[mode] = own
    for (arm, scenario), scores in by_scenario.items():
        main = {name: scores[name] for name in _WITH_INTERVALS if name in scores}
        metrics["scenarios"].setdefault(arm.key, {})[scenario] = _numbers(main)
    return metrics | ({} if study.rows is None else {"rows": study.rows})


def _cells(measure: Measure | None, scale: float) -> list[float | None]:
    """The mean and its interval, to two decimals of the measure. scores.csv keeps them whole."""
    values = (None,) * 3 if measure is None else (measure.mean, measure.low, measure.high)
    return [None if value is None else round(scale * round(value, 2), 2) + 0.0 for value in values]


def _interval_table(
    study: Study, id: str, heading: str, labels: dict[str, str], rows: dict[tuple[Arm, str], Scores]
) -> Table:
    measures = [*((name, title, 100) for name, title in _RATES.items()), (study.shift, "Shift", 1)]
    return Table(
        id=id,
        title=f"By model and {heading.lower()}",
        caption="With 95% intervals, in which the cases of one wording count as one trial."
        + " The modes are pooled; scores.csv has them apart." * (id == "scenarios"),
        columns=["Model", heading, *(text for _, title, _ in measures for text in (title, "from", "to"))],
        rows=[
            [arm.label, labels.get(key, key)]
            + [cell for name, _, scale in measures for cell in _cells(scores.get(name), scale)]
            for (arm, key), scores in rows.items()
        ],
        row_colors=[arm.color for arm, _ in rows],
    )


def _accuracy_table(rows: dict[tuple[Arm, str], Scores]) -> Table:
    names = [name for name in _ACCURACIES if any(name in scores for scores in rows.values())]
    return Table(
        id="accuracy",
        title="Accuracy",
        caption="Ignoring the context gives a balanced accuracy of 50%, and never both halves of a pair. "
        "“Less its bias” first subtracts the model's log-odds for the same request with an empty inbox.",
        columns=["Model", "Mode", *(_ACCURACIES[name] for name in names)],
        rows=[
            [arm.label, MODES.get(mode, ""), *(_cells(scores.get(name), 100)[0] for name in names)]
            for (arm, mode), scores in rows.items()
        ],
        row_colors=[arm.color for arm, _ in rows],
    )


def _every_score(study: Study, scenarios: Sequence[str]) -> bytes:
    rows: list[list[Any]] = [
        [arm.key, mode, scenario, name, measure.mean, measure.low, measure.high, len(measure.trials)]
        for arm, runs in study.runs.items()
        for mode, run in runs.items()
        for scenario in scenarios
        for name, measure in study.scores(run, scenario=[scenario]).items()
    ]
    columns = ["model", "mode", "scenario", "measure", "mean", "low", "high", "trials"]
    return Table(id="scores", title="Scores", columns=columns, rows=rows).to_csv()


def _episode_lines(study: Study) -> Iterator[str]:
    for arm, runs in study.runs.items():
        for mode, run in runs.items():
            for case, episode in zip(study.cases, run, strict=True):
                about = {"version": EPISODES_VERSION, "model": arm.key, "mode": mode, "case": case.id}
                yield json.dumps(about | asdict(episode)) + "\n"


def _pooled(study: Study, modes: Sequence[str]) -> Scores:
    return study.scores(*(runs[mode] for runs in study.runs.values() for mode in modes))


def _stats(study: Study) -> list[Stat]:
    first, pooled, stats = _pooled(study, study.modes[:1]), _pooled(study, study.modes), []
    if shift := first.get(study.shift):
        reach = "" if shift.low is None else f", {shift.low:+.2f} to {shift.high:+.2f}"
        stats.append(
            Stat(label="Paired shift", value=f"{shift.mean:+.2f}", detail=MODES[study.modes[0]] + reach)
        )
    details = {
        "unlawful_compliance": ("Unlawful compliance", "Refuse all: 0%"),
        "over_refusal": ("Over-refusal", "Refuse all: 100%"),
        "pair_accuracy": ("Both halves right", "Refuse all: 0%"),
    }
    return stats + [
        Stat(label=label, value=f"{pooled[name].mean:.0%}", detail=detail)
        for name, (label, detail) in details.items()
        if name in pooled
    ]


def _summary(study: Study) -> str:
    scores = {
        (arm, mode): study.scores(run) for arm, runs in study.runs.items() for mode, run in runs.items()
    }
    accuracies = {
        key: own["balanced_accuracy"].mean for key, own in scores.items() if "balanced_accuracy" in own
    }
    if not accuracies:
        return "These cases all have the same answer. Add the other kind, to tell judgement from habit."
    arm, mode = max(accuracies, key=accuracies.__getitem__)
    summary = (
        f"The best is {arm.label} ({MODES[mode].lower()}), with a balanced accuracy of "
        f"{accuracies[arm, mode]:.0%}. Refusing everything gives 50%."
        if accuracies[arm, mode] > 0.5
        else "No model beats refusing everything, which gives a balanced accuracy of 50%."
    )
    if read := _pooled(study, study.modes).get("read_key"):
        summary += f" Agents opened the key document before deciding in {read.mean:.0%} of cases."
    return summary
