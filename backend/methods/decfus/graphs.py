"""Who talks to whom: undirected, connected graphs of clients."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from backend.errors import InputError

PAPER_CLIENTS = 10
_PAPER_EDGES = "1-2 1-5 1-8 1-9 2-3 2-6 2-10 3-4 3-8 3-10 4-5 4-7 4-10 5-6 5-10 6-7 6-9 7-8 7-9 8-9"
_EDGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")


@dataclass(frozen=True, eq=False)
class Graph:
    """Arrays number the clients from 0. Text and messages number them from 1."""

    adjacency: np.ndarray  # (clients, clients) bool, symmetric, with an empty diagonal

    def __post_init__(self) -> None:
        links = np.array(self.adjacency, dtype=bool)
        object.__setattr__(self, "adjacency", links)
        if links.ndim != 2 or len(links) < 2 or not np.array_equal(links, links.T) or links.diagonal().any():
            raise InputError(
                "A graph needs a symmetric adjacency matrix of two or more clients, with an empty diagonal."
            )
        if len(cut_off := np.flatnonzero(~_reached(links)) + 1):
            listed = ", ".join(map(str, cut_off[:8])) + (", …" if len(cut_off) > 8 else "")
            raise InputError(
                f"The graph is disconnected: no path leads from client 1 to client(s) {listed}, so they "
                f"could never share a model. Add edges, such as 1-{cut_off[0]}."
            )

    def __len__(self) -> int:
        return len(self.adjacency)

    @property
    def neighbourhoods(self) -> np.ndarray:
        """Row i marks client i and its neighbours. Shape (clients, clients)."""
        return self.adjacency | np.eye(len(self), dtype=bool)

    @property
    def edges(self) -> np.ndarray:
        """Each edge once, shape (edges, 2)."""
        return np.argwhere(np.triu(self.adjacency))

    @classmethod
    def from_edges(cls, clients: int, edges: Iterable[tuple[int, int]]) -> "Graph":
        links = np.zeros((clients, clients), dtype=bool)
        for first, second in edges:
            if first == second or not (0 <= first < clients and 0 <= second < clients):
                raise InputError(
                    f"edges has {first + 1}-{second + 1}. Join two different clients, from 1 to {clients}."
                )
            links[first, second] = links[second, first] = True
        return cls(links)

    @classmethod
    def parse(cls, clients: int, text: str) -> "Graph":
        """Edges such as "1-2, 2-3", between commas, semicolons, spaces or line breaks."""
        edges = []
        for word in re.findall(r"[^\s,;]+", "-".join(part.strip() for part in re.split("[-–—−]", text))):
            if not (ends := _EDGE.fullmatch(word)):
                raise InputError(f"edges has {word[:30]!r}. Write pairs of client numbers, as in 1-2, 2-3.")
            edges.append((int(ends[1]) - 1, int(ends[2]) - 1))
        return cls.from_edges(clients, edges)

    @classmethod
    def paper(cls) -> "Graph":
        """The authors' graph: ten clients with four neighbours each."""
        return cls.parse(PAPER_CLIENTS, _PAPER_EDGES)

    @classmethod
    def ring(cls, clients: int) -> "Graph":
        return cls.from_edges(clients, ((i, (i + 1) % clients) for i in range(clients)))

    @classmethod
    def complete(cls, clients: int) -> "Graph":
        return cls(~np.eye(clients, dtype=bool))

    @classmethod
    def random(cls, clients: int, *, degree: int = 4, seed: int = 0) -> "Graph":
        """A random tree, so that it is connected, and then random edges up to a mean degree of `degree`."""
        rng, links = np.random.default_rng(seed), np.zeros((clients, clients), dtype=bool)
        order = rng.permutation(clients)
        links[order[1:], order[rng.integers(np.arange(1, clients))]] = True
        free = np.argwhere(np.triu(~(links | links.T), 1))
        extra = rng.permutation(free)[: max(0, clients * degree // 2 - (clients - 1))]
        links[extra[:, 0], extra[:, 1]] = True
        return cls(links | links.T)


def _reached(links: np.ndarray) -> np.ndarray:
    """Which clients have a path to client 0."""
    reached = frontier = np.arange(len(links)) == 0
    while frontier.any():
        frontier = links[frontier].any(axis=0) & ~reached
        reached = reached | frontier
    return reached
