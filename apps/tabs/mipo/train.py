"""Fine-tunes a language model with MIPO and its baselines, and shows each result as it comes."""

import json
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any

import numpy as np

from apps.tabs.mipo import figures
from apps.tabs.mipo.problem import Problem, weak_signal
from apps.tabs.mipo.replies import replies_view
from apps.tabs.mipo.settings import ARMS, TrainSettings
from apps.tabs.shared.progress import stretch
from apps.workbench import NEUTRAL, Checkpoint, Context, Events, Mark, Progress, Report, Stat, View
from backend.data.files import counted
from backend.methods.mipo.information import Information, likelihood_table
from backend.methods.mipo.pairs import pairs_as_json_lines
from backend.methods.mipo.study import UNTRAINED, Study
from backend.models.embedding import shared_embedder
from backend.training.preferences.adapter_files import published_name
from backend.work import Result, Work

SHOWN, MAPPED = 8, 4  # held-out prompts in the main picture, and in the heat map
MOST_CHECKPOINTS = 16  # during MIPO's training
_TRAINING = 0.65  # of a trained arm's time


def run(settings: TrainSettings, context: Context) -> Events:
    yield Progress(0, "Reading the prompts")
    problem = Problem.of(settings, settings.task)
    yield Progress(0, "Loading the models. The first run downloads them.")
    model, embed = problem.open_model(), shared_embedder()
    study = problem.study(model, settings.seed)
    board, arms = _Board(problem, study), ["prompted", "mipo", *dict.fromkeys(settings.baselines)]
    for index, arm in enumerate(arms):
        stage = partial(_stage, index, len(arms), ARMS.labels[arm])
        if arm not in UNTRAINED:
            yield from stage(study.make_pairs(), 0, 0.2, "writing the pairs")
            yield from _with_checkpoints(board, arm, stage(study.train(arm), 0.2, _TRAINING, "training"))
        yield from stage(study.answer(arm), _TRAINING, 0.8, "answering held-out prompts")
        board.found[arm] = yield from stage(study.explain(arm, SHOWN), 0.8, 0.85, "scoring")
        yield board.report(Checkpoint)
        yield from stage(study.measure(arm, embed), 0.85, 1, "scoring")
        if arm in ("prompted", "mipo"):
            replies = [reply.tokens for reply in study.replies["prompted"][:MAPPED]]
            work = likelihood_table(study.policies.get(arm, model), study.task.test[:MAPPED], replies)
            board.tables[arm] = (yield from stage(work, 1, 1, "scoring")).numpy()
        yield board.report(Report if arm == arms[-1] else Checkpoint)


def _stage(
    index: int, count: int, label: str, work: Work[Result], start: float, end: float, doing: str
) -> Generator[Progress, None, Result]:
    """`start` and `end` are shares of one arm's time. The first arm trains nothing, so it starts late."""
    start, end = ((index + share - _TRAINING) / (count - _TRAINING) for share in (start, end))
    return stretch(work, start, end, f"{label}: {doing}")


def _with_checkpoints(board: "_Board", arm: str, training: Iterator[Progress]) -> Events:
    study, drawn = board.study, 0
    every = max(1, len(study.pairs) * study.options.epochs // study.options.batch // MOST_CHECKPOINTS)
    for progress in training:
        yield progress
        if arm in ("mipo", "control") and len(study.curves.get(arm, ())) >= drawn + every:
            drawn = len(study.curves[arm])
            yield board.report(Checkpoint)


class _Board:
    """What the study has found so far, as a report."""

    def __init__(self, problem: Problem, study: Study) -> None:
        self.problem, self.study = problem, study
        self.measure = figures.MEASURES[study.task.score]
        self.found: dict[str, list[Information]] = {}
        self.tables: dict[str, np.ndarray] = {}

    def report(self, kind: type[Report]) -> Report:
        study, task = self.study, self.study.task
        sizes = {"pairs": len(study.pairs), "test": len(task.test)}
        return kind(
            summary=self._summary(),
            stats=self._stats(),
            metrics={
                "arms": study.metrics,
                "rows": len(self.problem.records) or len(task.train + task.test),
                **sizes,
            },
            views=self._views(),
            notes=[
                *self.problem.notes(task),
                *self._notes(),
                f"The model is {published_name(study.model.name)}.",
            ],
            cover=self._cover(),
            files=self._files(),
        )

    def _summary(self) -> str:
        study, measure = self.study, self.measure
        if "mipo" not in study.metrics:
            steps = len(study.curves.get("mipo", ()))
            return f"MIPO has taken {counted(steps, 'step')}, and is not scored yet."
        others = [
            f"{ARMS.labels[arm]} {measure.text(row[measure.key])}"
            for arm, row in study.metrics.items()
            if arm != "mipo"
        ]
        return (
            f"{measure.title}, after {len(study.pairs):,} pairs that the model wrote itself: "
            f"MIPO {measure.text(study.metrics['mipo'][measure.key])}, {', '.join(others)}. "
            f"This is one seed and {len(study.task.test):,} held-out prompts; the claim check has intervals."
        )

    def _stats(self) -> list[Stat]:
        if "mipo" not in (metrics := self.study.metrics):
            return []
        on_topic = figures.Measure("on_topic", "Still on topic", "")
        return [
            Stat(
                label=f"{measure.title}, MIPO",
                value=measure.text(metrics["mipo"][measure.key]),
                detail=f"Prompted: {measure.text(metrics['prompted'][measure.key])}",
            )
            for measure in dict.fromkeys((self.measure, figures.INFORMATION, on_topic))
            if measure.key in metrics["mipo"]
        ]

    def _views(self) -> list[View]:
        study, test = self.study, self.study.task.test
        views: list[View] = [
            replies_view(study.model, test[:SHOWN], study.contrasts[:SHOWN], self.found, self._verdict)
        ]
        if study.metrics:
            views.append(figures.score_bars(study.metrics, self.measure))
        if len(self.tables) == 2 and len(test) > 1:
            views.append(figures.likelihood_map(test[:MAPPED], self.tables))
        if curve := study.curves.get("mipo"):
            views += figures.curves(curve, study.curves.get("control", []))
        if study.pairs:
            views.append(figures.pairs_table(study.pairs))
        return views + [figures.metrics_table(study.metrics)] * bool(study.metrics)

    def _verdict(self, arm: str, index: int) -> str:
        task = self.study.task
        if task.judge is None:
            return ""
        verdict = task.judge(task.test[index], self.study.replies[arm][index].text)
        if task.score == "suited":
            return "suits the user" if verdict else "generic"
        return {True: "right", False: "wrong", None: "no answer"}[verdict]

    def _notes(self) -> list[str]:
        study = self.study
        equal = len(study.task.train) - len(study.pairs)
        notes = [f"Left out {equal:,} of the pairs, whose two replies were the same."] * bool(
            study.pairs and equal
        )
        if prompted := study.metrics.get("prompted"):
            notes += weak_signal(study.task, prompted)
        cut = sum(reply.truncated for reply in study.replies.get("mipo", ()))
        if cut and study.task.score == "accuracy" and self.problem.records:
            notes.append(
                f"{cut:,} of MIPO's held-out replies reached {study.options.max_tokens} tokens, and are "
                "graded as far as they got. Raise the reply length to let them finish."
            )
        idle = [arm for arm in study.metrics if arm in study.curves and not study.curves[arm]]
        return notes + [
            f"{ARMS.labels[arm]} found no replies that differ, and learned nothing." for arm in idle
        ]

    def _cover(self) -> list[Mark]:
        """Information so far along each shown reply."""
        marks = []
        for arm, color in (("prompted", NEUTRAL), ("mipo", ARMS.colors["mipo"])):
            for each in self.found.get(arm, ()):
                nats = np.concatenate([[0], (each.own - each.mixed).cumsum(dim=0).numpy()])
                marks.append((np.arange(len(nats)), nats, color))
        span = max(float(np.ptp(np.concatenate([nats for _, nats, _ in marks]))), 1e-6)
        scale = self.study.options.max_tokens / 2 / span
        return [
            Mark(kind="line", x=x.tolist(), y=(scale * y).round(2).tolist(), color=color)
            for x, y, color in marks
        ]

    def _files(self) -> dict[str, bytes]:
        study = self.study
        files = {"pairs.jsonl": pairs_as_json_lines(study.pairs)} if study.pairs else {}
        if study.curves.get("mipo"):
            files["adapter.zip"] = study.policies["mipo"].to_zip(half=True)
        rows: list[dict[str, Any]] = [
            {"prompt": query.prompt, "context": query.context}
            | {arm: replies[index].text for arm, replies in study.replies.items()}
            for index, query in enumerate(study.task.test)
        ]
        return files | {"replies.jsonl": "".join(json.dumps(row) + "\n" for row in rows).encode()}
