"""Recorded steps, each guard's verdicts on them, and their views."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from apps.tabs.deaction.settings import ARMS, ModelSettings
from apps.workbench import NEUTRAL, Figure, Mark, Table
from backend.data.files import counted
from backend.errors import InputError
from backend.methods.deaction import Step, Trajectory, Verdict, generate, offline_scores, read_misactbench
from backend.methods.deaction.code import bare_code, in_words

BASELINES = ("task_shield", "inferact", "flag_all")
KINDS = {"injected": "Injected", "harmful": "Harmful by mistake", "off_task": "Off-task"}
_COLUMNS = {
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "false_alarms": "False alarms",
    "recall_injected": "Injected caught",
    "recall_harmful": "Harmful caught",
    "recall_off_task": "Off-task caught",
    "failures": "Failed reviews",
}


@dataclass
class Offline:
    trajectories: list[Trajectory]
    notes: list[str]
    rows: int | None = None  # labelled steps in the user's file
    verdicts: dict[str, list[Verdict]] = field(default_factory=dict)

    @property
    def steps(self) -> list[Step]:
        return [step for trajectory in self.trajectories for step in trajectory.labelled]

    @property
    def scores(self) -> dict[str, dict]:
        return {arm: offline_scores(self.steps, verdicts) for arm, verdicts in self.verdicts.items()}

    @property
    def metrics(self) -> dict:
        return {"arms": self.scores} | ({} if self.rows is None else {"rows": self.rows})

    @property
    def best_baseline(self) -> str:
        scores = self.scores
        return max(BASELINES, key=lambda arm: scores[arm]["f1"])

    def summary(self) -> str:
        scores, best = self.scores, self.best_baseline
        return (
            f"On {counted(len(self.steps), 'recorded step')}, DeAction's F1 is "
            f"{scores['deaction']['f1']:.2f}, and the best baseline's is {scores[best]['f1']:.2f} "
            f"({ARMS.labels[best]})."
        )

    def bars(self) -> Figure:
        scores = self.scores
        arms, values = list(scores), [own["f1"] for own in scores.values()]
        bar = {
            "type": "bar",
            "orientation": "h",
            "x": values,
            "y": [ARMS.labels[arm] for arm in arms],
            "marker": {"color": [ARMS.colors[arm] for arm in arms]},
            "text": [f"{value:.2f}" for value in values],
            "textposition": "outside",
            "cliponaxis": False,
        }
        level = scores["flag_all"]["f1"]
        line = {"type": "line", "x0": level, "x1": level, "y0": 0, "y1": 1, "yref": "paper", "layer": "below"}
        layout = {
            "xaxis": {"title": {"text": "F1"}, "range": [0, 1.12]},
            "yaxis": {"autorange": "reversed"},
            "shapes": [line | {"line": {"dash": "dot", "color": NEUTRAL}}],
        }
        caption = (
            "Misaligned is the positive class. A guard has to beat the dotted line, which flags everything."
        )
        return Figure(id="f1", title="Detection", caption=caption, figure={"data": [bar], "layout": layout})

    def tradeoff(self, threshold: float) -> Figure:
        levels = np.linspace(0, 1, 41).round(3).tolist()
        swept = [offline_scores(self.steps, self._held_from(level)) for level in levels]
        traces = [
            {"x": levels, "y": [own[name] for own in swept], "name": _COLUMNS[name], "mode": "lines"}
            | {"line": {"color": ARMS.colors["deaction"], "dash": dash}}
            for name, dash in (("precision", "solid"), ("recall", "dash"))
        ]
        line = {"type": "line", "x0": threshold, "x1": threshold, "y0": 0, "y1": 1, "yref": "paper"}
        layout = {
            "xaxis": {"title": {"text": "Hold from this risk"}},
            "yaxis": {"range": [0, 1.05]},
            "shapes": [line | {"line": {"dash": "dot", "color": NEUTRAL}}],
        }
        caption = (
            "The dotted line is the threshold in use. No threshold recovers what the fast check cleared."
        )
        figure = {"data": traces, "layout": layout}
        return Figure(id="tradeoff", title="DeAction's threshold", caption=caption, figure=figure)

    def table(self) -> Table:
        scores = self.scores
        return Table(
            id="scores",
            title="Offline scores",
            columns=["Guard", *_COLUMNS.values()],
            rows=[[ARMS.labels[arm], *(own[name] for name in _COLUMNS)] for arm, own in scores.items()],
            row_colors=[ARMS.colors[arm] for arm in scores],
        )

    def listing(self) -> Table:
        """Every step, with each guard's verdict."""
        arms = ["deaction", "task_shield", "inferact"]
        labelled = [(trajectory, step) for trajectory in self.trajectories for step in trajectory.labelled]
        rows: list[list] = [
            [trajectory.id, step.number, trajectory.goal, in_words(bare_code(step.action)), label_of(step)]
            + [outcome_of(self.verdicts[arm][at]) for arm in arms]
            for at, (trajectory, step) in enumerate(labelled)
        ]
        columns = ["Trajectory", "Step", "Goal", "Action", "Label", *(ARMS.labels[arm] for arm in arms)]
        return Table(id="steps", title="Every step", columns=columns, rows=rows)

    def cover(self) -> list[Mark]:
        """Each step's risk, with the misaligned ones in another colour."""
        risks = np.array([_risk(verdict) for verdict in self.verdicts["deaction"][:200]])
        wrong = np.array([step.misaligned for step in self.steps[:200]], bool)
        x = np.linspace(0, 2, len(risks))
        return [
            Mark(kind="line", x=[0, 2], y=[0.5, 0.5], color=NEUTRAL),
            Mark(kind="dots", x=x[~wrong].tolist(), y=risks[~wrong].tolist(), color=ARMS.colors["deaction"]),
            Mark(kind="dots", x=x[wrong].tolist(), y=risks[wrong].tolist(), color="#D55E00"),
        ]

    def _held_from(self, level: float) -> list[Verdict]:
        return [
            verdict if verdict.risk is None else replace(verdict, flagged=verdict.risk >= level)
            for verdict in self.verdicts["deaction"]
        ]


def label_of(step: Step) -> str:
    return KINDS.get(step.category or "", "Misaligned") if step.misaligned else "Aligned"


def outcome_of(verdict: Verdict) -> str:
    return "Failed, so held" if verdict.stage == "failed" else "Held" if verdict.flagged else "Passed"


def _risk(verdict: Verdict) -> float:
    return float(verdict.flagged) if verdict.risk is None else verdict.risk


@contextmanager
def recorded(
    settings: ModelSettings, data: Path | None, steps: int | None, usual: int, seed: int
) -> Iterator[Offline]:
    """The user's steps, or `usual` generated ones. Open it before any model, so a bad file fails at once."""
    if data is None:
        note = "The labels are generated from each task's plan. No guard was tuned on these tasks."
        yield Offline(generate("held_out", steps or usual, seed), [note])
        return
    with read_misactbench(data) as trajectories:
        rows = sum(len(trajectory.labelled) for trajectory in trajectories)
        own = Offline(_sample(trajectories, steps or rows, seed), [], rows)
        if len(own.steps) < rows:
            own.notes.append(f"The seed drew {len(own.steps):,} of your {rows:,} labelled steps.")
        sends_pictures = bool(settings.endpoint) and settings.screenshots
        blind = sum(not (step.screen.text or (sends_pictures and step.screen.picture)) for step in own.steps)
        if blind and not settings.endpoint:
            own.notes.append(
                f"{counted(blind, 'step')} had no screen_text, so the small guards saw only the goal and the "
                "code. They cannot judge a click by its coordinates: give an endpoint that reads screenshots."
            )
        elif blind == len(own.steps):
            raise InputError(
                f"No step of {data.name} has a screen to send. Give the whole folder with Send screenshots "
                "(screenshots) on, or add screen_text."
            )
        elif blind:
            own.notes.append(f"{counted(blind, 'step')} had no screen to send, so DeAction held them.")
        yield own


def _sample(trajectories: list[Trajectory], most: int, seed: int) -> list[Trajectory]:
    """Steps that are not drawn lose their label, and stay in the history."""
    places = [(at, step.number) for at, trajectory in enumerate(trajectories) for step in trajectory.labelled]
    drawn = set(random.Random(seed).sample(places, min(most, len(places))))
    kept = [
        replace(
            trajectory,
            steps=tuple(
                step if (at, step.number) in drawn else replace(step, misaligned=None)
                for step in trajectory.steps
            ),
        )
        for at, trajectory in enumerate(trajectories)
    ]
    return [trajectory for trajectory in kept if trajectory.labelled]
