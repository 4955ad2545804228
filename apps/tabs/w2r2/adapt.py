"""Pretrain one model, adapt a copy of it with each method, and report as the steps go by."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from apps.tabs.w2r2 import views
from apps.tabs.w2r2.outcome import Outcome, outcome_of
from apps.tabs.w2r2.picture import PlanPicture
from apps.tabs.w2r2.problem import own_domains, pretrainer, schedule_of, spread_over
from apps.tabs.w2r2.settings import ARMS, LEADS, AdaptSettings
from apps.workbench import Context, Events, Progress, Report, Stat, View
from backend.data.domains import UNLABELLED, Domains
from backend.methods.w2r2 import W2R2, Trainer
from backend.methods.w2r2.batch import Method
from backend.methods.w2r2.models import outputs_of
from backend.methods.w2r2.recipe import ABLATIONS, tuned
from backend.methods.w2r2.shifts import DigitShifts
from backend.methods.w2r2.training import DivergenceError

SECONDS_BETWEEN_REPORTS = 0.5
CURVE_POINTS, MOST_CURVE_ROWS = 20, 2000


def run(settings: AdaptSettings, context: Context) -> Events:
    yield Progress(0, "Reading the data")
    domains = own_domains(settings) or DigitShifts().domains(
        settings.shift,
        angle=settings.angle,
        label_shift=settings.label_shift,
        split=settings.score_on,
        seed=settings.seed,
    )
    yield Progress(0, "Building the model")
    first = pretrainer(settings, domains, settings.seed)
    for step in range(settings.pretraining_steps):
        yield Progress(0.1 * step / settings.pretraining_steps, "Pretraining on the source")
        first.step()

    compared = methods(settings)
    assert isinstance(compared["w2r2"], W2R2)
    picture = PlanPicture(domains, compared["w2r2"], settings.loss, settings.seed)
    yield from picture.add("Before adapting", first.model, Progress(0.1, "Solving the plans"))
    trainers = {
        name: Trainer(first.model, *domains.training, method, schedule_of(settings), settings.seed + 1)
        for name, method in compared.items()
    }
    curves, plan, notes, next_report = _Curves(domains, trainers), picture.view(), list(domains.notes), 0.0
    for step in range(1, settings.steps + 1):
        notes += _step_all(trainers)
        yield Progress(0.1 + 0.85 * step / settings.steps, f"Step {step} of {settings.steps}")
        if step % max(1, settings.steps // CURVE_POINTS) == 0 or step == settings.steps:
            curves.extend(trainers)
            if time.monotonic() >= next_report:
                yield Report(views=[plan, curves.view(settings.steps)], notes=notes)
                next_report = time.monotonic() + SECONDS_BETWEEN_REPORTS

    scoring, outcomes = Progress(0.95, "Scoring"), {}
    yield from picture.add("After W²R²", trainers["w2r2"].model, scoring)
    for name, trainer in trainers.items():
        yield scoring
        outcomes[name] = outcome_of(trainer.model, domains)
    yield _report(outcomes, domains, picture, curves.view(settings.steps), notes)


def methods(settings: AdaptSettings) -> dict[str, Method]:
    """The tuned methods. W²R² and its ablations take the visitor's settings."""
    own = settings.model_dump(include={"strength", "source_penalty", "target_penalty", "solver"})
    changes: dict[str, dict[str, Any]] = {"w2r2": own, **{name: own | off for name, off in ABLATIONS.items()}}
    changes["unweighted"] = {"strength": settings.strength}
    names = [*LEADS, *(name for name in ARMS.labels if name in settings.rivals)]
    return {name: tuned(name, **changes.get(name, {})) for name in names}


def _step_all(trainers: dict[str, Trainer]) -> list[str]:
    """A rival that diverges is taken out, with a note. If one of the leads does, the run stops."""
    notes = []
    for name, trainer in list(trainers.items()):
        try:
            trainer.step()
        except DivergenceError as error:
            if name in LEADS:
                raise
            del trainers[name]
            notes.append(f"{ARMS.labels[name]} is left out. {error}")
    return notes


class _Curves:
    """Each method's accuracy by step or, without target labels, how many predictions it has changed."""

    def __init__(self, domains: Domains, trainers: Mapping[str, Trainer]) -> None:
        known = np.flatnonzero(domains.scored_labels != UNLABELLED)
        self._labelled = len(known) > 0
        rows = known if self._labelled else np.arange(len(domains.scored_labels))
        rows = rows[spread_over(domains.scored_labels[rows], MOST_CURVE_ROWS)]
        self._inputs, self._labels = domains.scored_inputs[rows], domains.scored_labels[rows]
        self._first = outputs_of(trainers["w2r2"].model, self._inputs).argmax(axis=1)
        self._history: dict[str, list[tuple[int, float]]] = {name: [] for name in trainers}
        self.extend(trainers)

    def extend(self, trainers: Mapping[str, Trainer]) -> None:
        for name, trainer in trainers.items():
            predicted = outputs_of(trainer.model, self._inputs).argmax(axis=1)
            counted = predicted == self._labels if self._labelled else predicted != self._first
            self._history[name].append((trainer.steps_done, float(counted.mean())))

    def view(self, steps: int) -> View:
        return views.curves(self._history, steps, self._labelled)


def _report(
    outcomes: Mapping[str, Outcome], domains: Domains, picture: PlanPicture, curves: View, notes: list[str]
) -> Report:
    own, plain = outcomes["w2r2"], outcomes["source_only"]
    shown = [picture.view(), curves, views.class_shares(outcomes, domains)]
    if own.target is None:
        changed = f"{(own.predicted != plain.predicted).mean():.0%}"
        summary = (
            f"W²R² predicted {len(own.predicted):,} target rows, and differs from source only on {changed} "
            "of them. Without target labels, nothing here can tell which is right."
        )
        stats = [Stat(label="Predictions changed", value=changed, detail="Against source only")]
    else:
        shown += [views.bounds(outcomes), views.assumptions(plain)]
        scores = {name: f"{outcomes[name].metrics['accuracy']:.1%}" for name in LEADS}
        summary = (
            f"W²R² gets {scores['w2r2']} of {(domains.scored_labels != UNLABELLED).sum():,} target rows "
            f"right. Without the weights it is {scores['unweighted']}, or {scores['wrr']} at WRR's own tuned "
            f"strength. Source only gets {scores['source_only']}.{_advice(own)}"
        )
        stats = [
            Stat(label=ARMS.labels[name], value=scores[name], detail="Target accuracy") for name in LEADS
        ]
    if len(np.unique(own.predicted)) == 1 < len(np.unique(plain.predicted)):
        notes = [*notes, "W²R² gives every target row the same class. Lower strength or learning_rate."]
    return Report(
        summary=summary,
        stats=stats,
        metrics={
            "arms": {name: outcome.metrics for name, outcome in outcomes.items()},
            **({"rows": domains.rows_read} if domains.rows_read else {}),
            "source_rows": len(domains.source_labels),
            "target_rows": len(domains.scored_labels),
            "classes": len(domains.classes),
        },
        views=[*shown, views.score_table(outcomes)],
        notes=notes,
        cover=picture.cover,
        files={"predictions.csv": views.predictions_csv(outcomes, domains.classes)},
    )


def _advice(own: Outcome) -> str:
    bound = own.metrics["weighted_bound"]
    if bound["entanglement"] < 2**0.5 / 2:
        return ""
    return (
        f" The part of the bound that training sees is {bound['source_risk'] + bound['transport']:.2f}, but "
        f"entanglement is {bound['entanglement']:.2f}: most of the target sits on the wrong class."
    )
