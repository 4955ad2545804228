"""The figures of one run, as plain dicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from apps.tabs.camp.arms import ARMS, color
from apps.tabs.camp.problem import Problem
from apps.tabs.shared.traces import axis
from apps.workbench import NEUTRAL, PALETTE, Figure, Mark, Table, plain
from backend.methods.camp import CAMP
from backend.methods.camp.constraints import class_evidence, transport_costs
from backend.methods.camp.diagnostics import DEAD_BELOW, health, prototype_vectors
from backend.methods.camp.network import prototype_cosines
from backend.methods.camp.transport import sinkhorn

Metrics = Mapping[str, Mapping[str, float]]
MOST_DOTS = 400
COLUMNS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "parameters": "Parameters",
    "dead_prototypes": "Dead prototypes",
    "effective_rank": "Effective rank",
    "largest_gate": "Largest gate",
}
_BLUES = [[0, "#E3EEF7"], [1, PALETTE[0]]]  # opaque, so that Plotly picks a readable colour for the numbers


def figure(traces: list[dict], x: dict, y: dict, **layout: Any) -> dict[str, Any]:
    return {"data": traces, "layout": {"xaxis": x, "yaxis": y, "showlegend": False, **layout}}


def named(names: Sequence[str], *, down: bool = False) -> dict[str, Any]:
    """An axis with a name at each whole number. Plotly would merge equal names, and sort numeric ones."""
    ends = [-0.5, len(names) - 0.5]
    ticks = {"tickvals": list(range(len(names))), "ticktext": [plain(name[:28]) for name in names]}
    return ticks | {"range": ends[::-1] if down else ends, "zeroline": False, "showgrid": False}


def _short(values: Any) -> list:
    return np.asarray(values, dtype=float).round(3).tolist()


def _bars(values: Sequence[float], colors: Any, **more: Any) -> dict[str, Any]:
    bars = {"type": "bar", "orientation": "h", "x": _short(values), "y": list(range(len(values)))}
    return bars | {"marker": {"color": colors}, "hoverinfo": "skip", "cliponaxis": False, **more}


def accuracies(metrics: Metrics, labels: Mapping[str, str]) -> list[Figure]:
    names = sorted(metrics, key=lambda name: -metrics[name]["accuracy"])
    values = [metrics[name]["accuracy"] for name in names]
    bars = _bars(values, [color(name) for name in names], texttemplate="%{x:.1%}", textposition="outside")
    points = {
        "x": [metrics[name]["parameters"] for name in names],
        "y": _short(values),
        "text": [plain(labels[name]) for name in names],
        "mode": "markers",
        "marker": {
            "color": [color(name) for name in names],
            "size": [17 if name == "camp" else 10 for name in names],
            "symbol": ["star" if name == "camp" else "circle" for name in names],
        },
        "hovertemplate": "%{text}<br>%{y:.1%} with %{x:,}<extra></extra>",
    }
    scale = axis("Accuracy", range=[0, 1.25], tickformat=".0%", tickvals=[0, 0.5, 1])
    return [
        Figure(
            id="accuracy",
            title="Accuracy",
            caption="Every method gets the same features and rows. Grey is one modality alone.",
            figure=figure([bars], scale, named([labels[name] for name in names], down=True)),
        ),
        Figure(
            id="size",
            title="Accuracy against size",
            caption="The star is CAMP, and the colours are those of the bars. Frozen encoders do not count.",
            figure=figure(
                [points],
                axis("Trainable parameters", type="log", dtick=1),
                axis("Accuracy", tickformat=".0%"),
            ),
        ),
    ]


def _heatmap(shares: Any) -> dict[str, Any]:
    cells = {"type": "heatmap", "z": _short(shares), "zmin": 0, "colorscale": _BLUES, "showscale": False}
    numbers = {"texttemplate": "%{z:.0%}"} if max(np.shape(shares)) <= 10 else {}
    return cells | {"xgap": 2, "ygap": 2, "hovertemplate": "%{z:.1%}<extra></extra>", **numbers}


def gate_map(gates: Tensor, problem: Problem) -> Figure:
    return Figure(
        id="gates",
        title="Which modality each class listens to",
        caption="The mean gate over each class's training cases. A row adds up to 100%.",
        figure=figure([_heatmap(gates)], named(problem.titles), named(problem.classes, down=True)),
    )


def removal(accuracy: float, modalities: Metrics, problem: Problem) -> Figure:
    losses = [100 * (accuracy - row["accuracy_without"]) for row in modalities.values()]
    colors = [PALETTE[m % len(PALETTE)] for m in range(len(losses))]
    bars = _bars(losses, colors, texttemplate="%{x:.1f}", textposition="auto", width=0.6)
    return Figure(
        id="removal",
        title="What it loses without each modality",
        caption="A gate is a weight, and not a cause. Removing the modality shows whether it is needed.",
        figure=figure([bars], axis("Points of accuracy lost"), named(problem.titles, down=True)),
    )


def transport_plan(camp: CAMP, problem: Problem, label: int) -> list[Figure]:
    """The plan between the two modalities that disagree most, if the class has two."""
    uses, counts = class_evidence(camp.explain(problem.train), problem.train.labels, camp.temperature)
    seen = counts[:, label].nonzero()[:, 0]
    if len(seen) < 2:
        return []
    pairs = torch.combinations(seen)
    cost = transport_costs(prototype_cosines(camp.head.prototypes.detach().cpu()))[label].numpy()
    plans = sinkhorn(uses[pairs[:, 0], label].numpy(), uses[pairs[:, 1], label].numpy(), cost).plan
    widest = int((plans * cost).sum(axis=(1, 2)).argmax())
    numbers = [str(j + 1) for j in range(camp.prototypes)]
    first, second = (plain(f"Prototype chosen by {problem.titles[m][:24]}") for m in pairs[widest])
    return [
        Figure(
            id="plan",
            title=f"The transport plan for {problem.classes[label][:40]}",
            caption=(
                "Between the two modalities that differ most in their use of this class's prototypes. "
                "Mass off the diagonal has to move, and the alignment loss charges for it."
            ),
            figure=figure(
                [_heatmap(plans[widest])],
                named(numbers) | axis(second),
                named(numbers, down=True) | axis(first),
            ),
        )
    ]


def _plane(model: CAMP, problem: Problem) -> tuple[Tensor, Tensor, Tensor]:
    """Some training cases (n, 2), their labels, and the prototypes (classes, prototypes, 2)."""
    cases = problem.train[:: -(-len(problem.train) // MOST_DOTS)]
    evidence = model.explain(cases)
    if model.shared_bank:
        points = torch.nn.functional.normalize((evidence.gates[..., None] * evidence.embeddings).sum(dim=1))
    else:
        points = evidence.embeddings.flatten(1)
    centre = points.mean(dim=0)
    axes = torch.linalg.svd(points - centre, full_matrices=False).Vh[:2].T
    prototypes = (prototype_vectors(model) - centre) @ axes
    return (points - centre) @ axes, cases.labels, prototypes.view(-1, model.prototypes, 2)


def _map(name: str, model: CAMP, usage: Tensor, problem: Problem) -> Figure:
    (points, labels, prototypes), traces = _plane(model, problem), []
    for label, title in enumerate(problem.classes):
        tint = PALETTE[label % len(PALETTE)]
        shared = {"mode": "markers", "name": plain(title[:28]), "legendgroup": str(label)}
        x, y = _short(points[labels == label].T)
        dots = {"color": tint, "size": 5, "opacity": 0.4}
        traces.append({"x": x, "y": y, "marker": dots, "hoverinfo": "name", "showlegend": False, **shared})
        used, order = usage[label].sort(descending=True)  # The idle ones lie on top.
        x, y = _short(prototypes[label, order].T)
        marks = {
            "color": tint,
            "size": _short(9 + 12 * used),
            "symbol": ["x" if share < DEAD_BELOW else "diamond" for share in used],
            "line": {"color": NEUTRAL, "width": 1},
            "opacity": 0.95,
        }
        hover = {"customdata": _short(used), "hovertemplate": "Wins %{customdata:.0%} of its class"}
        traces.append({"x": x, "y": y, "marker": marks, "zorder": 1, **hover, **shared})
    bare = {"showticklabels": False, "zeroline": False, "showgrid": False}
    return Figure(
        id=f"map-{name}",
        title="Prototypes, with the constraints" if name == "camp" else "Prototypes, without them",
        caption="Dots are cases, on their first two principal axes. Diamonds grow with use, and × is dead.",
        figure=figure(traces, bare, bare, showlegend=len(problem.classes) <= len(PALETTE)),
    )


def collapse(models: Mapping[str, CAMP], problem: Problem) -> list[Figure]:
    usages = {name: health(model, problem.train).usage for name, model in models.items()}
    bars = [
        {
            "type": "bar",
            "x": list(range(1, usage.shape[1] + 1)),
            "y": _short(usage.sort(descending=True).values.mean(dim=0)),
            "name": ARMS.labels[name],
            "marker": {"color": color(name)},
        }
        for name, usage in usages.items()
    ]
    x, y = axis("A class's prototypes, busiest first", dtick=1), axis("Cases won", tickformat=".0%")
    return [
        Figure(
            id="usage",
            title="Is every prototype used?",
            caption="The share of its class that each wins, averaged over the classes. Under 1% is dead.",
            figure=figure(bars, x, y, showlegend=True),
        ),
        *(_map(name, model, usages[name], problem) for name, model in models.items()),
    ]


def score_table(metrics: Metrics, labels: Mapping[str, str]) -> Table:
    return Table(
        id="scores",
        title="All scores",
        columns=["Method", *COLUMNS.values()],
        rows=[[labels[name], *(row.get(key) for key in COLUMNS)] for name, row in metrics.items()],
        row_colors=[color(name) for name in metrics],
    )


def cover(camp: CAMP, problem: Problem) -> list[Mark]:
    """The cases of the map, in a box twice as wide as high."""
    points, labels, _ = _plane(camp, problem)
    points = points / (points.amax(dim=0) - points.amin(dim=0)).clamp(min=1e-6) * torch.tensor([2, 1])
    groups = [points[labels == label] for label in labels.unique()]
    return [
        Mark(kind="dots", x=_short(group[:, 0]), y=_short(group[:, 1]), color=tint)
        for group, tint in zip(groups, PALETTE, strict=False)
    ]
