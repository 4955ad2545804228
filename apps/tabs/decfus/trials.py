"""Each method's scores over the claim check's seeds, and the views that give their intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from apps.tabs.decfus.measures import ACCURACY, Measure
from apps.tabs.decfus.settings import ARMS
from apps.tabs.shared.traces import axis, figure, reference_line, row_axis, short
from apps.workbench import Figure, Table
from backend.evaluation import Estimate, mean_interval, paired_interval

SPLITS = {"iid": "IID", "non_iid": "non-IID"}


@dataclass(frozen=True)
class Trials:
    scores: Mapping[str, Mapping[str, np.ndarray]]  # by split and method, each (seeds,)
    measure: Measure

    def gain(self, split: str, rival: str) -> Estimate:
        """By how much DecFus does better, on the seeds that the rival ran."""
        other, sign = self.scores[split][rival], self.measure.sign
        return paired_interval(sign * self.scores[split]["decfus"][: len(other)], sign * other)

    def metrics(self) -> dict[str, dict[str, float]]:
        arms, key = {}, self.measure.key
        for name, scores in self.scores["iid"].items():
            means = {f"{split}_{key}": self.scores[split][name].mean() for split in SPLITS}
            arms[name] = {key: np.mean(list(means.values())), **means, "seeds": len(scores)}
        return arms

    def forest(self, split: str) -> Figure:
        # Local training lies so far off that it would flatten the rest.
        rivals = [name for name in self.scores[split] if name not in ("decfus", "local")]
        traces = [reference_line("A tie", [0, 0], [-0.5, len(rivals) - 0.5])]
        for row, name in enumerate(rivals):
            gain, color = self.gain(split, name), ARMS.colors[name]
            mean, half = short(self.measure.scale * np.array([gain.mean, gain.high - gain.mean]))
            point = {
                "x": [mean],
                "y": [row],
                "mode": "markers",
                "name": ARMS.labels[name],
                "hoverinfo": "x+name",
            }
            bar = {"array": [half], "color": color, "width": 0}
            traces.append(point | {"marker": {"color": color, "size": 9}, "error_x": bar})
        y = row_axis([ARMS.labels[name] for name in rivals])
        x = axis("Gain (points)" if self.measure is ACCURACY else "Fall in error", zeroline=False)
        return Figure(
            id=split,
            title=f"DecFus's gain on {SPLITS[split]} data",
            caption="Right of the dotted line, DecFus is better. Bars are paired 95% intervals.",
            figure=figure(traces, x, y, showlegend=False),
            wide=True,
            height=260,
        )

    def table(self) -> Table:
        rows: list[list[Any]] = []
        for name, scores in self.scores["iid"].items():
            estimates = (mean_interval(self.measure.scale * self.scores[split][name]) for split in SPLITS)
            rows.append(
                [
                    ARMS.labels[name],
                    *(cell for e in estimates for cell in (e.mean, e.high - e.mean)),
                    len(scores),
                ]
            )
        titles = (
            f"{self.measure.noun.capitalize()}, {label}{self.measure.unit}" for label in SPLITS.values()
        )
        return Table(
            id="scores",
            title="Baselines and ablations",
            caption="Means over the seeds, ± their 95% intervals. Each ablation changes one part of DecFus.",
            columns=["Method", *(column for title in titles for column in (title, "±")), "Seeds"],
            rows=rows,
            row_colors=[ARMS.colors[name] for name in self.scores["iid"]],
        )
