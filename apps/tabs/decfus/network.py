"""The picture of the graph: the widget's data, and the overview's cover."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from apps.tabs.decfus.problem import Deal
from apps.tabs.decfus.settings import ARMS
from apps.workbench import NEUTRAL, Mark, Widget, pack
from backend.methods.decfus import Graph
from backend.methods.decfus.simulation import PeerArm

MOST_CLIENTS_DRAWN = 20  # A source beyond them is sent as this number.
MOST_CELLS = 20_000  # rounds × layers × clients, for one method
CLOSENESS_UNIT = 4000  # A cosine s travels as the 16-bit integer  unit · log₁₀(2 / (1 − s)).
DRAWN_ARMS = ("decfus", "averaging", "weighted", "exchange")


def layer_labels(names: Sequence[str]) -> list[str]:
    """The MLP's "2.bias" is "Biases 2": its linear layers stand at every second place."""
    parts = (name.split(".") for name in names)
    return [f"{'Weights' if kind == 'weight' else 'Biases'} {int(place) // 2 + 1}" for place, kind in parts]


def widget(arms: Mapping[str, PeerArm], deal: Deal, layers: Sequence[str], rounds: int) -> Widget:
    shown, done = min(len(deal.graph), MOST_CLIENTS_DRAWN), len(arms["decfus"].history)
    kept = sorted({*range(0, done, math.ceil(rounds * len(layers) * shown / MOST_CELLS)), done - 1})
    methods = []
    for name in filter(arms.__contains__, DRAWN_ARMS):
        mixings = [arms[name].history[index].mixing for index in kept]
        weights = mixings[0].weights
        methods.append(
            {
                "label": ARMS.labels[name],
                "sources": pack([mixing.sources[:, :shown].clip(max=shown) for mixing in mixings], "i1"),
                "weights": pack(np.zeros((shown, shown)) if weights is None else weights[:shown, :shown]),
            }
        )
    traces = [arms["decfus"].history[index].mixing.trace for index in kept]
    gaps = (1 - np.array([trace["scores"][:, :shown] for trace in traces])).clip(1e-15, 2)
    return Widget(
        id="network",
        title="Layers on the move",
        caption="Press Play or drag the round. Choose a layer to follow it, and to see its mixing matrix.",
        widget="fusion",
        data={
            "names": [name[:60] for name in deal.federation.names[:shown]],
            "sizes": deal.federation.train.sizes[:shown],
            "clients": len(deal.graph),
            "edges": [edge for edge in deal.graph.edges.tolist() if max(edge) < shown],
            "layers": list(layers),
            "rounds": [index + 1 for index in kept],
            "methods": methods,
            "closeness": pack((CLOSENESS_UNIT * np.log10(2 / gaps)).round(), "u2"),
            "closeness_unit": CLOSENESS_UNIT,
            "cutoffs": pack([(100 * trace["cutoffs"][:shown]).round() for trace in traces], "u1"),
        },
    )


def cover(arm: PeerArm, graph: Graph) -> list[Mark]:
    """The graph twice, with the layers that were copied in the first round and in the last."""
    shown = min(len(graph), MOST_CLIENTS_DRAWN // 2)
    angles, marks = 2 * np.pi * np.arange(shown) / shown, []
    for centre, record in ((-1.15, arm.history[0]), (1.15, arm.history[-1])):
        places = np.stack([centre + np.sin(angles), np.cos(angles)], axis=1).round(3)
        sources = record.mixing.sources[:, :shown]
        layers, takers = np.nonzero((sources >= 0) & (sources < shown) & (sources != np.arange(shown)))
        along = (0.2 + 0.6 * layers / len(sources))[:, None]
        copies = (1 - along) * places[sources[layers, takers]] + along * places[takers]
        # A client's line goes out and back along its edges to the clients before it.
        walks = (
            places[
                [
                    int(end)
                    for other in np.flatnonzero(graph.adjacency[client, :client])
                    for end in (client, other)
                ]
            ]
            for client in range(shown)
        )
        marks += [Mark(kind="line", x=walk[:, 0], y=walk[:, 1], color=NEUTRAL) for walk in walks if len(walk)]
        for dots, name in ((copies.round(3), "exchange"), (places, "decfus")):
            marks.append(Mark(kind="dots", x=dots[:, 0], y=dots[:, 1], color=ARMS.colors[name]))
    return marks
