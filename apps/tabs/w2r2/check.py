"""The claim check.

Protocol: 16 seeds that tuning never used. Each runs two shifts (scikit-learn's digits, and a gradual
rotation to 45°), each with and without label shift, in which five classes lose 80% of their pictures.
All methods share a run's data, pretrained model and batches, and each has one tuned setting for all four
conditions. The score is the last model's accuracy on held-out test pictures, and a seed's score is the
mean over the two shifts. "Costs nothing" allows a loss of 1 point.

The headline compares W²R² with WRR at its own tuned strength. WRR at W²R²'s strength is a second, easier
comparison under label shift. The other baselines and ablations run on the first 5 seeds only.

On the user's files, label shift thins the source's classes, so that target labels still only score.
"""

from collections.abc import Generator, Mapping
from itertools import product
from typing import Any

import numpy as np

from apps.tabs.w2r2.problem import accuracies, own_domains, pretrainer, schedule_of
from apps.tabs.w2r2.settings import ARMS, LEADS, RIVALS, ClaimSettings
from apps.tabs.w2r2.views import plot
from apps.workbench import NEUTRAL, Claim, Context, Events, Figure, Progress, Report, Stat, Table
from backend.data.domains import UNLABELLED, Domains
from backend.errors import InputError
from backend.evaluation import Estimate, mean_interval, paired_interval
from backend.methods.w2r2 import Trainer
from backend.methods.w2r2.models import outputs_of
from backend.methods.w2r2.recipe import tuned
from backend.methods.w2r2.shifts import DigitShifts, Shift, with_thinned_source

SEEDS, RIVAL_SEEDS, FIRST_SEED = 16, 5, 1000
QUICK_SEEDS, QUICK_RIVAL_SEEDS = 3, 2
SHIFTS: dict[Shift, str] = {"digits": "Digits", "gradual": "Rotation"}
ANGLE, LABEL_SHIFT = 45, 0.8
MARGIN = 0.01

Scores = Mapping[
    str, np.ndarray
]  # by method: accuracies of shape (seeds, shifts, [with, without] label shift)


def run(settings: ClaimSettings, context: Context) -> Events:
    yield Progress(0, "Reading the data")
    own, digits = own_domains(settings), DigitShifts()
    if own and (own.scored_labels == UNLABELLED).all():
        raise InputError(f"{own.notes[-1]} A check needs target labels. Add them, or run adapt instead.")
    shifts: Mapping[Any, str] = {None: "Your files"} if own else SHIFTS
    seeds, rival_seeds = (QUICK_SEEDS, QUICK_RIVAL_SEEDS) if settings.quick else (SEEDS, RIVAL_SEEDS)
    planned = 2 * len(shifts) * (rival_seeds * len(ARMS.labels) + (seeds - rival_seeds) * len(LEADS))
    rows: list[dict[str, float]] = []
    for trial in range(seeds):
        seed = FIRST_SEED + SEEDS * settings.seed + trial
        names = list(ARMS.labels if trial < rival_seeds else LEADS)
        for shift, share in product(shifts, (LABEL_SHIFT, 0)):
            message = f"Seed {trial + 1} of {seeds}: {shifts[shift]}{', label shift' * bool(share)}"
            yield (progress := Progress(sum(map(len, rows)) / planned, message))
            key = f"{seed} {shift} {share}"
            if (kept := context.recall(key)) is not None:
                rows.append(kept)
            else:
                domains = (
                    with_thinned_source(own, share, seed)
                    if own
                    else digits.domains(
                        shift, angle=ANGLE, label_shift=share, split=settings.score_on, seed=seed
                    )
                )
                row = yield from _compare(names, settings, domains, seed, progress)
                rows.append(context.remember(key, row.copy))
        if trial > 0:  # An interval needs two seeds.
            scores = {
                name: np.reshape([row[name] for row in rows if name in row], (-1, len(shifts), 2))
                for name in ARMS.labels
            }
            yield _report(scores, list(shifts.values()), own, finished=trial + 1 == seeds)


def _compare(
    names: list[str], settings: ClaimSettings, domains: Domains, seed: int, progress: Progress
) -> Generator[Progress, None, dict[str, float | None]]:
    def train(trainer: Trainer) -> Generator[Progress, None, None]:
        for step in range(trainer.schedule.steps):
            if step % 10 == 0:
                yield progress
            trainer.step()

    first, row = pretrainer(settings, domains, seed), {}
    yield from train(first)
    for name in names:
        trainer = Trainer(first.model, *domains.training, tuned(name), schedule_of(settings), seed + 1)
        yield from train(trainer)
        predicted = outputs_of(trainer.model, domains.scored_inputs).argmax(axis=1)
        row[name] = accuracies(predicted, domains.scored_labels)["accuracy"]
    return row


def _gain(scores: Scores, name: str, over: str, label_shift: bool | None = None) -> Estimate:
    """One method's accuracy minus another's on their shared seeds: with label shift, without, or both."""
    seeds = min(len(scores[name]), len(scores[over]))
    part = {True: [0], False: [1], None: [0, 1]}[label_shift]
    return paired_interval(*(scores[arm][:seeds, :, part].mean(axis=(1, 2)) for arm in (name, over)))


def claims(scores: Scores) -> list[Claim]:
    free = Claim.test(
        "no-cost",
        "Without label shift, W²R² loses less than 1 point to WRR at its own tuned strength.",
        measure="Accuracy without label shift, W²R² minus tuned WRR",
        estimate=_gain(scores, "w2r2", "wrr", False),
        direction="not_lower",
        margin=MARGIN,
    )
    helps: dict[str, Any] = {
        "measure": "Accuracy under label shift, W²R² minus tuned WRR",
        "estimate": _gain(scores, "w2r2", "wrr", True),
        "direction": "higher",
    }
    rivals = [
        Claim.test(
            "baselines",
            "With one setting for all shifts, W²R² beats DeepJDOT, DANN and JUMBOT.",
            measure=f"Mean accuracy, W²R² minus {ARMS.labels[name]}, the least favourable comparison",
            estimate=_gain(scores, "w2r2", name),
            direction="higher",
        )
        for name in RIVALS
    ]
    return [
        Claim.test(
            "weighting",
            "Weighting beats the unweighted bound under label shift, and costs nothing without it.",
            provided=free,
            **helps,
        ),
        Claim.test("label-shift", "Under label shift, W²R² beats WRR at its own tuned strength.", **helps),
        free,
        Claim.test(
            "same-strength",
            "Under label shift, W²R² beats WRR at the same strength.",
            measure="Accuracy under label shift, W²R² minus WRR at the same λ",
            estimate=_gain(scores, "w2r2", "unweighted", True),
            direction="higher",
        ),
        Claim.test(
            "same-strength-no-cost",
            "Without label shift, W²R² loses less than 1 point to WRR at the same strength.",
            measure="Accuracy without label shift, W²R² minus WRR at the same λ",
            estimate=_gain(scores, "w2r2", "unweighted", False),
            direction="not_lower",
            margin=MARGIN,
        ),
        Claim.test(
            "source-only",
            "W²R² beats training on the source alone.",
            measure="Mean accuracy, W²R² minus source only",
            estimate=_gain(scores, "w2r2", "source_only"),
            direction="higher",
        ),
        Claim.weakest(rivals),
    ]


def _report(scores: Scores, shifts: list[str], own: Domains | None, finished: bool) -> Report:
    gains = [_gain(scores, "w2r2", "wrr", label_shift) for label_shift in (True, False)]
    means = [f"{100 * gain.mean:+.1f} points" for gain in gains]
    ranges = [f"95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f}" for gain in gains]
    same = [100 * _gain(scores, "w2r2", "unweighted", label_shift).mean for label_shift in (True, False)]
    thinned = (
        f"For label shift, half of the source's classes lose {LABEL_SHIFT:.0%} of their rows. "
        "'Without label shift' means your files as they are, which may have some of their own."
    )
    return Report(
        summary=f"Over {gains[0].n} paired seeds, W²R² minus tuned WRR is {means[0]} under label shift "
        f"({ranges[0]}), and {means[1]} without it ({ranges[1]}). Against WRR at the same strength, "
        f"the differences are {same[0]:+.1f} and {same[1]:+.1f}.",
        stats=[
            Stat(label=f"Against tuned WRR, {case} label shift", value=mean, detail=detail)
            for case, mean, detail in zip(("with", "without"), means, ranges, strict=True)
        ],
        metrics={
            "arms": {
                name: {
                    "accuracy": values.mean(),
                    "accuracy_with_label_shift": values[..., 0].mean(),
                    "accuracy_without_label_shift": values[..., 1].mean(),
                    "seeds": len(values),
                }
                for name, values in scores.items()
            },
            **({"rows": own.rows_read} if own else {}),
        },
        views=[_forest(scores, True), _forest(scores, False), _table(scores, shifts)],
        claims=claims(scores) if finished else [],
        notes=[*own.notes, thinned] if own else [],
    )


def _forest(scores: Scores, label_shift: bool) -> Figure:
    names, traces = [name for name in scores if name != "source_only"], []
    for name in names:
        gain, color = _gain(scores, name, "source_only", label_shift), ARMS.colors[name]
        traces.append(
            {
                "x": [round(100 * gain.mean, 2)],
                "y": [ARMS.labels[name]],
                "mode": "markers",
                "marker": {"color": color, "size": 10},
                "error_x": {"array": [round(100 * (gain.high - gain.mean), 2)], "color": color, "width": 0},
                "hoverinfo": "x+y",
            }
        )
    axes: dict[str, Any] = {
        "xaxis": {"zerolinecolor": NEUTRAL, "zerolinewidth": 2, "rangemode": "tozero"},
        "yaxis": {"autorange": "reversed"},
    }
    return Figure(
        id="with-label-shift" if label_shift else "without-label-shift",
        title=f"{'With' if label_shift else 'Without'} label shift",
        caption="Right of 0 beats source only. Bars are paired 95% intervals. The last three are ablations.",
        figure=plot(traces, "Gain in accuracy (points)", "", showlegend=False, **axes),
    )


def _table(scores: Scores, shifts: list[str]) -> Table:
    titles = [shift + case for shift in shifts for case in (", label shift", "")]
    rows = []
    for name, values in scores.items():
        estimates = map(mean_interval, 100 * values.reshape(len(values), -1).T)
        rows.append(
            [
                ARMS.labels[name],
                len(values),
                *(cell for e in estimates for cell in (round(e.mean, 2), round(e.high - e.mean, 2))),
            ]
        )
    return Table(
        id="scores",
        title="Target accuracy (%)",
        caption="Means over the seeds, ± their 95% intervals. Where seeds differ, compare the paired bars.",
        columns=["Method", "Seeds", *(column for title in titles for column in (title, "±"))],
        rows=rows,
        row_colors=[ARMS.colors[name] for name in scores],
    )
