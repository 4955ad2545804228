"""The methods that DecFus is compared with."""

from dataclasses import dataclass

import numpy as np

from backend.methods.decfus.graphs import Graph
from backend.methods.decfus.mixing import (
    AVERAGED,
    Meeting,
    Mixing,
    PeerMethod,
    averaging_weights,
    pick_members,
)


@dataclass(frozen=True, kw_only=True)
class Averaging(PeerMethod):
    """DFLAvg: every layer becomes its mean over the client and its neighbours, equally or `by_size`."""

    by_size: bool = False

    def plan(self, meeting: Meeting, memory: None) -> Mixing:
        sizes = meeting.sizes if self.by_size else np.ones_like(meeting.sizes)
        return Mixing(
            np.full(meeting.shape, AVERAGED), averaging_weights(meeting.graph.neighbourhoods, sizes)
        )


@dataclass(frozen=True, kw_only=True)
class Exchange(PeerMethod):
    """DFLMR: every layer is copied from a uniform pick among the client and its neighbours."""

    def plan(self, meeting: Meeting, memory: None) -> Mixing:
        return Mixing(pick_members(meeting.graph.neighbourhoods, meeting.rng.random(meeting.shape)))

    def models_sent(self, graph: Graph, mixing: Mixing, shares: np.ndarray) -> float:
        """It compares nothing, so only the copied layers travel."""
        return float(shares @ (mixing.sources != np.arange(len(graph))).sum(axis=1))


@dataclass(frozen=True, kw_only=True)
class CentralAveraging(PeerMethod):
    """FedAvg (McMahan et al., 2017): a server averages all clients by size, whatever the graph."""

    def plan(self, meeting: Meeting, memory: None) -> Mixing:
        everyone = np.ones_like(meeting.graph.adjacency)
        return Mixing(np.full(meeting.shape, AVERAGED), averaging_weights(everyone, meeting.sizes))

    def models_sent(self, graph: Graph, mixing: Mixing, shares: np.ndarray) -> float:
        return 2 * len(graph)


@dataclass(frozen=True, kw_only=True)
class LocalOnly(PeerMethod):
    """Every client keeps its own model."""

    def plan(self, meeting: Meeting, memory: None) -> Mixing:
        layers, clients = meeting.shape
        return Mixing(np.tile(np.arange(clients), (layers, 1)))

    def models_sent(self, graph: Graph, mixing: Mixing, shares: np.ndarray) -> float:
        return 0
