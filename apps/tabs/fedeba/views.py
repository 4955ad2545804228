"""The dashboard's pictures and tables."""

from collections.abc import Mapping

import numpy as np

from apps.tabs.fedeba.measures import Measure
from apps.tabs.fedeba.settings import ARMS, LEADS
from apps.tabs.fedeba.traces import arm_trace
from apps.tabs.shared.traces import axis, figure, reference_line, short
from apps.workbench import Figure, Table, Widget, pack, plain, translucent
from backend.methods.fedeba import FedEBA
from backend.training.federated import Arm, Federation, Scores

MOST_ROUNDS_DRAWN = 120
MOST_CLIENTS_NAMED = 30
WORST_CLIENTS_SHOWN = 8


def sorted_clients(results: Mapping[str, Scores], measure: Measure) -> Figure:
    ranks = list(range(1, len(results["fedeba"].sizes) + 1))
    dots = "lines+markers" if len(ranks) <= 40 else "lines"
    traces = [
        arm_trace(name, ranks, short(scores.ranked * measure.scale), dots if name in LEADS else "lines")
        for name, scores in results.items()
    ]
    x = axis("Clients, from worst served to best", dtick=max(1, len(ranks) // 10))
    return Figure(
        id="sorted",
        title=f"Each client's {measure.noun}",
        caption="A flatter line is fairer. The left end shows who is left behind.",
        figure=figure(traces, x, axis(measure.title), hovermode="x unified"),
        wide=True,
    )


def trade_off(results: Mapping[str, Scores], measure: Measure) -> Figure:
    scale, own = measure.scale, results["fedeba"]
    traces = [
        arm_trace(name, short([scores.pooled * scale]), short([scores.variance * scale**2]), "markers")
        for name, scores in results.items()
    ]
    caption = "Lower left is best."
    if not own.is_regression:
        pooled = [scores.pooled for scores in results.values()]
        span = np.linspace(max(0, min(pooled) - 0.005), min(1, max(pooled) + 0.005), 12)
        traces.append(
            reference_line("Noise floor", span * scale, [own.noise_floor(a) * scale**2 for a in span])
        )
        caption = (
            "Lower right is best. Equally served clients would still show the dotted variance, by chance."
        )
    y = axis(measure.variance_title, rangemode="tozero")
    return Figure(
        id="trade-off",
        title=f"Variance against {measure.noun}",
        caption=caption,
        figure=figure(traces, axis(measure.title), y),
        height=380,
    )


def worst_clients(results: Mapping[str, Scores], federation: Federation, measure: Measure) -> Figure:
    # Ranking by one method alone would flatter the other: some clients are last only by chance.
    level = sum(results[name].per_client for name in LEADS)
    worst = np.argsort(-level if federation.train.is_regression else level)[:WORST_CLIENTS_SHOWN]
    rows = list(range(len(worst)))
    traces = [
        arm_trace(name, short(scores.per_client[worst] * measure.scale), rows, "markers", hoverinfo="x+name")
        for name, scores in results.items()
    ]
    y = {"tickvals": rows, "ticktext": _labels(federation, worst), "autorange": "reversed", "zeroline": False}
    return Figure(
        id="worst",
        title="The worst-served clients",
        caption="Ranked by FedEBA+ (circles) and FedAvg (squares) together.",
        figure=figure(traces, axis(measure.title), y, showlegend=False),
        height=380,
    )


def progress(arms: Mapping[str, Arm], measure: Measure, against: str) -> list[Figure]:
    """The pooled score, the worst tenth and the variance, as training goes on."""
    traces: dict[str, list[dict]] = {"pooled": [], "variance": [], "worst": []}
    for name, arm in arms.items():
        scored = _thinned([record for record in arm.history if record.scores])
        x = short([record.number if against == "rounds" else record.bytes_sent / 1e6 for record in scored])
        for summary, lines in traces.items():
            scale = measure.scale ** (2 if summary == "variance" else 1)
            lines.append(arm_trace(name, x, short([getattr(r.scores, summary) * scale for r in scored])))
    x_axis = axis("Round" if against == "rounds" else "Megabytes sent")
    variance_axis = axis(measure.variance_title, type="log", dtick="D2", exponentformat="none")
    return [
        Figure(
            id="worst-curve",
            title="The worst tenth of the clients",
            caption="The model swings towards whichever clients were drawn, or weighed most, in that round.",
            figure=figure(traces["worst"], x_axis, axis(measure.title), hovermode="x unified"),
            wide=True,
            height=280,
        ),
        Figure(
            id="pooled-curve",
            title=f"Overall {measure.noun}",
            caption="Over all test rows. A useless model can be even, too.",
            figure=figure(traces["pooled"], x_axis, axis(measure.title), showlegend=False),
            height=240,
        ),
        Figure(
            id="variance-curve",
            title="Variance across clients",
            caption="Lower is fairer.",
            figure=figure(traces["variance"], x_axis, variance_axis, showlegend=False),
            height=240,
        ),
    ]


def effective_clients(arm: Arm) -> float:
    """exp(entropy of the weights) = Π_i p_i^(−p_i), averaged over the rounds."""
    return float(np.mean([np.prod(record.weights**-record.weights) for record in arm.history]))


def weight_map(arm: Arm, federation: Federation) -> Figure:
    records, count = _thinned(arm.history, len(federation.names)), len(federation.names)
    weights = np.full((count, len(records)), None)
    for column, record in enumerate(records):
        weights[record.clients, column] = record.weights.round(3).tolist()
    color, drawn = ARMS.colors["fedeba"], len(records[0].clients)
    heatmap = {
        "type": "heatmap",
        "x": [record.number for record in records],
        "z": weights.tolist(),
        "zmin": 0,
        "zmax": max(min(1, 2 / drawn), *(round(record.weights.max(), 3) for record in records)),
        "colorscale": [[0, translucent(color, 0.08)], [1, color]],
        "colorbar": {"title": {"text": "Weight"}, "thickness": 10, "outlinewidth": 0},
        "hoverongaps": False,
        "hovertemplate": "Round %{x}, %{y}: %{z}<extra></extra>",
    }
    named = np.arange(count)[:: -(-count // MOST_CLIENTS_NAMED)]
    y = {"tickvals": named.tolist(), "ticktext": _labels(federation, named), "tickfont": {"size": 11}}
    y |= {"autorange": "reversed", "showgrid": False, "zeroline": False}
    return Figure(
        id="weights",
        title="FedEBA+'s weight for each client and round",
        caption=(
            "Each client's share of the server's update. A gap means that it was not drawn. "
            f"On average, {effective_clients(arm):.1f} of the {drawn} drawn had a say."
        ),
        figure=figure([heatmap], axis("Round", showgrid=False), y),
        wide=True,
        height=120 + 14 * max(len(named), 8),
    )


def temperature_widget(arm: Arm, federation: Federation, method: FedEBA) -> Widget:
    records = _thinned(arm.history, len(arm.history[0].clients))
    sizes = federation.train.sizes.numpy()
    return Widget(
        id="temperature",
        title="Turn the temperature",
        caption="Drag τ down, and the weight moves to the highest of this round's real losses.",
        widget="temperature",
        data={
            "names": [name[:60] for name in federation.names],
            "prior": sizes if method.prior == "data" else np.ones_like(sizes),
            "temperature": method.temperature,  # null when the weights are off
            "weigh_at": method.weigh_at,
            "rounds": [record.number for record in records],
            "clients": pack([record.clients for record in records], "u4"),
            "global_losses": pack([record.trace["global_losses"] for record in records]),
            "losses": pack([record.trace["losses"] for record in records]),
        },
    )


def score_table(metrics: Mapping[str, Mapping[str, float]], measure: Measure) -> Table:
    scales = (measure.scale, measure.scale**2, measure.scale, measure.scale)
    return Table(
        id="scores",
        title="Scores",
        caption="One seed, so small gaps may be chance. The claim check gives intervals.",
        columns=["Method", *measure.titles, "Sent (MB)"],
        rows=[
            [
                ARMS.labels[name],
                *(row[key] * scale for key, scale in zip(measure.keys, scales, strict=True)),
                row["megabytes"],
            ]
            for name, row in metrics.items()
        ],
        row_colors=[ARMS.colors[name] for name in metrics],
    )


def clients_csv(results: Mapping[str, Scores], federation: Federation, last_round: int) -> bytes:
    """One row per client and scored round, from which every metric can be recomputed."""
    scores = np.stack([result.values for result in results.values()], axis=-1)  # (rounds, clients, arms)
    sizes = federation.train.sizes.tolist(), federation.test.sizes.tolist()
    clients = list(zip(federation.names, *sizes, strict=True))
    rows = [
        [*client, number, *values]
        for number, of_round in enumerate(scores.tolist(), start=last_round - len(scores) + 1)
        for client, values in zip(clients, of_round, strict=True)
    ]
    header = ["client", "training_rows", "test_rows", "round", *results]
    return Table(id="clients", title="Clients", columns=header, rows=rows).to_csv()


def _labels(federation: Federation, clients: np.ndarray) -> list[str]:
    names = (federation.names[client] for client in clients)
    return [plain(name if len(name) <= 20 else f"{name[:10]}…{name[-9:]}") for name in names]


def _thinned(records: list, numbers_each: int = 1) -> list:
    """Evenly spaced records that end with the last, few enough to draw quickly."""
    most = min(MOST_ROUNDS_DRAWN, max(20, 10_000 // numbers_each))
    return records[:: -max(1, -(-len(records) // most))][::-1]
