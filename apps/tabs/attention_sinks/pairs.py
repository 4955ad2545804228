"""Scores of the same prompts and seeds under several arms, and the views that compare them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from apps.tabs.attention_sinks.bench import Measure
from apps.tabs.attention_sinks.settings import ARMS, SCORERS
from apps.tabs.shared.traces import axis
from apps.workbench import NEUTRAL, Figure, Table, translucent
from backend.evaluation import Estimate, mean_interval

LABELS = {"baseline": "Baseline", **ARMS.labels}
COLORS = {"baseline": NEUTRAL, **ARMS.colors}
_TITLES = {
    "removed_keys": "Keys removed", "removed_mass": "Mass removed", "drift": "Drift",
    "alignment": "Alignment", "accuracy": "Wholly right", "quality": "Quality", **SCORERS,
}  # fmt: skip
_MOST_DOTS = 64


class Pairs:
    """Grows a batch at a time."""

    def __init__(self) -> None:
        self._scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, batch: Mapping[str, Mapping[str, Any]]) -> None:
        for arm, scores in batch.items():
            for name, values in scores.items():
                self._scores[arm][name] += list(map(float, values))

    def __len__(self) -> int:
        return len(self._scores["baseline"]["drift"])

    @property
    def arms(self) -> list[str]:
        """The named arms, without the points of a sweep."""
        return [arm for arm in self._scores if arm in LABELS]

    def values(self, arm: str, name: str) -> np.ndarray:
        return np.array(self._scores[arm].get(name, []))

    def mean(self, arm: str, name: str) -> float:
        return float(self.values(arm, name).mean())

    def change(self, arm: str, name: str, against: str = "baseline") -> np.ndarray:
        return self.values(arm, name) - self.values(against, name)

    def metrics(self) -> dict[str, dict[str, float | None]]:
        return {
            arm: {"alignment": None, **{name: self.mean(arm, name) for name in self._names(arm)}}
            for arm in self.arms
        }

    def control_notes(self) -> list[str]:
        """Where a control is not what its name suggests."""
        notes = ["“Whole prompt” removes every text key in every block and step."] * ("prompt" in self.arms)
        if "equal_mass" in self.arms:
            others, sinks = (self.mean(arm, "removed_mass") for arm in ("equal_mass", "sink"))
            if abs(others - sinks) > 0.1 * sinks:
                notes.append(f"“Equal mass” could only match {others:.2f} to the sinks' {sinks:.2f}.")
        return notes

    def table(self) -> Table:
        names = self._names("baseline")
        return Table(
            id="scores",
            title="Scores",
            caption=f"Means over {len(self):,} picture(s). Keys and mass are per head, block and step. "
            "Drift is the root-mean-square change of a pixel, from 0 to 1.",
            columns=["Removed", *(_TITLES[name] for name in names)],
            rows=[[LABELS[arm], *(round(self.mean(arm, name), 6) for name in names)] for arm in self.arms],
            row_colors=[COLORS[arm] for arm in self.arms],
        )

    def to_csv(self, prompts: Sequence[str], seeds: Sequence[int]) -> bytes:
        """One row per prompt and seed, with a column for each arm's scores."""
        kept = [
            (arm, name) for arm in self._scores for name in self._names(arm) if not name.startswith("removed")
        ]
        columns = [self.values(*pair).round(4).tolist() for pair in kept]
        rows = [list(row) for row in zip(prompts, seeds, *columns, strict=True)]
        header = ["prompt", "seed", *(f"{arm}.{name}" for arm, name in kept)]
        return Table(id="pairs", title="Pairs", columns=header, rows=rows).to_csv()

    def _names(self, arm: str) -> list[str]:
        return [name for name in _TITLES if name in self._scores[arm]]


def estimate(values: np.ndarray) -> Estimate:
    """A mean with its interval. One value has none, and stands for itself."""
    return mean_interval(values) if len(values) > 1 else Estimate(values[0], values[0], values[0], 1)


def error_bars(estimates: Sequence[Estimate], color: str) -> dict[str, Any]:
    lengths = [item.high - item.mean for item in estimates]
    return {"type": "data", "array": lengths, "color": color, "thickness": 1.5, "width": 4}


def band(margin: float) -> dict[str, Any]:
    return {
        "type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": -margin, "y1": margin, "layer": "below",
        "fillcolor": translucent(NEUTRAL, 0.2), "line": {"width": 0},
    }  # fmt: skip


def dissociation(pairs: Pairs, alignment: Measure | None, *, left_out: Sequence[str] = ()) -> Figure:
    """Drift against the change of alignment. With no score of alignment, drift alone."""
    traces = []
    for arm in pairs.arms[1:]:
        drifts, color, label = pairs.values(arm, "drift"), COLORS[arm], LABELS[arm]
        shared = {
            "mode": "markers", "name": label, "legendgroup": arm,
            "visible": "legendonly" if arm in left_out else True,
        }  # fmt: skip
        x = estimate(drifts)
        mean = {**shared, "x": [x.mean], "y": [label], "marker": {"color": color, "size": 11}}
        if alignment:
            changes = pairs.change(arm, alignment.key)
            y = estimate(changes)
            mean |= {"y": [y.mean], "error_y": error_bars([y], color)}
            if len(pairs) <= _MOST_DOTS:
                faint = {"marker": {"color": color, "size": 6, "opacity": 0.35}, "showlegend": False}
                traces.append({**shared, **faint, "x": drifts.tolist(), "y": changes.tolist()})
        traces.append({**mean, "error_x": error_bars([x], color)})
    layout: dict[str, Any] = {"xaxis": axis("Drift of the picture", rangemode="tozero")}
    caption = "Means with 95% intervals."
    if alignment:
        title = {"text": f"Change of {alignment.name}"}
        room = {"include": [-2.5 * alignment.margin, 2.5 * alignment.margin]}
        layout |= {"yaxis": {"title": title, "autorangeoptions": room}, "shapes": [band(alignment.margin)]}
        caption += (
            f" Further right, the picture moved more. Inside the grey band of ±{alignment.margin:g}, it "
            "matches the prompt as well as before."
        )
    if left_out:
        caption += " Click a faded name to show it too."
    return Figure(
        id="dissociation",
        title="Drift against alignment" if alignment else "Drift",
        caption=caption,
        figure={"data": traces, "layout": layout},
        height=340,
        wide=True,
    )
