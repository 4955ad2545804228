"""The claim check.

Protocol. A trial is one of 5 seeds from 1000 on. It draws a new generated corpus, in which 90% of the
responses omit their subject, 96 training follow-ups, and 128 held-out turns from the test part, whose
things neither training nor tuning has met. flan-t5-small starts untrained, and the retriever is BM25.
Three arms train for 3 rounds with the same candidates, steps and default settings, which were chosen on
the validation part of seed 0. The score is the last round's MRR. The claims, in order:

1. The headline: DualReform reaches at least 95% of the MRR of training on gold passages.
2. DualReform is ahead of training on raw responses alone, with margin 0.

A quick check has 3 seeds, 36 follow-ups, 2 rounds and 64 held-out turns. On the user's file a trial is
a new split, and the first claim needs gold passages.
"""

from collections.abc import Generator
from statistics import fmean
from typing import Any

from apps.tabs.dualreform import figures, measures
from apps.tabs.dualreform.problem import LOADING, load_problem
from apps.tabs.dualreform.settings import ARMS, ClaimSettings
from apps.tabs.dualreform.train import doing
from apps.tabs.shared.resuming import remembered
from apps.tabs.shared.traces import axis, figure, short
from apps.workbench import Claim, Context, Events, Figure, Progress, Report, View
from backend.evaluation import mean_interval, paired_interval

FIRST_SEED, MARGIN = 1000, 0.05
_FULL = {"trials": 5, "turns": 96, "rounds": 3, "held_out": 128}
_QUICK = {"trials": 3, "turns": 36, "rounds": 2, "held_out": 64}

Trial = dict[str, Any]


def run(settings: ClaimSettings, context: Context) -> Events:
    yield Progress(0.0, LOADING)
    size = {key: getattr(settings, key) or n for key, n in (_QUICK if settings.quick else _FULL).items()}
    trials: list[Trial] = []
    for index in range(size["trials"]):
        seed = FIRST_SEED + 100 * settings.seed + index
        trial = yield from remembered(context, str(seed), _trial(settings, size, seed, index))
        trials.append(trial)
        if index > 0:  # An interval needs two trials.
            yield _report(trials, size, settings)


def _trial(
    settings: ClaimSettings, size: dict[str, int], seed: int, index: int
) -> Generator[Progress, None, Trial]:
    problem = yield from load_problem(
        settings, ("raw_response", "gold"), turns=size["turns"], held_out=size["held_out"], seed=seed
    )
    for status in problem.study.run(size["rounds"], every_round=False):
        message = f"Trial {index + 1} of {size['trials']}. {doing(status, size['rounds'])}"
        yield Progress((index + status.fraction) / size["trials"], message)
    arms, hits = measures.arm_scores(problem.study), measures.hit_curves(problem.study)
    return {"arms": arms, "hits": hits, "rows": problem.rows, "notes": problem.notes}


def claims(mrr: dict[str, list[float]]) -> list[Claim]:
    refinement = Claim.test(
        "refinement",
        "Refined responses train a better rewriter than raw responses.",
        measure="Held-out MRR, DualReform minus “Raw responses only”",
        estimate=paired_interval(mrr["dualreform"], mrr["raw_response"]),
        direction="higher",
    )
    if not all(mrr.get("gold", [0])):
        return [refinement]
    share = Claim.test(
        "upper-bound",
        "With no gold passages, DualReform reaches at least 95% of the result with them.",
        measure="Held-out MRR, DualReform over “Gold passages”, minus 1",
        estimate=mean_interval([a / b - 1 for a, b in zip(mrr["dualreform"], mrr["gold"], strict=True)]),
        direction="not_lower",
        margin=MARGIN,
    )
    return [share, refinement]


def _report(trials: list[Trial], size: dict[str, int], settings: ClaimSettings) -> Report:
    arms = [arm for arm in ARMS.labels if all(arm in trial["arms"] for trial in trials)]
    scores = {arm: [trial["arms"][arm] for trial in trials] for arm in arms}
    means = {
        arm: {key: fmean(each[key] for each in every if key in each) for key in every[0]}
        for arm, every in scores.items()
    }
    mrr = {arm: [each["mrr"] for each in every] for arm, every in scores.items()}
    *share, lead = tested = claims(mrr)
    summary = (
        f"Over {len(trials)} trials, refinement changes MRR by {lead.effect:+.3f} "
        f"({lead.interval[0]:+.3f} to {lead.interval[1]:+.3f}) against raw responses."
    )
    for claim in share:
        mean, low, high = (f"{1 + value:.1%}" for value in (claim.effect, *claim.interval))
        summary += f" In the mean trial DualReform reaches {mean} ({low} to {high}) of the upper bound."
    views: list[View] = [_by_trial(mrr)]
    if "gold" in arms:
        curves = {arm: [trial["hits"][arm] for trial in trials] for arm in ("dualreform", "raw_response")}
        hits = {arm: list(map(fmean, zip(*every, strict=False))) for arm, every in curves.items()}
        views.append(figures.hit_rates(hits, size["rounds"]))
    own = ["The trials split one file, so the intervals leave out the chance in it."]
    return Report(
        summary=summary,
        stats=measures.stats(means, "Mean held-out MRR"),
        metrics={
            "arms": means,
            **measures.against_gold(means),
            "trials": len(trials),
            "rows": trials[0]["rows"],
        },
        views=[*views, figures.score_table(means)],
        claims=tested if len(trials) == size["trials"] else [],
        notes=own * bool(settings.conversations) + trials[0]["notes"],
    )


def _by_trial(mrr: dict[str, list[float]]) -> Figure:
    traces = [
        {
            "x": list(range(1, len(values) + 1)),
            "y": short(values),
            "name": ARMS.labels[arm],
            "mode": "markers",
            "marker": {"color": ARMS.colors[arm], "size": 10, "opacity": 0.85},
        }
        for arm, values in mrr.items()
    ]
    return Figure(
        id="trials",
        title="Every trial",
        caption="The arms of a trial share their corpus, conversations, candidates and number of steps.",
        figure=figure(traces, axis("Trial", dtick=1), axis("Held-out MRR")),
    )
