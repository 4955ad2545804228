"""The training run's figures and tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from apps.tabs.decfus.measures import ACCURACY, Measure
from apps.tabs.decfus.settings import ARMS
from apps.tabs.shared.traces import Trace, axis, figure, short
from apps.workbench import NEUTRAL, Figure, Table, plain, translucent
from backend.methods.decfus.simulation import PeerArm
from backend.methods.decfus.transition import REFERENCE, Watch

MOST_POINTS = 100
MOST_CLIENT_LINES = 20


def errors(arms: Mapping[str, PeerArm], measure: Measure, scored_on: str) -> Figure:
    traces = []
    for name, arm in arms.items():
        points = {
            record.number: measure.error(record.score) for record in arm.history if record.score is not None
        }
        traces.append(_arm_line(name, list(points), list(points.values())))
    title = "Wrong answers (%)" if measure is ACCURACY else "Squared error"
    y = axis(title, type="log", dtick="D2", exponentformat="none")
    if any(0 in trace["y"] for trace in traces):
        y = axis(title, rangemode="tozero")
    return Figure(
        id="errors",
        title="Error, round by round",
        caption=f"The mean over the clients' models, on everyone's {scored_on} rows. Lower is better.",
        figure=figure(traces, axis("Round"), y, hovermode="x unified"),
        wide=True,
    )


def consensus(arms: Mapping[str, PeerArm]) -> Figure:
    traces = []
    for name, arm in arms.items():
        records = [record for record in arm.history[_thinning(len(arm.history))] if record.distance > 1e-9]
        if records:
            traces.append(_arm_line(name, [r.number for r in records], [r.distance for r in records]))
    return Figure(
        id="consensus",
        title="How far apart the clients are",
        caption="Exchange keeps models apart, and averaging draws them together. A server makes them equal.",
        figure=figure(traces, axis("Round"), axis("Consensus distance", type="log"), showlegend=False),
        height=260,
    )


def transition(arm: PeerArm, names: Sequence[str], rounds: int) -> list[Figure]:
    """Each client's loss variance and cutoff, with a dot where it turned stable."""
    watch: Watch = arm.memory
    numbers = np.array([record.number for record in arm.history])
    cutoffs = np.array([record.mixing.trace["cutoffs"] for record in arm.history])
    band = {"type": "rect", "x0": REFERENCE[0] * rounds, "x1": REFERENCE[1] * rounds, "y0": 0, "y1": 1}
    band |= {"yref": "paper", "fillcolor": translucent(NEUTRAL), "line": {"width": 0}, "layer": "below"}
    x = axis("Round", range=[0, rounds])
    variance_lines, cutoff_lines = (
        _client_lines(at, values, watch.stable_since, names)
        for at, values in ((watch.rounds, watch.variances), (numbers, cutoffs))
    )
    drawn = f", for the first {MOST_CLIENT_LINES}" if len(names) > MOST_CLIENT_LINES else ""
    return [
        Figure(
            id="variance",
            title="The neighbours' loss variance",
            caption=f"One line a client{drawn}. The band sets the yardstick. A dot marks turning stable.",
            figure=figure(variance_lines, x, axis("Variance", type="log"), showlegend=False, shapes=[band]),
            height=260,
        ),
        Figure(
            id="cutoff",
            title="From exploring to exploiting",
            caption="Some time after its dot, a client lowers its cutoff, and averages more of its layers.",
            figure=figure(cutoff_lines, x, axis("Cutoff c", range=[-0.03, 1.03]), showlegend=False),
            height=260,
        ),
    ]


def exchanged_layers(arm: PeerArm, layers: Sequence[str]) -> Figure:
    records = arm.history[_thinning(len(arm.history))]
    color = ARMS.colors["exchange"]
    heatmap = {
        "type": "heatmap",
        "x": [record.number for record in records],
        "y": list(layers),
        "z": np.array([(record.mixing.sources >= 0).mean(axis=1) for record in records]).T.round(2).tolist(),
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, translucent(color, 0.06)], [1, color]],
        "showscale": False,
        "hovertemplate": "Round %{x}, %{y}: %{z:.0%} of the clients<extra></extra>",
    }
    y = {"autorange": "reversed", "showgrid": False, "dtick": 1, "tickfont": {"size": 11}}
    return Figure(
        id="exchanged",
        title="Which layers DecFus exchanges",
        caption="The fuller the orange, the more clients exchanged that layer.",
        figure=figure([heatmap], axis("Round", showgrid=False), y),
        height=260,
    )


def score_table(metrics: Mapping[str, Mapping[str, float]], measure: Measure) -> Table:
    titles = (measure.noun.capitalize(), "Before fusion", "Mean model")
    columns = [*(title + measure.unit for title in titles), "Distance", "Sent (MB)", "Rate"]
    scales = (measure.scale,) * len(titles) + (1, 1, 1)
    return Table(
        id="scores",
        title="Scores",
        caption="One seed, so small gaps may be chance. The claim check gives intervals.",
        columns=["Method", *columns],
        rows=[
            [ARMS.labels[name], *(value * scale for value, scale in zip(row.values(), scales, strict=True))]
            for name, row in metrics.items()
        ],
        row_colors=[ARMS.colors[name] for name in metrics],
    )


def rounds_csv(arms: Mapping[str, PeerArm], measure: Measure) -> bytes:
    rows: list[list[Any]] = [
        [name, record.number, record.score, record.distance, record.bytes_sent / 1e6]
        for name, arm in arms.items()
        for record in arm.history
    ]
    columns = ["method", "round", measure.key, "consensus_distance", "megabytes"]
    return Table(id="rounds", title="Rounds", columns=columns, rows=rows).to_csv()


def _thinning(count: int) -> slice:
    return slice(None, None, math.ceil(count / MOST_POINTS))


def _arm_line(name: str, x: list[int], y: list[float]) -> Trace:
    lead = name == "decfus"
    line = {"color": ARMS.colors[name], "width": 2.8 if lead else 1.5}
    mode = "lines" if len(x) > 1 else "markers"
    return {"x": x, "y": short(y), "name": ARMS.labels[name], "mode": mode, "line": line, "zorder": int(lead)}


def _client_lines(
    at: np.ndarray, values: np.ndarray, stable_since: np.ndarray, names: Sequence[str]
) -> list[Trace]:
    """`values` has shape (len(at), clients)."""
    color, kept, traces = ARMS.colors["decfus"], _thinning(len(at)), []
    for name, series, since in zip(names[:MOST_CLIENT_LINES], values.T, stable_since, strict=False):
        line: Trace = {
            "x": short(at[kept]),
            "y": short(series[kept]),
            "mode": "lines",
            "name": plain(name[:40]),
        }
        traces.append(line | {"line": {"color": translucent(color, 0.45), "width": 1.2}})
        if math.isfinite(since):
            dot = {"x": [since], "y": short(series[at == since]), "mode": "markers", "zorder": 1}
            traces.append(line | dot | {"marker": {"color": ARMS.colors["local"], "size": 7}})
    return traces
