"""The figures and tables of a run and of the claim check."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from apps.tabs.sateen.record import Record
from apps.tabs.sateen.settings import ARMS
from apps.tabs.shared.traces import axis, figure, row_axis
from apps.workbench import NEUTRAL, PALETTE, Figure, Table
from backend.evaluation import paired_interval
from backend.methods.sateen import SaTeen
from backend.methods.sateen.streams import UNLABELLED

RIGHT, WRONG = PALETTE[2], PALETTE[5]
MOST_DOTS = 700
_SCORES = {
    "accuracy": "Accuracy (%)",
    "trusted": "Trusted (%)",
    "trusted_accuracy": "Right among trusted (%)",
    "commonest": "Commonest answer at the end (%)",
    "clean_accuracy": "Clean accuracy afterwards (%)",
}


def _trace(name: str, color: str, x: Any, y: Any, *, mode: str = "lines", **style: Any) -> dict[str, Any]:
    x, y = (np.round(np.asarray(values, float), 2).tolist() for values in (x, y))
    trace = {"type": "scatter", "name": name, "mode": mode, "x": x, "y": y}
    return trace | {"line": {"color": color}, "marker": {"color": color}} | style


def _stream_axis(record: Record) -> dict[str, Any]:
    names = record.segment_names
    ticks = [index + 0.5 for index in range(len(names))]
    return {
        "tickvals": ticks,
        "ticktext": names,
        "range": [0, len(names)],
        "showgrid": False,
        "zeroline": False,
    }


def _windows(record: Record) -> tuple[list[np.ndarray], list[float]]:
    """The pictures so far in up to five stretches a segment, and where each lies on the stream's axis."""
    length = record.stream.length
    place = (np.arange(sum(map(len, record.rows))) + 0.5) / length
    window = (place * np.clip(length // 100, 1, 5)).astype(int)
    parts = np.split(np.arange(len(place)), np.flatnonzero(np.diff(window)) + 1)
    return parts, [float(place[part].mean()) for part in parts]


def selection(record: Record, own: SaTeen) -> Figure:
    trace, most = record.traces["sateen"], float(np.log(len(record.problem.classifier.classes)))
    labels, measures = np.concatenate(trace.labels), np.concatenate(record.measures)
    right, scored = np.concatenate(trace.predictions) == labels, labels != UNLABELLED
    drawn = np.arange(len(labels)) % -(-len(labels) // MOST_DOTS) == 0
    groups = (("Right", RIGHT, right), ("Wrong", WRONG, scored & ~right), ("No label", NEUTRAL, ~scored))
    traces = [
        _trace(name, color, *measures[chosen & drawn, 1::-1].T, mode="markers", opacity=0.6)
        for name, color, chosen in groups
        if (chosen & drawn).any()
    ]
    boundary = own.threshold * most + own.intra_weight * np.array([0, most])
    traces += [
        _trace("s = τ", ARMS.colors["sateen"], [0, most], boundary),
        _trace("Entropy alone", NEUTRAL, [0, most], [0.4 * most] * 2, line={"color": NEUTRAL, "dash": "dot"}),
    ]
    return Figure(
        id="selection",
        title="What SaTeen trusts",
        caption=(
            "Pictures below the solid line are trusted. The dotted one is the usual filter, H < 0.4 ln C. "
            f"{np.mean(measures[:, 1] > most - 1e-4):.0%} of the pictures sit at D's cap, on the right edge."
        ),
        figure=figure(
            traces,
            axis("Discrepancy D from the disrupted copy", zeroline=False),
            axis("Entropy H", range=[-0.05 * most, most], zeroline=False),
        ),
    )


def distances(record: Record) -> Figure:
    residuals, trusted = (
        np.concatenate(record.measures)[:, 2],
        np.concatenate(record.traces["sateen"].trusted),
    )
    (parts, places), known, traces = _windows(record), np.isfinite(residuals), []
    for name, color, chosen in (("Trusted", ARMS.colors["sateen"], trusted), ("Dropped", NEUTRAL, ~trusted)):
        points = [
            (place, np.median(values))
            for place, part in zip(places, parts, strict=True)
            if len(values := residuals[part][(chosen & known)[part]])
        ]
        traces.append(_trace(name, color, *np.reshape(points, (-1, 2)).T, mode="lines+markers"))
    return Figure(
        id="distances",
        title="Distance from the trusted subspace",
        caption="The inter-sample term pulls this down, for the dropped pictures too."
        if known.any()
        else "There is no subspace: the inter-sample term is off, or too few pictures have been trusted.",
        figure=figure(traces, _stream_axis(record), axis("Median residual r", rangemode="tozero")),
    )


def collapse(record: Record) -> Figure:
    (parts, places), traces = _windows(record), []
    for name, trace in reversed(record.drawn.items()):
        answers = np.concatenate(trace.predictions)
        shares = [100 * np.bincount(answers[part]).max() / len(part) for part in parts]
        mode = "lines" if len(parts) > 1 else "markers"
        traces.append(_trace(ARMS.labels[name], ARMS.colors[name], places, shares, mode=mode))
    sorted_warning = " In a stream sorted by class, a high share is also right." * record.stream.by_class
    return Figure(
        id="collapse",
        title="Collapse",
        caption=f"At 100%, a model gives one answer to everything.{sorted_warning}",
        wide=True,
        height=260,
        figure=figure(
            traces,
            _stream_axis(record),
            axis("Commonest answer (%)", range=[0, 103]),
            legend={"traceorder": "reversed"},
        ),
    )


def _percent(share: float | None) -> float | None:
    return None if share is None else 100 * share


def score_table(scores: Mapping[str, Mapping[str, float]]) -> Table:
    keys = [key for key in _SCORES if any(key in row for row in scores.values())]
    return Table(
        id="scores",
        title="Scores",
        caption="Each picture is scored before the model learns from it.",
        columns=["Method", *(_SCORES[key] for key in keys)],
        rows=[[ARMS.labels[name], *(_percent(row.get(key)) for key in keys)] for name, row in scores.items()],
        row_colors=[ARMS.colors[name] for name in scores],
    )


def corruption_table(record: Record) -> Table:
    kinds, rows = np.concatenate(record.kinds), []
    for name, trace in record.traces.items():
        labels = np.concatenate(trace.labels)
        right = np.concatenate(trace.predictions) == labels
        parts = (
            right[(kinds == kind) & (labels != UNLABELLED)] for kind in range(len(record.stream.corruptions))
        )
        rows.append([ARMS.labels[name], *(100 * part.mean() if len(part) else None for part in parts)])
    return Table(
        id="corruptions",
        title="Accuracy for each corruption (%)",
        columns=["Method", *record.stream.corruptions],
        rows=rows,
        row_colors=[ARMS.colors[name] for name in record.traces],
    )


def _method_axis(names: list[str]) -> dict[str, Any]:
    return row_axis([ARMS.labels[name] for name in names])


def leads(accuracies: Mapping[str, np.ndarray]) -> Figure:
    rivals, traces = [name for name in accuracies if name != "sateen"], []
    for row, name in enumerate(rivals):
        gap = paired_interval(100 * accuracies["sateen"], 100 * accuracies[name])
        bar = {"array": [gap.high - gap.mean], "color": ARMS.colors[name], "width": 0}
        traces.append(
            _trace(
                ARMS.labels[name],
                ARMS.colors[name],
                [gap.mean],
                [row],
                mode="markers",
                error_x=bar,
                hoverinfo="x+name",
            )
        )
    return Figure(
        id="leads",
        title="SaTeen's lead",
        caption="Right of zero, SaTeen is ahead. Bars are paired 95% intervals.",
        figure=figure(
            traces,
            axis("Points of accuracy", rangemode="tozero", zerolinewidth=2),
            _method_axis(rivals),
            showlegend=False,
        ),
    )


def spread(accuracies: Mapping[str, np.ndarray]) -> Figure:
    traces = [
        _trace(
            ARMS.labels[name],
            ARMS.colors[name],
            100 * values,
            row + np.linspace(-0.2, 0.2, len(values)),
            mode="markers",
            opacity=0.6,
            hoverinfo="x+name",
        )
        for row, (name, values) in enumerate(accuracies.items())
    ]
    return Figure(
        id="spread",
        title="Every stream",
        caption="One dot for each seed. A dot far to the left of its row is a collapse.",
        figure=figure(traces, axis("Online accuracy (%)"), _method_axis(list(accuracies)), showlegend=False),
    )
