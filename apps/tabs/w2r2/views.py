"""The default experiment's figures and tables."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from apps.tabs.w2r2.outcome import Outcome
from apps.tabs.w2r2.picture import RED
from apps.tabs.w2r2.settings import ARMS, LEADS
from apps.workbench import NEUTRAL, PALETTE, Figure, Table, plain
from backend.data.domains import UNLABELLED, Domains
from backend.methods.w2r2.diagnostics import longest_steps, margins

MOST_CLASSES_SHOWN = 20


def plot(traces: list[dict[str, Any]], x_title: str, y_title: str, **layout: Any) -> dict[str, Any]:
    for axis, title in (("xaxis", x_title), ("yaxis", y_title)):
        layout[axis] = {"title": {"text": title}, **layout.get(axis, {})}
    return {"data": traces, "layout": layout}


def curves(history: Mapping[str, list[tuple[int, float]]], steps: int, labelled: bool) -> Figure:
    traces = [
        {
            "x": [step for step, _ in points],
            "y": [round(100 * value, 1) for _, value in points],
            "name": ARMS.labels[name],
            "mode": "lines",
            "line": {"color": ARMS.colors[name], "width": 2.6 if name in LEADS else 1.2},
            "zorder": (name in LEADS) + (name == "w2r2"),
        }
        for name, points in history.items()
    ]
    measure = "Target accuracy" if labelled else "Target predictions that have changed"
    return Figure(
        id="curves",
        title=measure,
        caption="All methods start from one pretrained model, and get the same batches.",
        figure=plot(
            traces,
            "Adaptation step",
            "Accuracy (%)" if labelled else "Share (%)",
            xaxis={"range": [0, steps]},
        ),
        height=360,
    )


def class_shares(outcomes: Mapping[str, Outcome], domains: Domains) -> Figure:
    count = len(domains.classes)

    def shares(labels: np.ndarray) -> np.ndarray:
        return (100 * np.bincount(labels, minlength=count)[:count] / len(labels)).round(1)

    shown = np.sort(np.argsort(-shares(outcomes["w2r2"].predicted), kind="stable")[:MOST_CLASSES_SHOWN])
    traces: list[dict[str, Any]] = [
        {
            "type": "bar",
            "y": shares(outcomes[name].predicted)[shown].tolist(),
            "name": ARMS.labels[name],
            "marker": {"color": ARMS.colors[name]},
        }
        for name in ("w2r2", "unweighted")
    ]
    known = domains.scored_labels[domains.scored_labels != UNLABELLED]
    references = [
        ("Source", domains.source_labels, "line-ew-open", NEUTRAL),
        ("True target", known, "diamond", PALETTE[3]),
    ]
    for name, labels, symbol, color in references:
        if len(labels):
            marker = {"symbol": symbol, "color": color, "size": 18 if name == "Source" else 8}
            traces.append(
                {"y": shares(labels)[shown].tolist(), "name": name, "mode": "markers", "marker": marker}
            )
    ticks = {"tickvals": list(range(len(shown))), "ticktext": [plain(domains.classes[c][:14]) for c in shown]}
    return Figure(
        id="shares",
        title="Predicted share of each class",
        caption="Balanced transport pushes the predictions towards the source's shares, be they right or not."
        + f" W²R²'s {MOST_CLASSES_SHOWN} commonest classes are shown." * (count > MOST_CLASSES_SHOWN),
        figure=plot(traces, "Class", "Share of the target (%)", xaxis=ticks),
        height=360,
    )


def bounds(outcomes: Mapping[str, Outcome]) -> Figure:
    cases = {
        "Source only,<br>unweighted": outcomes["source_only"].metrics["unweighted_bound"],
        "Source only,<br>weighted": outcomes["source_only"].metrics["weighted_bound"],
        "WRR, same λ,<br>unweighted": outcomes["unweighted"].metrics["unweighted_bound"],
        "W²R²,<br>weighted": outcomes["w2r2"].metrics["weighted_bound"],
    }

    def trace(term: str, name: str, **style: Any) -> dict[str, Any]:
        return {
            "y": list(cases),
            "x": [round(bound[term], 3) for bound in cases.values()],
            "name": name,
            **style,
        }

    bar = {"type": "bar", "orientation": "h"}
    tick = {"symbol": "diamond", "size": 12, "color": "#FFFFFF", "line": {"color": "#1C2330", "width": 1.5}}
    traces = [
        trace("source_risk", "Source risk", marker={"color": NEUTRAL}, **bar),
        trace("transport", "Transport", marker={"color": PALETTE[4]}, **bar),
        trace("entanglement", "Entanglement", marker={"color": RED}, **bar),
        trace("target_risk", "Target risk", mode="markers", marker=tick),
    ]
    layout: dict[str, Any] = {
        "barmode": "stack",
        "legend": {"traceorder": "normal"},
        "yaxis": {"autorange": "reversed"},
    }
    return Figure(
        id="bound",
        title="The bound, and the risk that it bounds",
        caption="Training sees only grey and blue. Red and the diamond need target labels. The loss here is "
        "the distance from a sharpened softmax to the true class.",
        figure=plot(traces, "Risk", "", **layout),
        height=360,
    )


def assumptions(outcome: Outcome) -> Figure:
    assert outcome.target is not None
    levels, margin = np.linspace(0, 1, 51), outcome.metrics["margin"]

    def rising(values: np.ndarray, name: str, color: str) -> dict[str, Any]:
        x = np.quantile(values, levels, method="lower")
        x, y = x[np.isfinite(x)].round(3).tolist(), (100 * levels[np.isfinite(x)]).round().tolist()
        return {"x": x, "y": y, "name": name, "mode": "lines", "line": {"color": color, "width": 2.4}}

    traces = [
        rising(
            longest_steps(outcome.source, outcome.target), "Target: longest step from its class", PALETTE[2]
        ),
        rising(margins(outcome.source), "Source: gap to another class", PALETTE[7]),
        {
            "x": [margin] * 2,
            "y": [0, 100],
            "name": "Margin M",
            "mode": "lines",
            "line": {"color": NEUTRAL, "dash": "dot"},
        },
    ]
    return Figure(
        id="assumptions",
        title="Is the shift gradual?",
        caption=f"With no adaptation, {outcome.metrics['gradual_share']:.0%} of the target is reached from "
        "its own class in steps shorter than the margin M. The theory wants green to rise left of M.",
        figure=plot(traces, "Distance between outputs", "Points within it (%)"),
        height=360,
    )


def score_table(outcomes: Mapping[str, Outcome]) -> Table:
    def cells(metrics: Mapping[str, Any]) -> dict[str, float]:
        source = {"Source accuracy (%)": 100 * metrics["source_accuracy"], "Margin M": metrics["margin"]}
        if metrics["accuracy"] is None:
            return source
        return {
            "Accuracy (%)": 100 * metrics["accuracy"],
            "Balanced (%)": 100 * metrics["balanced_accuracy"],
            **source,
            "Gradual (%)": 100 * metrics["gradual_share"],
        }

    return Table(
        id="scores",
        title="All methods",
        caption="One seed. Source accuracy is on training rows.",
        columns=["Method", *cells(outcomes["w2r2"].metrics)],
        rows=[[ARMS.labels[name], *cells(outcome.metrics).values()] for name, outcome in outcomes.items()],
        row_colors=[ARMS.colors[name] for name in outcomes],
    )


def predictions_csv(outcomes: Mapping[str, Outcome], classes: Sequence[str]) -> bytes:
    """One line per target row: W²R²'s class and its lead over the next, then each other method's class."""
    # As a number, a class such as -1 needs no guard against spreadsheet formulas.
    cells = np.array(
        [int(name) if re.fullmatch(r"-[1-9]\d*", name) else name for name in classes], dtype=object
    )
    own = outcomes["w2r2"]
    columns = {
        "row": range(1, len(own.predicted) + 1),
        "prediction": cells[own.predicted],
        "lead": own.lead.round(4).tolist(),
        **{name: cells[outcome.predicted] for name, outcome in outcomes.items() if name != "w2r2"},
    }
    rows: Any = zip(*columns.values(), strict=True)
    return Table.model_construct(id="predictions", title="", columns=list(columns), rows=rows).to_csv()
