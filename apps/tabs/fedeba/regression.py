"""The paper's variance result on linear regression, with a model small enough to draw: one line."""

from collections.abc import Mapping

import numpy as np
import torch

from apps.tabs.fedeba.measures import ERROR
from apps.tabs.fedeba.settings import ARMS, LEADS, RegressionSettings
from apps.tabs.fedeba.traces import arm_trace, axis, figure, reference_line, short
from apps.workbench import NEUTRAL, Context, Events, Figure, Report, Stat
from backend.methods.fedeba import FedEBA
from backend.methods.fedeba.lines import temperature_sweep
from backend.training.federated import FedAvg, Method, Schedule, Scores, Simulation, linear_federation, mlp

RATE = 0.02
SCHEDULE = Schedule(rounds=40, local_steps=3, batch_size=64, score_every=40, final_rounds=2)
SWEEP = (0.2, 0.6, 2.0, 6.0, 20.0, 50.0)


def run(settings: RegressionSettings, context: Context) -> Events:
    federation, lines = linear_federation(
        outliers=settings.outliers, distance=settings.distance, noise=settings.noise, seed=settings.seed
    )
    fair = FedEBA(learning_rate=RATE, temperature=settings.temperature, alignment=settings.alignment)
    methods: dict[str, Method] = {"fedavg": FedAvg(learning_rate=RATE), "fedeba": fair}
    model = mlp([1, 1], seed=0)
    torch.nn.utils.vector_to_parameters(torch.zeros(2), model.parameters())
    simulation = Simulation(model, federation, methods, SCHEDULE, seed=settings.seed)
    paths = {name: [[0.0, 0.0]] for name in LEADS}
    while not simulation.finished:
        simulation.advance()
        for name, path in paths.items():
            path.append(simulation.arms[name].state.parameters.tolist())

    results = {name: simulation.arms[name].result for name in LEADS}
    temperatures = sorted({*SWEEP, settings.temperature})
    sweep = dict(zip(temperatures, temperature_sweep(federation, fair, temperatures, SCHEDULE), strict=True))
    own, plain = results["fedeba"], results["fedavg"]
    yield Report(
        summary=(
            f"The variance of the clients' errors is {own.variance:.3g} under FedEBA+ and "
            f"{plain.variance:.3g} under FedAvg. Their mean error is {own.pooled:.3g} and {plain.pooled:.3g}."
        ),
        stats=[
            Stat(label=f"{label}, FedEBA+", value=f"{value:.3g}", detail=f"FedAvg: {other:.3g}")
            for label, value, other in (
                ("Variance", own.variance, plain.variance),
                ("Worst tenth's error", own.worst, plain.worst),
                ("Mean error", own.pooled, plain.pooled),
            )
        ],
        metrics={"arms": {name: ERROR.metrics(simulation.arms[name]) for name in LEADS}},
        views=[_plane(lines, paths), _errors(results), _sweep(sweep, plain, settings.temperature)],
        notes=["The data are generated."],
    )


def _plane(lines: np.ndarray, paths: Mapping[str, list[list[float]]]) -> Figure:
    clients = {
        "x": short(lines[:, 0]),
        "y": short(lines[:, 1]),
        "name": "A client's own line",
        "mode": "markers",
        "marker": {"color": NEUTRAL, "size": 9},
    }
    traces, rings, turn = [], [], np.linspace(0, 2 * np.pi, 73)
    for name, points in paths.items():
        path = np.array(points)
        trace = arm_trace(name, short(path[:, 0]), short(path[:, 1]), "lines+markers")
        trace["marker"] |= {"size": [0] * (len(path) - 1) + [15], "opacity": 1}
        radius = np.linalg.norm(lines - path[-1], axis=1).max()
        ring = reference_line("", path[-1, 0] + radius * np.cos(turn), path[-1, 1] + radius * np.sin(turn))
        ring["line"]["color"] = ARMS.colors[name]
        traces.append(trace)
        rings.append(ring | {"showlegend": False, "hoverinfo": "skip"})
    return Figure(
        id="plane",
        title="Where the shared line ends up",
        caption=(
            "Each point is a line y = ax + b. A client's error grows with its squared distance from the "
            "shared line. Each ring passes through that method's worst-served client."
        ),
        figure=figure([*traces, clients, *rings], axis("Slope a"), axis("Intercept b", scaleanchor="x")),
        wide=True,
        height=400,
    )


def _errors(results: Mapping[str, Scores]) -> Figure:
    bars = [
        {
            "type": "bar",
            "x": list(range(1, len(scores.sizes) + 1)),
            "y": short(scores.per_client),
            "name": ARMS.labels[name],
            "marker": {"color": ARMS.colors[name]},
        }
        for name, scores in results.items()
    ]
    return Figure(
        id="errors",
        title="Each client's test error",
        caption="The unusual clients come last. What they gain, the others pay for.",
        figure=figure(bars, axis("Client", dtick=1, tickangle=0), axis(ERROR.title)),
    )


def _sweep(sweep: Mapping[float, Scores], plain: Scores, chosen: float) -> Figure:
    curve = arm_trace(
        "fedeba", short(list(sweep)), short([s.variance for s in sweep.values()]), "lines+markers"
    )
    curve["marker"] |= {"size": [14 if temperature == chosen else 5 for temperature in sweep], "opacity": 1}
    level = arm_trace("fedavg", [SWEEP[0], SWEEP[-1]], short([plain.variance] * 2))
    return Figure(
        id="sweep",
        title="Variance at each temperature",
        caption="The large dot is your setting. As τ grows, the weights become FedAvg's. "
        "This curve trains on whole data, without the noise of minibatches.",
        figure=figure(
            [curve, level],
            axis("Temperature τ", type="log", tickvals=list(SWEEP)),
            axis("Variance of the errors", rangemode="tozero"),
        ),
    )
