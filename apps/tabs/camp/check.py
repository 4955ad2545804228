"""The claim check.

Protocol. Ten seeds that tuning never used each generate 1,500 parcels: 900 to train on, 300 to validate and
300 to test. No test digit is ever trained or validated on. All methods share a seed's cases and run with
their tuned settings. A visitor's table is cut into five folds instead, which share no test row.

1. Headline: CAMP's accuracy is at most 2 points below that of each black box (MLP, boosting, late fusion).
2. It is above that of each modality alone.
3. The constraints leave fewer dead prototypes, while costing under 2 points of accuracy.
4. CAMP's accuracy is above that of prototypes with one shared metric.
5. The constraints lower the largest mean gate.

A claim about "each" takes its least favourable comparison. The ablations run on the first five seeds, and
carry no claim. A quick check has four seeds and no ablations.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from apps.tabs.camp.arms import ARMS, BLACK_BOXES, alone, classifiers, color, default_camp, measure
from apps.tabs.camp.figures import COLUMNS, figure, named
from apps.tabs.camp.problem import FOLDS, Problem, Working, opened
from apps.tabs.camp.settings import ClaimSettings
from apps.tabs.shared.traces import axis
from apps.workbench import NEUTRAL, Claim, Context, Events, Figure, Progress, Report, Stat, Table
from backend.evaluation import Estimate, paired_interval
from backend.methods.camp import CAMP, LateFusion
from backend.methods.camp.training import Classifier
from backend.work import relay

SEEDS, QUICK_SEEDS, ABLATION_SEEDS, FIRST_SEED = 10, 4, 5, 1000
MARGIN = 0.02
ABLATIONS = {
    "no_transport": "No transport",
    "no_geometry": "No geometry",
    "no_assignment": "No assignment",
    "no_anchoring": "No anchoring",
    "agreement": "Agreement, not transport",
    "even_gates": "Even gates",
    "no_modality_dropout": "No modality dropout",
    "shared_bank": "Shared prototypes",
    "prototypes_1": "1 prototype a class",
    "prototypes_2": "2 prototypes a class",
    "prototypes_8": "8 prototypes a class",
}
Trials = Mapping[str, Sequence[Mapping[str, float]]]  # each arm's metrics, trial by trial


def ablations(camp: CAMP) -> dict[str, CAMP]:
    weights = camp.constraints
    terms = ("transport", "geometry", "assignment", "anchoring")
    return {
        **{f"no_{term}": replace(camp, constraints=replace(weights, **{term: 0})) for term in terms},
        "agreement": replace(camp, constraints=replace(weights, transport=0, agreement=weights.transport)),
        "even_gates": replace(camp, gated=False),
        "no_modality_dropout": replace(camp, training=replace(camp.training, modality_dropout=0)),
        "shared_bank": replace(camp, shared_bank=True),
        **{f"prototypes_{count}": replace(camp, prototypes=count) for count in (1, 2, 8)},
    }


def run(settings: ClaimSettings, context: Context) -> Events:
    yield Progress(0, "Reading the data")
    count = QUICK_SEEDS if settings.quick else FOLDS if settings.data else SEEDS
    first = FIRST_SEED + settings.seed * SEEDS
    trials: dict[str, list[Mapping[str, float]]] = {}
    with opened(settings) as source:
        for trial in range(count):
            steps = source.problem(settings.seed, trial) if settings.data else source.problem(first + trial)
            problem = yield from _at(trial / count, steps)
            camp = default_camp(settings, first + trial)
            models = classifiers(camp, problem, settings)
            if not settings.quick and trial < ABLATION_SEEDS:
                models |= ablations(camp)
            for number, (name, model) in enumerate(models.items()):
                label = (ARMS.labels | alone(problem) | ABLATIONS)[name]
                progress = Progress(
                    (trial + number / len(models)) / count, f"Trial {trial + 1} of {count}: {label}"
                )
                key = f"{name} {trial} {source.pictures_hash.hexdigest()}"
                if (metrics := context.recall(key)) is None:
                    yield from (progress for _ in _steps(model, problem))
                    metrics = context.remember(key, partial(measure, model, problem, settings))
                trials.setdefault(name, []).append(metrics)
            if trial > 0:  # An interval needs two trials.
                yield _report(trials, problem, settings, finished=trial == count - 1)


def _at(fraction: float, steps: Working) -> Working:
    """The same steps, at this point of the progress bar."""
    return relay(steps, lambda step: replace(step, fraction=fraction))


def _steps(model: Classifier, problem: Problem) -> Iterator[float]:
    if isinstance(model, LateFusion):  # A resumed check has its members' scores, but not the members.
        for member in model.members:
            if not hasattr(member, "network"):
                yield from member.steps(problem.train, problem.validation)
    yield from model.steps(problem.train, problem.validation)


def gap(trials: Trials, other: str, metric: str = "accuracy") -> Estimate:
    """CAMP minus the other arm, over the trials that both ran."""
    theirs = [row[metric] for row in trials[other]]
    return paired_interval([row[metric] for row in trials["camp"][: len(theirs)]], theirs)


def claims(trials: Trials, singles: Mapping[str, str]) -> list[Claim]:
    labels = {**ARMS.labels, **singles}

    def accuracy(id: str, claim: str, rivals: Sequence[str], margin: float = 0.0) -> Claim:
        tests = [
            Claim.test(
                id,
                claim,
                measure=f"Accuracy, CAMP minus {labels[name]}" + ", the least favourable" * (len(rivals) > 1),
                estimate=gap(trials, name),
                direction="not_lower" if margin else "higher",
                margin=margin,
            )
            for name in rivals
        ]
        return Claim.weakest(tests)

    return [
        accuracy(
            "black-boxes", "CAMP matches each black-box baseline, to within 2 points.", BLACK_BOXES, MARGIN
        ),
        accuracy("single", "CAMP beats each modality alone.", list(singles)),
        Claim.test(
            "collapse",
            "The constraints leave fewer dead prototypes, while costing under 2 points of accuracy.",
            measure="Share of dead prototypes, with the constraints minus without",
            estimate=gap(trials, "unconstrained", "dead_prototypes"),
            direction="lower",
            provided=accuracy("cost", "", ["unconstrained"], MARGIN),
        ),
        accuracy("shared-metric", "CAMP beats prototypes with one shared metric.", ["shared_metric"]),
        Claim.test(
            "dominance",
            "The constraints make the strongest modality less dominant.",
            measure="The largest mean gate, with the constraints minus without",
            estimate=gap(trials, "unconstrained", "largest_gate"),
            direction="lower",
        ),
    ]


def _report(trials: Trials, problem: Problem, settings: ClaimSettings, *, finished: bool) -> Report:
    labels = ARMS.labels | alone(problem) | ABLATIONS
    means = {
        name: {key: np.mean([row[key] for row in rows]) for key in rows[0]} for name, rows in trials.items()
    }
    own, plain = means["camp"], means["unconstrained"]
    box, single = (
        max(group, key=lambda name: means[name]["accuracy"]) for group in (BLACK_BOXES, alone(problem))
    )
    lead, baselines = gap(trials, box), [name for name in trials if name not in ("camp", *ABLATIONS)]
    views = [_forest("baselines", "CAMP against the baselines", trials, baselines, labels, "accuracy")]
    if not settings.quick:
        variants = ["unconstrained", *ABLATIONS]
        views[0].wide = True
        views += [
            _forest("ablations", "Ablations: accuracy", trials, variants, labels, "accuracy"),
            _forest("dead", "Ablations: dead prototypes", trials, variants, labels, "dead_prototypes"),
        ]
    folds = (
        "The trials are folds of one table. They share training rows, so the intervals are a little narrow."
    )
    return Report(
        summary=(
            f"Over {lead.n} paired trials, CAMP's {settings.score_on} accuracy is {own['accuracy']:.1%}: "
            f"{100 * lead.mean:+.1f} points against the best black box, {labels[box]} "
            f"(95% interval {100 * lead.low:+.1f} to {100 * lead.high:+.1f}). "
            f"{labels[single]} gets {means[single]['accuracy']:.1%}."
        ),
        stats=[
            Stat(
                label="Accuracy, CAMP",
                value=f"{own['accuracy']:.1%}",
                detail=f"{labels[box]}: {means[box]['accuracy']:.1%}",
            ),
            Stat(
                label="Dead prototypes",
                value=f"{own['dead_prototypes']:.0%}",
                detail=f"Without constraints: {plain['dead_prototypes']:.0%}",
            ),
        ],
        metrics={"arms": means, "rows": problem.rows},
        views=[
            *views,
            Table(
                id="scores",
                title="Baselines and ablations",
                caption="Means over the trials. The figures above compare the same trials.",
                columns=["Method", "Trials", *COLUMNS.values()],
                rows=[
                    [labels[name], len(trials[name]), *map(row.get, COLUMNS)] for name, row in means.items()
                ],
                row_colors=[color(name) for name in means],
            ),
        ],
        claims=claims(trials, alone(problem)) if finished else [],
        notes=problem.notes + [folds] * bool(settings.data),
    )


def _forest(
    id: str, title: str, trials: Trials, names: Sequence[str], labels: Mapping[str, str], metric: str
) -> Figure:
    level = {"color": NEUTRAL, "dash": "dot", "width": 1.5}
    traces = [
        {"x": [0, 0], "y": [-0.5, len(names) - 0.5], "mode": "lines", "line": level, "hoverinfo": "skip"}
    ]
    for row, name in enumerate(names):
        estimate = gap(trials, name, metric)
        bar = {"array": [round(100 * (estimate.high - estimate.mean), 2)], "color": color(name), "width": 0}
        point = {"x": [round(-100 * estimate.mean, 2)], "y": [row], "mode": "markers", "hoverinfo": "x"}
        traces.append(point | {"marker": {"color": color(name), "size": 9}, "error_x": bar})
    side = "Left" if metric == "accuracy" else "Right"
    rows = named([labels[name] for name in names], down=True)
    return Figure(
        id=id,
        title=title,
        caption=f"{side} of the dotted line is worse than CAMP. Bars are paired 95% intervals.",
        figure=figure(traces, axis("Points, minus CAMP's", zeroline=False), rows),
        height=360,
    )
