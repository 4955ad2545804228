"""What a serverless method is: a rule that says where each client's layers come from after local training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from backend.errors import InputError
from backend.methods.decfus.graphs import Graph
from backend.training.federated.rounds import require_positive

AVERAGED = -1  # in `Mixing.sources`


@dataclass(frozen=True, eq=False)
class Meeting:
    """What a method sees when the clients have trained. It must not change any of it."""

    layers: Sequence[Tensor]  # one (clients, size) stack per tensor of the model
    graph: Graph
    sizes: np.ndarray  # (clients,) training rows
    number: int  # this round, from 1
    rounds: int
    rng: np.random.Generator

    @property
    def shape(self) -> tuple[int, int]:
        """(layers, clients)."""
        return len(self.layers), len(self.graph)


@dataclass(frozen=True, eq=False)
class Mixing:
    """One round's plan: layer l becomes W^l w^l, for a matrix W^l whose rows sum to 1."""

    sources: np.ndarray  # (layers, clients) whose layer each client copies, or AVERAGED
    weights: np.ndarray | None = None  # (clients, clients) the rows of W^l that average
    trace: dict[str, np.ndarray] = field(default_factory=dict)  # intermediates to keep

    def matrix(self, layer: int) -> np.ndarray:
        """W^l, shape (clients, clients). A client that copies has a row with a single 1."""
        sources = self.sources[layer]
        copies = np.eye(len(sources))[sources]
        return (
            copies if self.weights is None else np.where(sources[:, None] == AVERAGED, self.weights, copies)
        )

    def apply(self, layers: Sequence[Tensor]) -> list[Tensor]:
        """New stacks. Every client reads the old ones, so their order does not matter."""
        mixed = []
        for stack, sources in zip(layers, self.sources, strict=True):
            averages = sources == AVERAGED
            if self.weights is None or not averages.any():
                mixed.append(_rows(stack, sources))
                continue
            means = torch.from_numpy(self.weights).to(stack) @ stack
            if len(copying := np.flatnonzero(~averages)):
                means.index_copy_(
                    0, torch.from_numpy(copying).to(stack.device), _rows(stack, sources[copying])
                )
            mixed.append(means)
        return mixed


@dataclass(frozen=True, kw_only=True)
class PeerMethod:
    """A method holds settings only, so one object can serve many simulations."""

    learning_rate: float = 0.05
    momentum: float = 0.5

    def __post_init__(self) -> None:
        require_positive(learning_rate=self.learning_rate)
        if not 0 <= self.momentum < 1:
            raise InputError(f"momentum is {self.momentum}. Use 0 or more, and below 1.")

    def plan(self, meeting: Meeting, memory: Any) -> Mixing:
        """`memory` is what `review` returned in the round before, and None in the first."""
        raise NotImplementedError

    def review(self, meeting: Meeting, losses: Callable[[], np.ndarray], memory: Any) -> Any:
        """Called after the mixing. `losses()` measures each client's training loss under its new model."""
        return None

    def models_sent(self, graph: Graph, mixing: Mixing, shares: np.ndarray) -> float:
        """The round's traffic, in whole models. `shares` is each layer's part of one, shape (layers,)."""
        return int(graph.adjacency.sum())


def _rows(stack: Tensor, clients: np.ndarray) -> Tensor:
    return stack.index_select(0, torch.from_numpy(clients).to(stack.device))


def averaging_weights(members: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """W_ij = n_j / Σ_k n_k,  with j and k among those that row i of `members` marks."""
    weights = members * sizes.astype(float)
    return weights / weights.sum(axis=1, keepdims=True)


def pick_members(members: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """One marked client per row, all equally likely.  (..., clients) bool, (...) in [0, 1) → (...)."""
    ranks = members.cumsum(axis=-1)
    return (ranks > uniform[..., None] * ranks[..., -1:]).argmax(axis=-1)
