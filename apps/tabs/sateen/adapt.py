"""Run every method over one stream, and report as the batches go by."""

import time
from collections.abc import Generator, Mapping
from typing import Any

import numpy as np

from apps.tabs.sateen import figures, timeline
from apps.tabs.sateen.problem import Problem, load_problem
from apps.tabs.sateen.record import Record
from apps.tabs.sateen.settings import ARMS, AdaptSettings, MethodSettings
from apps.workbench import Context, Events, Progress, Report, Stat
from backend.methods.sateen import Adapter, SaTeen
from backend.methods.sateen.streams import UNLABELLED, as_floats
from backend.methods.sateen.study import Trace, follow

SECONDS_BETWEEN_REPORTS = 0.7
COLLAPSED = 0.7  # the share of one answer, beyond that of the commonest label
CLEAN_DIGITS, CLEAN_PHOTOGRAPHS = 512, 16


def run(settings: AdaptSettings, context: Context) -> Events:
    problem = yield from load_problem(settings)
    stream, own = problem.stream(settings.seed), _own(problem, settings)
    adapters: dict[str, Adapter] = {"sateen": own}
    for name in ARMS.labels:
        if name in (*settings.baselines, "source"):
            yield Progress(0, f"Preparing {ARMS.labels[name]}")
            adapters[name] = problem.adapter(name, settings.seed)
    record = Record(problem, stream, {name: Trace() for name in adapters})
    steps, next_report = {}, 0.0
    for batch, name, step in follow(stream, adapters, record.traces):
        steps[name] = step
        yield Progress(len(record.rows) / len(stream), f"Batch {len(record.rows) + 1:,} of {len(stream):,}")
        if name == "source":  # the last to see a batch
            record.add(batch, steps["sateen"])
            if time.monotonic() >= next_report:
                yield _report(record, own, None)
                next_report = time.monotonic() + SECONDS_BETWEEN_REPORTS
    afterwards = yield from _clean_accuracies(problem, adapters)
    yield _report(record, own, afterwards)


def _own(problem: Problem, settings: AdaptSettings) -> SaTeen:
    """With a term switched off, it starts from the settings that were tuned without that term."""
    names = set(MethodSettings.model_fields) - {"seed", "intra", "inter", "baselines"}
    changes: dict[str, Any] = settings.model_dump(include=names, exclude_none=True)
    changes |= {f"{term}_weight": 0.0 for term in ("intra", "inter") if not getattr(settings, term)}
    off = [f"no_{term}" for term in ("intra", "inter") if changes.get(f"{term}_weight") == 0]
    own = problem.adapter(off[0] if off else "sateen", settings.seed, **changes)
    assert isinstance(own, SaTeen)
    return own


def _clean_accuracies(
    problem: Problem, adapters: Mapping[str, Adapter]
) -> Generator[Progress, None, dict[str, float]]:
    """What the stream has cost each model on uncorrupted pictures."""
    most = CLEAN_DIGITS if problem.classifier.norm else CLEAN_PHOTOGRAPHS
    rows = np.random.default_rng(0).permutation(np.flatnonzero(problem.labels != UNLABELLED))[:most]
    parts = np.array_split(rows, -(-len(rows) // max(problem.batch_size, 16)))
    accuracies = {}
    for name, adapter in adapters.items():
        yield Progress(1, f"Clean pictures: {ARMS.labels[name]}")
        answers = [adapter.predict(as_floats(problem.pictures[part])).argmax(1).cpu() for part in parts]
        accuracies[name] = float(np.mean(np.concatenate(answers) == problem.labels[rows]))
    return accuracies


def _report(record: Record, own: SaTeen, afterwards: Mapping[str, float] | None) -> Report:
    """`afterwards` is None until the stream has ended."""
    problem, seen = record.problem, sum(map(len, record.rows))
    scores = {name: problem.scores(trace, record.stream) for name, trace in record.traces.items()}
    for name, accuracy in (afterwards or {}).items():
        scores[name]["clean_accuracy"] = accuracy
    accuracies = {name: row["accuracy"] for name, row in scores.items() if "accuracy" in row}
    return Report(
        summary=_summary(accuracies, seen) + (_collapses(record, scores) if afterwards else ""),
        stats=_stats(accuracies, scores["sateen"]),
        metrics={"arms": scores, "rows": len(problem.pictures), "stream_length": seen},
        views=[
            timeline.timeline(record, own),
            figures.selection(record, own),
            figures.distances(record),
            figures.collapse(record),
            figures.score_table(scores),
            figures.corruption_table(record),
        ],
        notes=problem.notes + (_notes(record, own) if afterwards else []),
        cover=timeline.cover(record),
        files={"predictions.csv": timeline.predictions_csv(record)} if afterwards else {},
    )


def _best_rival(accuracies: Mapping[str, float]) -> str | None:
    rivals = (name for name in accuracies if name not in ("sateen", "source"))
    return max(rivals, key=accuracies.__getitem__, default=None)


def _summary(accuracies: Mapping[str, float], seen: int) -> str:
    if not accuracies:
        return "No picture so far has a label."
    rival = _best_rival(accuracies)
    return (
        f"Over {seen:,} pictures, SaTeen gets {accuracies['sateen']:.1%} right, and the unadapted model "
        f"{accuracies['source']:.1%}."
        + (f" The best of the others is {ARMS.labels[rival]}, at {accuracies[rival]:.1%}." if rival else "")
    )


def _collapses(record: Record, scores: Mapping[str, Mapping[str, float]]) -> str:
    labels = np.concatenate(record.traces["sateen"].labels[-record.stream.batches_per_segment :])
    usual = np.unique(labels, return_counts=True)[1].max() / len(labels)
    fallen = [
        ARMS.labels[name]
        for name, row in scores.items()
        if name not in ("source", "norm") and row["commonest"] > usual + COLLAPSED * (1 - usual)
    ]
    if not fallen or len(labels) < 30:
        return ""
    return f" Collapsed to mostly one answer: {', '.join(fallen)}. A lower learning_rate delays a collapse."


def _stats(accuracies: Mapping[str, float], own: Mapping[str, float]) -> list[Stat]:
    stats = [
        Stat(label=ARMS.labels[name], value=f"{accuracies[name]:.1%}", detail=detail)
        for name, detail in (
            ("sateen", "Online accuracy"),
            (_best_rival(accuracies), "The best of the others"),
            ("source", "The model as trained"),
        )
        if name and name in accuracies
    ]
    purity = f"{own['trusted_accuracy']:.0%} of them right" if "trusted_accuracy" in own else ""
    return [*stats, Stat(label="Trusted by SaTeen", value=f"{own['trusted']:.0%}", detail=purity)]


def _notes(record: Record, own: SaTeen) -> list[str]:
    notes = [
        f"SaTeen ran with learning rate {own.learning_rate:.2g}, λ₁ = {own.intra_weight:g}, "
        f"λ₂ = {own.inter_weight:g}, τ = {own.threshold:g} ln C and k = {own.components}."
    ]
    if not any(trusted.any() for trusted in record.traces["sateen"].trusted):
        notes.append("SaTeen trusted no picture, so it never learned. Raise threshold, or lower severity.")
    elif own.inter_weight and (own.updates < own.warm_up or own.subspace.basis is None):
        notes.append(
            f"The inter-sample term had not started by the end. It needs {own.warm_up} updates and "
            f"{max(32, own.components)} trusted pictures. Raise length, or lower warm_up and components."
        )
    elif own.subspace.basis is not None and len(own.subspace.basis) == own.components:
        notes.append(
            f"With {own.components} components the subspace is the whole space, so the inter-sample term "
            "did nothing. Lower components."
        )
    has_statistics = record.problem.classifier.has_batch_norm
    if "norm" in record.traces and not has_statistics:
        notes.append(
            "This network has no BatchNorm layer, so Norm statistics equals No adaptation and is not drawn."
        )
    if has_statistics and (size := len(record.rows[0])) < 16:
        notes.append(
            f"BatchNorm's statistics come from only {size} picture(s) a batch. Raise length or batch_size."
        )
    if (
        repeats := sum(map(len, record.rows)) / len(record.problem.pictures)
    ) > 1 and record.problem.settings.images:
        notes.append(f"Each of your pictures came {repeats:.3g} times on average, freshly corrupted.")
    return notes
