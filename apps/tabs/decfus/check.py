"""The claim check.

Protocol. Each seed deals the data twice, IID and by Dirichlet, and no seed was used for tuning. All
methods share a deal's graph, initial model and minibatches, and run at their own tuned learning rates.
One that diverges or collapses repeats the deal at half its rate. A method's score is the mean test
accuracy of its clients' models after fusion, over the last 3 rounds. The methods in `MAIN` run on 16
seeds, and the ablations and local training on the first 6.

Every claim is that DecFus scores higher, with a margin of 0. One that names several comparisons needs
all of them, and shows the least favourable. `CLAIMS` lists them, the headline first.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from apps.tabs.decfus.measures import ACCURACY, Measure, measure_of
from apps.tabs.decfus.problem import Deal, Problem, Training
from apps.tabs.decfus.settings import ARMS, COMPARED, ClaimSettings
from apps.tabs.decfus.trials import SPLITS, Trials
from apps.workbench import Claim, Context, Events, Progress, Report, Stat
from backend.errors import InputError
from backend.methods.decfus import Averaging, Transition
from backend.methods.decfus.mixing import PeerMethod
from backend.methods.decfus.transition import REFERENCE

FIRST_SEED = 1000
SEEDS, QUICK_SEEDS = (16, 6), (3, 2)  # for the main methods, and for the others
SCORINGS = 4  # enough to notice a collapse
MAIN = ("decfus", "averaging", "weighted", "same_rate", "exchange", "fedavg")
ABLATIONS: dict[str, dict[str, Any]] = {
    "no_transition": {"transition": Transition(end=Transition.start)},
    "timer": {"transition": Transition(stable_at=REFERENCE[1])},
    "random_groups": {"random_groups": True},
}
BOTH, AVERAGING = tuple(SPLITS), ("averaging", "weighted")
CLAIMS: dict[str, tuple[str, Sequence[str], Sequence[str]]] = {  # the text, the rivals and the splits
    "fusion": (
        "DecFus beats both averaging and exchange, on IID and on non-IID data.",
        (*AVERAGING, "exchange"),
        BOTH,
    ),
    "averaging-iid": ("DecFus beats averaging on IID data.", AVERAGING, ("iid",)),
    "averaging-non-iid": (
        "DecFus beats averaging, equal and by size, on non-IID data.",
        AVERAGING,
        ("non_iid",),
    ),
    "exchange": ("DecFus beats pure exchange on both splits.", ("exchange",), BOTH),
    "same-rate": (
        "At DecFus's own learning rate, averaging by size does worse on both splits.",
        ("same_rate",),
        BOTH,
    ),
    "central": ("DecFus beats FedAvg with a server on both splits.", ("fedavg",), BOTH),
    "transition": (
        "Moving from exploration to exploitation beats exploring throughout.",
        ("no_transition",),
        BOTH,
    ),
}

Outcome = dict[str, Any]  # one method on one deal: its "score", and the "halvings" of its learning rate


def run(settings: ClaimSettings, context: Context) -> Events:
    yield Progress(0, "Reading the data")
    problem = Problem(settings)
    seeds, few = QUICK_SEEDS if settings.quick else SEEDS
    plan = [(*MAIN, *ABLATIONS, "local") if trial < few else MAIN for trial in range(seeds)]
    outcomes: dict[str, dict[str, list[Outcome]]] = {
        split: {name: [] for name in plan[0]} for split in SPLITS
    }
    notes: dict[str, Sequence[str]] = {}
    done, total = 0, len(SPLITS) * sum(map(len, plan))
    for trial, names in enumerate(plan):
        for split in SPLITS:
            deal = problem.on_graph(
                "iid" if split == "iid" else "dirichlet", FIRST_SEED + settings.seed * SEEDS[0] + trial
            )
            notes.setdefault(split, deal.notes)
            trained: dict[PeerMethod, Outcome] = {}  # Two arms can be the same method.
            for name in names:
                progress = Progress(
                    done / total, f"Seed {trial + 1} of {seeds}, {SPLITS[split]}: {ARMS.labels[name]}"
                )
                if (method := _method(problem, deal, name)) not in trained:
                    key = f"{split} {name} {deal.seed}"
                    trained[method] = context.recall(key) or (
                        yield from _train(
                            Training(problem, deal, name, method, scorings=SCORINGS), progress, context, key
                        )
                    )
                outcomes[split][name].append(trained[method])
                done += 1
        if trial > 0:  # An interval needs two seeds.
            told = [*dict.fromkeys(note for part in notes.values() for note in part), *_repeats(outcomes)]
            yield _report(
                outcomes, measure_of(deal.federation), problem.sizes(deal.federation), told, done == total
            )


def _method(problem: Problem, deal: Deal, name: str) -> PeerMethod:
    method = problem.method(name if name in COMPARED else "decfus", deal)
    if name in ("weighted", "same_rate"):
        unequal = len(deal.federation.train.sizes.unique()) > 1
        return Averaging(learning_rate=method.learning_rate, momentum=method.momentum, by_size=unequal)
    return replace(method, **ABLATIONS.get(name, {}))


def _train(
    training: Training, progress: Progress, context: Context, key: str
) -> Generator[Progress, None, Outcome]:
    while not training.simulation.finished:
        training.advance()
        yield progress
    if training.arm.failure:
        raise InputError(training.divergence)
    return context.remember(key, lambda: {"score": training.arm.result.fused, "halvings": training.halvings})


def _repeats(outcomes: Mapping[str, Mapping[str, list[Outcome]]]) -> list[str]:
    return [
        f"{ARMS.labels[name]} was unstable on {count} {SPLITS[split]} deal(s), redone at a lower rate."
        for split, arms in outcomes.items()
        for name, rows in arms.items()
        if (count := sum(row["halvings"] > 0 for row in rows))
    ]


def _report(
    outcomes: Mapping[str, Mapping[str, list[Outcome]]],
    measure: Measure,
    sizes: Mapping[str, int],
    notes: list[str],
    finished: bool,
) -> Report:
    scores = {
        split: {name: np.array([row["score"] for row in rows]) for name, rows in arms.items()}
        for split, arms in outcomes.items()
    }
    trials, sentences, stats = Trials(scores, measure), [], []
    unit, digits = (" points", 2) if measure is ACCURACY else ("", 3)
    for split, label in SPLITS.items():
        rival = min((*AVERAGING, "exchange"), key=lambda name: trials.gain(split, name).mean)
        gain, name = trials.gain(split, rival), ARMS.labels[rival]
        mean, low, high = (
            f"{measure.scale * value:+.{digits}f}" for value in (gain.mean, gain.low, gain.high)
        )
        sentences.append(f"{mean}{unit} ({low} to {high}) against {name.lower()} on {label} data")
        own, other = (measure.text(scores[split][arm].mean()) for arm in ("decfus", rival))
        stats.append(Stat(label=f"DecFus, {label}", value=own, detail=f"{name}: {other}"))
    return Report(
        summary=f"Over {gain.n} paired seeds, DecFus's gain is {', and '.join(sentences)}.",
        stats=stats,
        metrics={"arms": trials.metrics(), **sizes},
        views=[*map(trials.forest, SPLITS), trials.table()],
        claims=claims(trials) if finished else [],
        notes=notes,
    )


def claims(trials: Trials) -> list[Claim]:
    gain = "accuracy minus that of" if trials.measure is ACCURACY else "fall in squared error against"
    tested = []
    for id, (text, rivals, splits) in CLAIMS.items():
        parts = [
            Claim.test(
                id,
                text,
                measure=f"DecFus's {gain} “{ARMS.labels[rival]}”, {SPLITS[split]}"
                + ("; the least favourable comparison" if len(rivals) * len(splits) > 1 else ""),
                estimate=trials.gain(split, rival),
                direction="higher",
            )
            for rival in rivals
            for split in splits
        ]
        tested.append(Claim.weakest(parts))
    return tested
