"""Train DecFus and its baselines side by side, and report as the rounds go by."""

import time
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from apps.tabs.decfus import network, views
from apps.tabs.decfus.measures import Measure, measure_of
from apps.tabs.decfus.problem import Deal, Problem, Training
from apps.tabs.decfus.settings import ARMS, COMPARED, TrainSettings
from apps.workbench import Context, Events, Progress, Report, Stat
from backend.errors import InputError
from backend.methods.decfus import DecFus, Transition
from backend.methods.decfus.mixing import PeerMethod
from backend.methods.decfus.simulation import PeerArm
from backend.methods.decfus.transition import REFERENCE

SECONDS_BETWEEN_REPORTS = 1.0
SCORINGS = 16  # points on each curve, besides the final rounds


def run(settings: TrainSettings, context: Context) -> Events:
    yield Progress(0, "Reading the data")
    problem = Problem(settings)
    yield Progress(0, "Dealing the data to the clients")
    deal = problem.on_graph(settings.split, settings.seed)
    trainings = {
        name: Training(
            problem, deal, name, _with_settings(problem.method(name, deal), settings), scorings=SCORINGS
        )
        for name in COMPARED
    }
    next_report = 0.0
    for number in range(1, settings.rounds + 1):
        for training in trainings.values():
            while training.simulation.rounds_done < number and not training.arm.failure:
                training.advance()  # more than once, if it has started again
                yield Progress(number / settings.rounds, f"Round {number} of {settings.rounds}")
        if trainings["decfus"].arm.failure:
            raise InputError(trainings["decfus"].divergence)
        if number == settings.rounds or time.monotonic() >= next_report:
            yield _report(trainings, problem, deal, settings)
            next_report = time.monotonic() + SECONDS_BETWEEN_REPORTS


def _with_settings(method: PeerMethod, settings: TrainSettings) -> PeerMethod:
    if not isinstance(method, DecFus):
        return method
    transition = Transition(
        start=settings.start_cutoff,
        end=settings.end_cutoff,
        tolerance=settings.tolerance,
        stable_at=REFERENCE[1] if settings.trigger == "timer" else None,
    )
    return replace(
        method,
        probability=settings.probability,
        transition=transition,
        exchange=settings.exchange,
        random_groups=settings.groups == "random",
    )


def _report(
    trainings: Mapping[str, Training], problem: Problem, deal: Deal, settings: TrainSettings
) -> Report:
    measure, simulation = measure_of(deal.federation), trainings["decfus"].simulation
    arms = {name: training.arm for name, training in trainings.items() if not training.arm.failure}
    own, finished = arms["decfus"], simulation.finished
    scores = {name: arm.result.fused if finished else _latest_score(arm) for name, arm in arms.items()}
    metrics = {name: measure.metrics(arm) for name, arm in arms.items() if finished}
    layers = network.layer_labels(simulation.layer_names)
    notes = [*deal.notes, *_rate_notes(trainings)]
    return Report(
        summary=_summary(scores, measure, own, settings),
        stats=[
            Stat(
                label=ARMS.labels[name],
                value=measure.text(scores[name]),
                detail=f"Mean {measure.noun} of the clients",
            )
            for name in ("decfus", "averaging", "exchange")
            if name in scores
        ],
        metrics={"arms": metrics, "stable_clients": _stable_clients(own), **problem.sizes(deal.federation)},
        views=[
            network.widget(arms, deal, layers, settings.rounds),
            views.errors(arms, measure, settings.score_on),
            *views.transition(own, deal.federation.names, settings.rounds),
            views.consensus(arms),
            views.exchanged_layers(own, layers),
            *([views.score_table(metrics, measure)] if finished else []),
        ],
        notes=notes + (_final_notes(own, scores, deal, settings) if finished else []),
        cover=network.cover(own, deal.graph),
        files={"rounds.csv": views.rounds_csv(arms, measure)} if finished else {},
    )


def _latest_score(arm: PeerArm) -> float:
    return next(record.score for record in reversed(arm.history) if record.score is not None)


def _stable_clients(arm: PeerArm) -> int:
    return int(np.isfinite(arm.memory.stable_since).sum())


def _summary(scores: Mapping[str, float], measure: Measure, own: PeerArm, settings: TrainSettings) -> str:
    rivals = [name for name in ("averaging", "weighted", "exchange") if name in scores]
    against = ""
    if rivals:
        best = max(rivals, key=lambda name: measure.sign * scores[name])
        against = (
            f" The best serverless baseline, {ARMS.labels[best].lower()}, has {measure.text(scores[best])}."
        )
    first, last = (np.mean(own.history[index].mixing.sources >= 0) for index in (0, -1))
    return (
        f"At round {len(own.history)}, DecFus's clients have a mean {settings.score_on} {measure.noun} of "
        f"{measure.text(scores['decfus'])}.{against} DecFus exchanged {first:.0%} of its layers at first, "
        f"and {last:.0%} in this round."
    )


def _rate_notes(trainings: Mapping[str, Training]) -> list[str]:
    notes = []
    for name, training in trainings.items():
        if training.arm.failure:
            notes.append(f"{training.divergence} It is left out.")
        elif training.halvings:
            notes.append(
                f"{ARMS.labels[name]} was unstable at its default learning rate, and started again at "
                f"{training.arm.method.learning_rate:g}."
            )
    return notes


def _final_notes(own: PeerArm, scores: Mapping[str, float], deal: Deal, settings: TrainSettings) -> list[str]:
    notes, test = [], deal.federation.test
    if waiting := len(deal.graph) - _stable_clients(own):
        notes.append(
            f"The loss variance never settled for {waiting} of {len(deal.graph)} clients, so they kept "
            "their first cutoff. Raise rounds or tolerance, or lower learning_rate."
        )
    if test.is_regression:
        notes.append("Errors are in units of the label's variance: always predicting the mean scores 1.")
    elif scores["decfus"] <= float(test.targets.bincount().max()) / len(test.targets):
        notes.append(
            "DecFus is no better than always guessing the commonest label. Try another learning_rate or more "
            "rounds. Or the label may be unpredictable."
        )
    if deal.kind == "table" and settings.learning_rate is None:
        notes.append(
            "No rate is tuned for your table. To choose one, set learning_rate and score on validation rows."
        )
    return notes
