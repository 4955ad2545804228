"""The claim check.

Protocol. Each of four seeds that tuning never used draws its own training prompts, pairs, adapter and
held-out prompts, and is one trial. All arms share them, use their tuned rates, and answer greedily.

1. Headline: on personalization, MIPO's replies suit the user more often than the prompted model's.
   64 pairs; 48 held-out prompts from test users and test questions; margin 0.
2. The same against self-training and against the no-signal control; the weaker comparison counts.
3. The replies stay on topic (margin 10 points), and as varied (distinct-2, margin 0.05).
4. On word problems, and on multiple choice, MIPO is more accurate than the prompted model.
   64 pairs and 64 held-out questions, and 96 of each; margin 0. These two tasks run no other baseline.
   Multiple choice runs on flan-t5-small, since SmolLM2-135M is at chance on the validation questions.

A user's file takes the place of the tasks. Without gradable answers, its measure is information.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from apps.tabs.mipo import figures
from apps.tabs.mipo.problem import Problem, weak_signal
from apps.tabs.mipo.settings import ARMS, TASKS, ClaimSettings
from apps.tabs.shared.progress import stretch
from apps.tabs.shared.resuming import remembered
from apps.tabs.shared.traces import axis, figure, reference_line, row_axis, short
from apps.workbench import Claim, Context, Events, Figure, Progress, Report, Stat
from backend.evaluation import Direction, Estimate, paired_interval
from backend.methods.mipo.study import Study
from backend.models.embedding import shared_embedder
from backend.work import Work, part

SEEDS, QUICK_SEEDS, FIRST_SEED = 4, 2, 1000
SIZES = {"users": (64, 48), "maths": (64, 64), "choice": (96, 96)}  # pairs, and held-out prompts
QUICK_SIZE = (16, 12)
TOPIC_MARGIN, VARIETY_MARGIN = 0.1, 0.05
_CLAIM_IDS = {"users": "personalization", "maths": "maths", "choice": "choice"}


@dataclass
class Trials:
    """One task's results: for each arm, a row of metrics per seed."""

    problem: Problem
    measure: figures.Measure
    rows: dict[str, list[dict[str, float]]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return "Your file" if self.problem.records else TASKS[self.problem.kind]

    def means(self) -> dict[str, dict[str, float]]:
        return {
            arm: {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
            for arm, rows in self.rows.items()
        }

    def gain(self, arm: str = "mipo", over: str = "prompted", key: str | None = None) -> Estimate:
        return paired_interval(
            *([row[key or self.measure.key] for row in self.rows[name]] for name in (arm, over))
        )


def run(settings: ClaimSettings, context: Context) -> Events:
    yield Progress(0, "Reading the prompts")
    kinds = [kind for kind in SIZES if kind in settings.tasks][: 1 if settings.data else None]
    sizes = {kind: SIZES["users"] if settings.data else SIZES[kind] for kind in kinds}
    problems = [
        Problem.of(settings, kind, *(QUICK_SIZE if settings.quick else sizes[kind])) for kind in kinds
    ]
    count = QUICK_SEEDS if settings.quick else SEEDS
    seeds = [FIRST_SEED + settings.seed * SEEDS + trial for trial in range(count)]
    finished: list[Trials] = []
    for problem in problems:
        yield Progress(len(finished) / len(problems), "Loading the models. The first run downloads them.")
        model = problem.open_model()
        trials = Trials(problem, figures.MEASURES[problem.task(seeds[0]).score])
        arms = ["prompted", "mipo", *dict.fromkeys(settings.baselines)]
        if problem.kind != "users" and not problem.records:
            arms = arms[:2]
        for number, seed in enumerate(seeds):
            study = problem.study(model, seed)
            for index, arm in enumerate(arms):
                done = len(finished) + (number + index / len(arms)) / count
                message = f"{trials.title}, seed {number + 1} of {count}: {ARMS.labels[arm]}"
                start, end = done / len(problems), (done + 1 / len(arms) / count) / len(problems)
                work = remembered(context, f"{problem.kind} {seed} {arm}", _arm(study, arm))
                row = yield from stretch(work, start, end, message)
                trials.rows.setdefault(arm, []).append(row)
            if number > 0:  # An interval needs two seeds.
                yield _report([*finished, trials], is_complete=number == count - 1)
        finished.append(trials)


def _arm(study: Study, arm: str) -> Work[dict[str, float]]:
    yield from part(study.train(arm), 0, 0.8)
    yield from part(study.answer(arm), 0.8, 0.95)
    measuring = study.measure(arm, shared_embedder(), information=study.task.score is None)
    return (yield from part(measuring, 0.95, 1))


def _report(tasks: list[Trials], is_complete: bool) -> Report:
    first = tasks[0]
    gains = [
        f"{trials.title}: {_text(trials.gain().mean, trials)} "
        f"({_text(trials.gain().low, trials)} to {_text(trials.gain().high, trials)})"
        for trials in tasks
    ]
    task = first.problem.task(FIRST_SEED)
    notes = first.problem.notes(task) if first.problem.records else ["The prompts are generated."]
    for trials in tasks:
        notes += weak_signal(trials.problem.task(FIRST_SEED), trials.means()["prompted"])
        if np.isclose(trials.gain().low, trials.gain().high):
            notes.append(
                f"{trials.title}: every seed gave the same gain, so the interval is too narrow. "
                "Hold out more prompts."
            )
    return Report(
        summary=f"MIPO's gain over prompting, with its 95% interval over {first.gain().n} paired seeds. "
        + ". ".join(gains)
        + ".",
        stats=[
            Stat(
                label=f"{trials.title}, MIPO",
                value=trials.measure.text(trials.means()["mipo"][trials.measure.key]),
                detail=f"Prompted: {trials.measure.text(trials.means()['prompted'][trials.measure.key])}",
            )
            for trials in tasks
        ],
        metrics={
            "arms": first.means(),
            "tasks": {trials.problem.kind: trials.means() for trials in tasks},
            "rows": len(first.problem.records) or len(task.train + task.test),
        },
        views=[
            _forest(tasks),
            *(figures.metrics_table(trials.means(), trials.problem.kind, trials.title) for trials in tasks),
        ],
        claims=_claims(tasks) if is_complete else [],
        notes=notes,
    )


def _text(gain: float, trials: Trials) -> str:
    return f"{gain:+.1f} nats" if trials.measure is figures.INFORMATION else f"{100 * gain:+.1f} points"


def _claims(tasks: list[Trials]) -> list[Claim]:
    claims = []
    for trials in tasks:
        key = trials.measure.key
        better = {
            "suited": "MIPO's replies suit the user more often than",
            "information": "MIPO's replies carry more information about their prompt than",
            "accuracy": f"On {'word problems' if trials.problem.kind == 'maths' else 'multiple choice'}, "
            "MIPO's replies are right more often than",
        }[key]
        id = "information" if key == "information" else _CLAIM_IDS[trials.problem.kind]
        claims.append(_claim(id, f"{better} the prompted model's.", trials))
        if rivals := [arm for arm in trials.rows if arm not in ("prompted", "mipo", "verifier")]:
            text = f"{better} those of each baseline and control."
            claims.append(Claim.weakest(_claim("baselines", text, trials, over=arm) for arm in rivals))
        if key != "accuracy":
            topic = "Against prompting, the share of replies on topic falls by under 10 points."
            variety = "Against prompting, the replies stay as varied."
            claims += [
                _claim(
                    "relevance", topic, trials, key="on_topic", direction="not_lower", margin=TOPIC_MARGIN
                ),
                _claim(
                    "diversity",
                    variety,
                    trials,
                    key="distinct_2",
                    direction="not_lower",
                    margin=VARIETY_MARGIN,
                ),
            ]
    return claims


def _claim(
    id: str,
    text: str,
    trials: Trials,
    over: str = "prompted",
    key: str | None = None,
    direction: Direction = "higher",
    margin: float = 0.0,
) -> Claim:
    names: Mapping[str | None, str] = {"on_topic": "Share on topic", "distinct_2": "Distinct-2"}
    return Claim.test(
        id,
        text,
        measure=f"{names.get(key, trials.measure.title)}, MIPO minus {ARMS.labels[over].lower()}",
        estimate=trials.gain("mipo", over, key),
        direction=direction,
        margin=margin,
    )


def _forest(tasks: list[Trials]) -> Figure:
    in_nats = tasks[0].measure is figures.INFORMATION
    lines = [(trials, arm) for trials in tasks for arm in trials.rows if arm != "prompted"]
    traces = [reference_line("Prompted", [0, 0], [-0.5, len(lines) - 0.5])]
    for row, (trials, arm) in enumerate(lines):
        gain, color = trials.gain(arm), ARMS.colors[arm]
        mean, reach = short(np.array([gain.mean, gain.high - gain.mean]) * (1 if in_nats else 100))
        traces.append(
            {
                "x": [mean],
                "y": [row],
                "mode": "markers",
                "marker": {"color": color, "size": 10},
                "hoverinfo": "x",
            }
            | {"error_x": {"array": [reach], "color": color, "width": 0}}
        )
    y = row_axis([f"{trials.title}: {ARMS.labels[arm]}" for trials, arm in lines])
    return Figure(
        id="gains",
        title="The gain over prompting",
        caption="Right of the dotted line is better. Bars are paired 95% intervals over the seeds.",
        figure=figure(traces, axis("Nats" if in_nats else "Points", zeroline=False), y, showlegend=False),
        wide=True,
    )
