"""The figures of a whole study."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest

from apps.tabs.shared.traces import axis
from apps.tabs.smile.settings import ARMS
from apps.workbench import NEUTRAL, PALETTE, Figure, Mark, Table, plain
from backend.methods.smile.diagnostics import Returns
from backend.methods.smile.study import Study

_SHARE = {"tickformat": ".0%"}


def bars(id: str, title: str, caption: str, rows: Mapping[str, tuple[float, float, float]]) -> Figure:
    """Accuracy by arm, as (mean, low, high). Arms that have no score yet keep their place."""
    arms = [arm for arm in ARMS.labels if arm in rows]
    means, lows, highs = (np.array([rows[arm][part] for arm in arms]) for part in range(3))
    trace = {
        "type": "bar", "orientation": "h", "x": means.tolist(), "y": [ARMS.labels[arm] for arm in arms],
        "marker": {"color": [ARMS.colors[arm] for arm in arms]}, "hovertemplate": "%{x:.1%}<extra></extra>",
        "error_x": {"array": (highs - means).tolist(), "arrayminus": (means - lows).tolist(),
                    "color": NEUTRAL},
    }  # fmt: skip
    names = {"categoryarray": list(ARMS.labels.values()), "range": [len(ARMS.labels) - 0.5, -0.5]}
    layout = {
        "xaxis": {**_SHARE, "range": [0, 1.04]},
        "yaxis": {"type": "category", **names},
        "showlegend": False,
    }
    return Figure(id=id, title=title, caption=caption, figure={"data": [trace], "layout": layout})


def accuracy(study: Study) -> Figure:
    rows = {}
    for arm, result in study.results.items():
        low, high = binomtest(int(result.correct.sum()), len(result.correct)).proportion_ci(method="wilson")
        rows[arm] = (result.accuracy, float(low), float(high))
    caption = f"On the same {len(study.split.test):,} held-out rows, with 95% intervals."
    return bars("accuracy", "Accuracy", caption, rows)


def against_calls(study: Study) -> Figure:
    traces: list[dict[str, Any]] = [
        {
            "x": [calls for calls, _ in study.curves[arm]], "y": [score for _, score in study.curves[arm]],
            "name": label, "mode": "lines+markers", "line": {"color": ARMS.colors[arm]},
        }
        for arm, label in ARMS.labels.items()
        if arm in study.curves
    ]  # fmt: skip
    if knn := study.results.get("knn"):
        line = {"color": ARMS.colors["knn"], "dash": "dot"}
        level = {"x": [0, study.options.budget], "y": [knn.accuracy] * 2, "mode": "lines", "line": line}
        traces.append({**level, "name": ARMS.labels["knn"]})
    layout = {
        "xaxis": axis("Calls spent on the search"),
        "yaxis": {**_SHARE, "range": [0, 1.02]},
        "showlegend": False,
    }
    return Figure(
        id="calls",
        title="Accuracy against calls",
        caption="Colours as in the accuracy plot. The dotted line is nearest examples, with no search.",
        figure={"data": traces, "layout": layout},
    )


def diminishing(curves: Mapping[str, tuple[Sequence[int], np.ndarray]], caption: str) -> Figure:
    """Each curve is its set sizes, and the utility at each."""
    traces = [
        {
            "x": list(sizes), "y": curve.round(4).tolist(), "name": plain(name), "mode": "lines+markers",
            "line": {"color": PALETTE[index % len(PALETTE)], "width": 1.5},
        }
        for index, (name, (sizes, curve)) in enumerate(curves.items())
    ]  # fmt: skip
    layout = {
        "xaxis": axis("Examples in the prompt", dtick=1),
        "yaxis": axis("Utility", rangemode="tozero"),
    }
    figure = {"data": traces, "layout": layout}
    return Figure(id="returns", title="Diminishing returns?", caption=caption, figure=figure)


def foresight(returns: Returns) -> Figure:
    x, y = (part.ravel().round(3).tolist() for part in (returns.predicted, returns.measured))
    trace = {"x": x, "y": y, "mode": "markers", "marker": {"color": ARMS.colors["smile"], "opacity": 0.45}}
    layout = {"xaxis": axis("Surrogate's score"), "yaxis": axis("Measured")}
    return Figure(
        id="foresight",
        title="Does the surrogate foresee the model?",
        caption=f"Prompts for held-out queries. "
        f"Within a query, the rank correlation is {returns.rank_correlation:.2f}.",
        figure={"data": [trace], "layout": layout},
    )


def instruction_table(study: Study) -> Table:
    used = [chat[0]["content"] for chat in study.results["smile"].chats]
    others = " ".join(
        f"“{ARMS.labels[arm]}” chose {study.policies[arm](study.test[0]).instruction + 1}."
        for arm in ("instruction_only", "decoupled", "search")
    )
    return Table(
        id="instructions",
        title="The instructions",
        caption=f"{others} Zero-shot, random and nearest examples use the first.",
        columns=["SMILE's picks", "Instruction"],
        rows=[[used.count(text), f"{number}. {text}"] for number, text in enumerate(study.instructions, 1)],
    )


def cover(study: Study) -> list[Mark]:
    return [
        Mark(
            kind="line",
            x=np.linspace(0, 2, len(points)),
            y=[score for _, score in points],
            color=ARMS.colors[arm],
        )
        for arm, points in reversed(study.curves.items())
    ]
