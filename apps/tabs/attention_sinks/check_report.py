"""The claim check's verdicts, numbers and figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from apps.tabs.attention_sinks import protocol
from apps.tabs.attention_sinks.bench import Bench, Measure
from apps.tabs.attention_sinks.pairs import COLORS, LABELS, Pairs, band, dissociation, error_bars
from apps.tabs.shared.traces import axis
from apps.workbench import Claim, Figure, Report, Stat, Table, View
from backend.evaluation import mean_interval
from backend.methods.attention_sinks.statistics import onset, ratio_of_means
from backend.models.shapes import parse

_BLIND = "Removing the whole prompt does not clearly lower alignment here, so “unchanged” would mean nothing."
_STRENGTHS = ("top_mass", "top_multiple", "top5_mass", "text_share", "entropy")


@dataclass(frozen=True)
class Layout:
    """The edited blocks, and the sizes of the one with the fewest keys per head."""

    blocks: list[int]
    heads: int
    keys: int
    text_keys: int

    @property
    def sweep(self) -> list[int]:
        return [k for k in protocol.SWEEP if k * self.heads < self.keys]


@dataclass(frozen=True)
class Findings:
    bench: Bench
    layout: Layout
    pairs: Pairs
    prompts: Sequence[str]
    tasks: Sequence[str | None]
    seeds: Sequence[int]
    notes: list[str]
    rows: int | None  # read from the user's file

    def report(self) -> Report:
        """Verdicts and files come only once every prompt is done."""
        finished, tasks = len(self.pairs) == len(self.prompts), self._by_task()
        metrics = self._metrics() | ({"tasks": tasks} if tasks else {})
        alignment, quality = self.bench.alignment, self.bench.quality
        views: list[View] = [dissociation(self.pairs, alignment, left_out=["prompt", "new_seed"])]
        views += [self._sweep(item) for item in (Measure("drift", "drift"), alignment, quality) if item]
        views += [self._ratios(), self.pairs.table(), *([_task_table(tasks)] if tasks else [])]
        return Report(
            summary=self._summary(metrics),
            stats=self._stats(metrics),
            claims=self._claims() if finished else [],
            metrics=metrics,
            views=views,
            notes=[*self.notes, *[_BLIND] * self._is_blind(), *self.pairs.control_notes(), self._scale()],
            files={"pairs.csv": self.pairs.to_csv(self.prompts, self.seeds)} if finished else {},
        )

    def _claims(self) -> list[Claim]:
        specific = Claim.test(
            "sink-specific-drift",
            "Drift is sink-specific (union budget, k = 1)",
            measure="Drift without the sinks, minus drift without as many random keys",
            estimate=mean_interval(self.pairs.change("sink", "drift", against="random")),
            direction="higher",
        )
        if not (measure := self.bench.alignment):
            return [specific]
        unchanged = Claim.test(
            "alignment-unchanged",
            "Alignment is unchanged when each head loses its sink (k = 1)",
            measure=f"Change of {measure.name}",
            estimate=mean_interval(self.pairs.change("per_head", measure.key)),
            direction="equivalent",
            margin=measure.margin,
        )
        if unchanged.verdict == "holds" and self._is_blind():
            unchanged = unchanged.model_copy(update={"verdict": "inconclusive"})
        return [unchanged, specific]

    def _is_blind(self) -> bool:
        """Whether even the loss of the whole prompt leaves alignment within its margin."""
        measure = self.bench.alignment
        return bool(
            measure and mean_interval(self.pairs.change("prompt", measure.key)).high > -measure.margin
        )

    def _metrics(self) -> dict[str, Any]:
        pairs = self.pairs
        ratio = ratio_of_means(pairs.values("sink", "drift"), pairs.values("random", "drift"))
        swept = [
            item.key for item in (Measure("drift", ""), self.bench.alignment, self.bench.quality) if item
        ]
        return {
            "arms": pairs.metrics(),
            "drift_ratio": ratio and ratio.mean,
            "drift_ratio_interval": ratio and [ratio.low, ratio.high],
            "quality_falls_at_k": self._onset(self.bench.quality),
            "alignment_falls_at_k": self._onset(self.bench.alignment),
            "sweep": {"k": self.layout.sweep}
            | {
                arm: {key: [pairs.mean(_at(arm, k), key) for k in self.layout.sweep] for key in swept}
                for arm in ("sink", "random")
            },
            "sink": {name: pairs.mean("strength", name) for name in _STRENGTHS},
            "pictures": len(pairs),
        } | ({"rows": self.rows} if self.rows else {})

    def _onset(self, measure: Measure | None) -> int | None:
        """The paper's test: where the sinks' score falls significantly below the random keys'."""
        if measure is None:
            return None
        return onset(
            {k: self.pairs.change(_at("sink", k), measure.key, _at("random", k)) for k in self.layout.sweep}
        )

    def _by_task(self) -> dict[str, dict[str, float]]:
        """The baseline's and the per-head edit's scores on each kind of prompt."""
        if not self.bench.alignment:
            return {}
        count = len(self.pairs)
        groups = {
            task: np.array(self.tasks[:count]) == task
            for task in sorted(set(filter(None, self.tasks[:count])))
        }
        if self.bench.has_judge:
            groups["held_out"] = np.array([parse(prompt).request.held_out for prompt in self.prompts[:count]])
        key = "accuracy" if self.bench.has_judge else "alignment"
        return {
            task: {"prompts": int(rows.sum())}
            | {
                arm: float(self.pairs.values(arm, key)[rows].mean())
                for arm in ("baseline", "per_head", "sink")
            }
            for task, rows in groups.items()
            if rows.any()
        }

    def _summary(self, metrics: dict[str, Any]) -> str:
        drift = self.pairs.mean("sink", "drift")
        text = f"Over {len(self.pairs):,} prompts, removing the sinks moves a picture by {drift:.3f}"
        text += f", {ratio:.1f} times as much as random keys." if (ratio := metrics["drift_ratio"]) else "."
        if equal := self.pairs.mean("equal_mass", "drift"):
            text += f" Against other keys of equal mass, it is {drift / equal:.1f} times."
        return text

    def _stats(self, metrics: dict[str, Any]) -> list[Stat]:
        sink, stats = metrics["sink"], []
        if ratio := metrics["drift_ratio"]:
            low, high = metrics["drift_ratio_interval"]
            detail = f"{low:.1f} to {high:.1f}. The paper reports {protocol.PAPER_RATIO}×"
            stats.append(Stat(label="Drift, sinks ÷ random", value=f"{ratio:.1f}×", detail=detail))
        if quality := self.bench.quality:
            k = metrics["quality_falls_at_k"]
            value = f"k = {k}" if k else f"not by k = {self.layout.sweep[-1]}"
            detail = f"{quality.name}, against random keys. The paper reports {protocol.PAPER_ONSET}"
            stats.append(
                Stat(label="Quality starts to fall", value=value, detail=detail[0].upper() + detail[1:])
            )
        detail = (
            f"{sink['top_mass']:.0%} of a head's attention; a text key in {sink['text_share']:.0%} of cases"
        )
        return [
            *stats,
            Stat(label="Top key's mass", value=f"{sink['top_multiple']:.1f}× uniform", detail=detail),
        ]

    def _scale(self) -> str:
        layout = self.layout
        return (
            f"The edit is in block(s) {', '.join(map(str, layout.blocks))}, at all {self.bench.steps} steps. "
            f"With {layout.heads} heads and {layout.keys:,} keys, the union budget at k = 1 is "
            f"{layout.heads / layout.keys:.1%} of the keys."
        )

    def _sweep(self, measure: Measure) -> Figure:
        ks, traces = self.layout.sweep, []
        for arm in ("sink", "random"):
            changes = [mean_interval(self.pairs.change(_at(arm, k), measure.key)) for k in ks]
            traces.append({
                "x": ks, "y": [item.mean for item in changes], "name": LABELS[arm], "mode": "lines+markers",
                "line": {"color": COLORS[arm]}, "error_y": error_bars(changes, COLORS[arm]),
            })  # fmt: skip
        title = "Drift" if measure.key == "drift" else f"Change of {measure.name}"
        labels = [f"{k}<br>{k * self.layout.heads / self.layout.keys:.0%}" for k in ks]
        x = {
            "title": {"text": "Budget k, and its share of the keys"},
            "type": "log",
            "tickvals": ks,
            "ticktext": labels,
        }
        layout = {"xaxis": x, "shapes": [band(measure.margin)] if measure.margin else []}
        return Figure(
            id=f"sweep-{measure.key}".replace("_", "-"),
            title=f"{title}, by budget",
            caption="Union budget. Means with 95% intervals.",
            figure={"data": traces, "layout": layout},
        )

    def _ratios(self) -> Figure:
        traces = []
        for arm in ("random", "random_text", "equal_mass"):
            if arm in self.pairs.arms and (
                ratio := ratio_of_means(self.pairs.values("sink", "drift"), self.pairs.values(arm, "drift"))
            ):
                bars = error_bars([ratio], COLORS[arm]) | {"arrayminus": [ratio.mean - ratio.low]}
                marker = {"color": COLORS[arm], "size": 11}
                traces.append(
                    {
                        "x": [ratio.mean],
                        "y": [LABELS[arm]],
                        "mode": "markers",
                        "marker": marker,
                        "error_x": bars,
                        "name": "",
                    }
                )
        even = {"type": "line", "x0": 1, "x1": 1, "yref": "paper", "y0": 0, "y1": 1, "line": {"dash": "dot"}}
        x = axis("The sinks' drift ÷ the control's", rangemode="tozero")
        return Figure(
            id="ratios",
            title="What makes the sinks special?",
            caption="At the dotted line, a control moves the picture as much as the sinks do. "
            "Only random keys are the paper's control.",
            figure={
                "data": traces,
                "layout": {
                    "xaxis": x,
                    "yaxis": {"autorange": "reversed"},
                    "shapes": [even],
                    "showlegend": False,
                },
            },
        )


def _at(arm: str, k: int) -> str:
    return arm if k == 1 else f"{arm}_k{k}"


def _task_table(tasks: dict[str, dict[str, float]]) -> Table:
    return Table(
        id="tasks",
        title="By task, at k = 1",
        caption="With the judge, the share of pictures that are wholly right; held_out prompts name a colour "
        "and shape that training never showed together. Otherwise CLIP-T.",
        columns=["Task", "Prompts", "Baseline", LABELS["per_head"], "Sinks, union"],
        rows=[[task, *row.values()] for task, row in tasks.items()],
    )
