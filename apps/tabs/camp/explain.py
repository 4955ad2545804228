"""Train CAMP, show what it sees, and add one baseline after another."""

from dataclasses import replace

import torch

from apps.tabs.camp import figures
from apps.tabs.camp.arms import ARMS, alone, classifiers, default_camp, measure
from apps.tabs.camp.lookalikes import lookalikes, predictions_csv
from apps.tabs.camp.problem import Problem, Working, opened
from apps.tabs.camp.settings import ExplainSettings
from apps.workbench import Context, Events, Progress, Report, Stat, View
from backend.errors import InputError
from backend.methods.camp import CAMP, Constraints, EndToEnd
from backend.methods.camp.diagnostics import health, scores
from backend.methods.camp.finetuning import ITEMS_AT_ONCE


def run(settings: ExplainSettings, context: Context) -> Events:
    yield Progress(0, "Reading the data")
    with opened(settings) as source:
        problem = yield from source.problem(settings.seed)
        _check(problem, settings)
        yield from _compare(problem, settings)


def chosen_camp(settings: ExplainSettings) -> CAMP:
    by_class = settings.align == "classes"
    constraints = Constraints(
        transport=settings.alignment * by_class,
        agreement=settings.alignment * (not by_class),
        **settings.model_dump(include={"geometry", "assignment", "anchoring"}),
    )
    camp = default_camp(settings, settings.seed)
    return replace(camp, constraints=constraints, gated=settings.gates, shared_bank=settings.shared_bank)


def _check(problem: Problem, settings: ExplainSettings) -> None:
    if settings.plan_class > len(problem.classes):
        raise InputError(f"There are {len(problem.classes)} classes. Set plan_class to that number or less.")
    if settings.tune_epochs and not problem.frozen_parameters:
        raise InputError("No modality has an encoder to tune. Choose a text column, or set tune_epochs to 0.")


def _compare(problem: Problem, settings: ExplainSettings) -> Events:
    camp = chosen_camp(settings)
    models, labels = classifiers(camp, problem, settings), ARMS.labels | alone(problem)
    count = len(models) + bool(settings.tune_epochs)
    metrics: dict[str, dict[str, float]] = {}
    for number, (name, model) in enumerate(models.items()):
        for done in model.steps(problem.train, problem.validation):
            yield Progress((number + done) / count, f"Training: {labels[name]}")
        metrics[name] = measure(model, problem, settings)
        if name == "camp":
            report = _first_report(camp, problem, settings)
            first, *explanations = report.views
        if name == "unconstrained":
            assert isinstance(model, CAMP)
            explanations += figures.collapse({"camp": camp, name: model}, problem)
        report = _with_scores(report, [first, *explanations], metrics, problem, settings)
        yield report
    if settings.tune_epochs:
        metrics["end_to_end"] = yield from _tune(camp, problem, settings, len(models) / count)
        yield _with_scores(report, [first, *explanations], metrics, problem, settings)


def _tune(camp: CAMP, problem: Problem, settings: ExplainSettings, start: float) -> Working:
    tuned = EndToEnd(camp, epochs=settings.tune_epochs)
    for done in tuned.steps(problem.train, problem.validation):
        yield Progress(start + (1 - start) * done, "Tuning the encoders")
    predicted = []
    for rows in torch.arange(len(problem.scored)).split(ITEMS_AT_ONCE):
        predicted.append(tuned.predict(problem.scored[rows], balanced=settings.balanced))
        yield Progress(1, "Scoring the tuned model")
    if min(tuned.validation_losses) == tuned.validation_losses[0]:
        problem.notes.append(
            "End-to-end tuning did not lower the validation loss, so it kept the frozen model."
        )
    return scores(torch.cat(predicted), problem.scored.labels) | {"parameters": tuned.parameter_count}


def _first_report(camp: CAMP, problem: Problem, settings: ExplainSettings) -> Report:
    """What CAMP alone gives."""
    scored, gates = problem.scored, health(camp, problem.train).gates
    modalities = {
        key: {
            "gate": float(gates[:, m].mean()),
            "accuracy_without": scores(
                camp.predict(scored.without(key), balanced=settings.balanced), scored.labels
            )["accuracy"],
        }
        for m, key in enumerate(problem.modalities)
    }
    return Report(
        metrics={
            "modalities": modalities,
            "rows": problem.rows,
            "frozen_parameters": problem.frozen_parameters,
        },
        views=[
            lookalikes(camp, problem, settings.balanced),
            figures.gate_map(gates, problem),
            *figures.transport_plan(camp, problem, settings.plan_class - 1),
        ],
        cover=figures.cover(camp, problem),
        files={"predictions.csv": predictions_csv(camp, problem, settings.balanced)},
    )


def _with_scores(
    report: Report, views: list[View], metrics: figures.Metrics, problem: Problem, settings: ExplainSettings
) -> Report:
    labels, own = ARMS.labels | alone(problem), metrics["camp"]
    summary = f"CAMP gets {own['accuracy']:.1%} of {len(problem.scored):,} {settings.score_on} cases right."
    stats = [
        Stat(
            label="Accuracy, CAMP",
            value=f"{own['accuracy']:.1%}",
            detail=f"Balanced: {own['balanced_accuracy']:.1%}",
        ),
        Stat(
            label="Trainable parameters",
            value=f"{own['parameters']:,}",
            detail=f"Frozen: {problem.frozen_parameters:,}",
        ),
    ]
    singles = [name for name in metrics if name in alone(problem)]
    fusing = [name for name in metrics if name not in (*singles, "camp", "unconstrained", "end_to_end")]
    for group, role in ((fusing, "baseline"), (singles, "single modality")):
        if group:
            best = max(group, key=lambda name: metrics[name]["accuracy"])
            title = labels[best].removesuffix(" alone")
            summary += f" The best {role} ({title}) gets {metrics[best]['accuracy']:.1%}."
    if plain := metrics.get("unconstrained"):
        detail = f"Without constraints: {plain['dead_prototypes']:.0%}"
        stats.append(Stat(label="Dead prototypes", value=f"{own['dead_prototypes']:.0%}", detail=detail))
    removal = figures.removal(own["accuracy"], report.metrics["modalities"], problem)
    return Report(
        summary=summary,
        stats=stats,
        metrics={**report.metrics, "arms": metrics},
        views=[
            views[0],
            *figures.accuracies(metrics, labels),
            views[1],
            removal,
            *views[2:],
            figures.score_table(metrics, labels),
        ],
        notes=[*problem.notes, "CAMP's formulas are our reconstruction, from the abstract and a summary."],
        cover=report.cover,
        files=report.files,
    )
