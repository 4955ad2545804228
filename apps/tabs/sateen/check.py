"""The claim check.

Protocol. The group-norm digit network meets a continual stream of the test digits, which neither
training nor tuning has seen: noise, blur, fog, impulse, contrast and stripes at severity 3, with 1,000
digits each, in batches of 32. A trial is one of 24 seeds from 1000 on, which fixes the order of the
digits and the noise for all methods. Every method and ablation runs with the settings in `tuned.json`.
The score is online accuracy over the whole stream, and every margin is 0. The claims, in order:

1. The headline: SaTeen is ahead of both DeYO and SAR. The weaker of the two verdicts counts.
2. SaTeen is ahead of itself without the intra-sample term.
3. SaTeen is ahead of itself without the inter-sample term.
4. SaTeen is ahead of EATA.

A quick check has 6 seeds, and so has one on a pretrained model.
"""

from collections.abc import Generator, Mapping

import numpy as np

from apps.tabs.sateen import figures
from apps.tabs.sateen.problem import Problem, load_problem
from apps.tabs.sateen.settings import ARMS, ClaimSettings
from apps.tabs.shared.resuming import remembered
from apps.workbench import Claim, Context, Events, Progress, Report, Stat
from backend.errors import InputError
from backend.evaluation import paired_interval
from backend.methods.sateen.study import Trace, follow

SEEDS, QUICK_SEEDS, FIRST_SEED = 24, 6, 1000

Trial = dict[str, dict[str, float]]  # each method's scores on one stream


def run(settings: ClaimSettings, context: Context) -> Events:
    problem = yield from load_problem(settings)
    seeds = QUICK_SEEDS if settings.quick or not problem.classifier.norm else SEEDS
    trials: list[Trial] = []
    for index in range(seeds):
        seed = FIRST_SEED + SEEDS * settings.seed + index
        trial = yield from remembered(context, str(seed), _trial(problem, seed, index, seeds))
        trials.append(trial)
        if index > 0:  # An interval needs two seeds.
            yield _report(trials, problem, finished=len(trials) == seeds)


def _trial(problem: Problem, seed: int, index: int, seeds: int) -> Generator[Progress, None, Trial]:
    stream, traces = problem.stream(seed), {name: Trace() for name in ARMS.labels}
    adapters = {name: problem.adapter(name, seed) for name in traces}
    for _ in follow(stream, adapters, traces):
        done = len(traces["source"].labels) / len(stream)
        yield Progress((index + done) / seeds, f"Stream {index + 1} of {seeds}")
    if "accuracy" not in traces["source"].scores():
        raise InputError(
            "A stream held no labelled picture. Raise length, or remove the unlabelled pictures."
        )
    return {name: problem.scores(trace, stream) for name, trace in traces.items()}


def _report(trials: list[Trial], problem: Problem, finished: bool) -> Report:
    accuracies = {name: np.array([trial[name]["accuracy"] for trial in trials]) for name in ARMS.labels}
    means = {
        name: {
            key: float(np.mean([trial[name][key] for trial in trials if key in trial[name]]))
            for key in trials[0][name]
        }
        for name in ARMS.labels
    }

    def lead(name: str) -> str:
        gap = paired_interval(100 * accuracies["sateen"], 100 * accuracies[name])
        return f"{gap.mean:+.1f} ({gap.low:+.1f} to {gap.high:+.1f})"

    return Report(
        summary=(
            f"Over {len(trials)} paired streams, SaTeen's lead in points is {lead('deyo')} over DeYO, "
            f"{lead('sar')} over SAR and {lead('eata')} over EATA. The intra-sample term adds "
            f"{lead('no_intra')}, and the inter-sample term {lead('no_inter')}."
        ),
        stats=[
            Stat(
                label=ARMS.labels[name], value=f"{means[name]['accuracy']:.1%}", detail="Mean online accuracy"
            )
            for name in ("sateen", "deyo", "sar", "source")
        ],
        metrics={"arms": means, "rows": len(problem.pictures)},
        views=[figures.leads(accuracies), figures.spread(accuracies), figures.score_table(means)],
        claims=claims(accuracies) if finished else [],
        notes=problem.notes,
    )


def claims(accuracies: Mapping[str, np.ndarray]) -> list[Claim]:
    def ahead(id: str, claim: str, rival: str, remark: str = "") -> Claim:
        return Claim.test(
            id,
            claim,
            measure=f"Online accuracy, SaTeen minus “{ARMS.labels[rival]}”{remark}",
            estimate=paired_interval(accuracies["sateen"], accuracies[rival]),
            direction="higher",
        )

    rivals = [
        ahead(
            "ahead",
            "SaTeen is more accurate than both DeYO and SAR.",
            name,
            ", the less favourable comparison",
        )
        for name in ("deyo", "sar")
    ]
    return [
        Claim.weakest(rivals),
        ahead("intra", "Intra-sample alignment helps.", "no_intra"),
        ahead("inter", "Inter-sample alignment helps.", "no_inter"),
        ahead("eata", "SaTeen is more accurate than EATA.", "eata"),
    ]
