"""Each method's scores over the claim check's seeds, and the views that give their intervals."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from apps.tabs.fedeba.measures import ACCURACY, Measure
from apps.tabs.fedeba.settings import ARMS
from apps.tabs.fedeba.traces import arm_trace
from apps.tabs.shared.traces import axis, figure, reference_line, row_axis, short
from apps.workbench import Figure, Table
from backend.evaluation import Estimate, mean_interval, paired_interval

VARIANCE_FLOOR = 1e-8  # keeps the logarithm finite when a method serves all clients perfectly


@dataclass(frozen=True)
class Trials:
    """One method's scores, each of shape (seeds,)."""

    pooled: np.ndarray
    variance: np.ndarray
    worst: np.ndarray

    def variance_ratio(self, other: "Trials") -> Estimate:
        """log₂ of this variance over the other's."""
        return paired_interval(*(np.log2(t.variance + VARIANCE_FLOOR) for t in (self, other)))


def _gaps(trials: Mapping[str, Trials], measure: Measure) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each method against FedAvg: its variance ratio and its gain in score, each as (mean, low, high)."""
    plain, gaps = trials["fedavg"], {}
    for name, own in trials.items():
        ratio, gain = own.variance_ratio(plain), paired_interval(own.pooled, plain.pooled)
        gaps[name] = 2 ** _ends(ratio), measure.scale * _ends(gain)
    return gaps


def _ends(estimate: Estimate) -> np.ndarray:
    return np.array([estimate.mean, estimate.low, estimate.high])


def forests(trials: Mapping[str, Trials], measure: Measure) -> list[Figure]:
    gaps = {name: gap for name, gap in _gaps(trials, measure).items() if name != "fedavg"}
    y = row_axis([ARMS.labels[name] for name in gaps])

    def forest(part: int, level: float, x: dict) -> dict:
        traces = [reference_line("FedAvg", [level, level], [-0.5, len(gaps) - 0.5])]
        for row, (name, gap) in enumerate(gaps.items()):
            mean, low, high = short(gap[part])
            bar = {"array": [high - mean], "arrayminus": [mean - low], "color": ARMS.colors[name], "width": 0}
            traces.append(arm_trace(name, [mean], [row], "markers", error_x=bar, hoverinfo="x+name"))
        return figure(traces, x, y, showlegend=False)

    classifies = measure is ACCURACY
    return [
        Figure(
            id="variance",
            title="Variance across clients, against FedAvg",
            caption="Left of the dotted line is fairer. Bars are paired 95% intervals.",
            figure=forest(0, 1, axis("Times FedAvg's variance", type="log")),
        ),
        Figure(
            id="score",
            title=f"Overall {measure.noun}, against FedAvg",
            caption=f"{'Right' if classifies else 'Left'} of the dotted line is better.",
            figure=forest(1, 0, axis("Difference (points)" if classifies else "Difference", zeroline=False)),
        ),
    ]


def interval_table(trials: Mapping[str, Trials], measure: Measure) -> Table:
    scale, rows = measure.scale, []
    for name, own in trials.items():
        estimates = map(mean_interval, (own.pooled * scale, own.variance * scale**2, own.worst * scale))
        rows.append([ARMS.labels[name], *(cell for e in estimates for cell in (e.mean, e.high - e.mean))])
    return Table(
        id="scores",
        title="Baselines and ablations",
        caption="Means over the seeds, ± their 95% intervals. The last three rows are variants of FedEBA+.",
        columns=["Method", *(column for title in measure.titles[:3] for column in (title, "±"))],
        rows=rows,
        row_colors=[ARMS.colors[name] for name in trials],
    )
