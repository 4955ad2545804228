"""DecFus (Yang et al., 2026): exchange the layers on which neighbours disagree most, and average the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from backend.methods.decfus.graphs import Graph
from backend.methods.decfus.mixing import (
    AVERAGED,
    Meeting,
    Mixing,
    PeerMethod,
    averaging_weights,
    pick_members,
)
from backend.methods.decfus.transition import Transition, Watch, neighbourhood_variances
from backend.training.federated.rounds import require_between


def layer_scores(layers: Sequence[Tensor], graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """s_i^l = min over the neighbours j of cos(w_i^l, w_j^l).

    The cosines lie close to 1, so they are taken in double precision. An all-zero tensor scores 1
    against another such, and 0 against any other.

    Args:
        layers: One (clients, size) stack per tensor of the model.

    Returns:
        The scores, and the neighbour j* that gives each. Both have shape (layers, clients).
    """
    doubles = (stack.cpu().double() for stack in layers)
    products = np.stack([(stack @ stack.T).numpy() for stack in doubles])  # (layers, clients, clients)
    norms = np.sqrt(products.diagonal(axis1=1, axis2=2))
    scales, is_zero = norms[:, :, None] * norms[:, None, :], norms == 0
    both_zero = (is_zero[:, :, None] & is_zero[:, None, :]).astype(float)
    cosines = np.where(graph.adjacency, np.divide(products, scales, out=both_zero, where=scales > 0), np.inf)
    return cosines.min(axis=2), cosines.argmin(axis=2)


def exchange_group(scores: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """Marks s_i^l ≤ the c_i-quantile of client i's L scores.  (layers, clients), (clients,) → like `scores`.

    An interpolated quantile lies below the next score, so the score of rank ⌊c (L − 1)⌋ is the last one in.
    """
    ranks = np.floor(cutoffs * (len(scores) - 1) + 1e-9).astype(int)
    return scores <= np.sort(scores, axis=0)[ranks, np.arange(len(cutoffs))]


def exchange_sources(
    farthest: np.ndarray, graph: Graph, probability: float, rng: np.random.Generator
) -> np.ndarray:
    """j* with `probability`, else a uniform pick among the client and its other neighbours."""
    others = graph.neighbourhoods & (farthest[..., None] != np.arange(len(graph)))
    coin, pick = rng.random((2, *farthest.shape))
    return np.where(coin < probability, farthest, pick_members(others, pick))


@dataclass(frozen=True, kw_only=True)
class DecFus(PeerMethod):
    """Each client copies its least similar layers from a neighbour, and averages the others by size.

    Attributes:
        probability: p, the chance that an exchanged layer comes from the least similar neighbour.
        transition: How the share of exchanged layers falls.
        exchange: Off averages every layer. A cutoff of 0 would still exchange the lowest.
        random_groups: An ablation: exchange as many layers, but chosen at random.
    """

    probability: float = 0.4
    transition: Transition = Transition()
    exchange: bool = True
    random_groups: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between(0, 1, probability=self.probability)

    def plan(self, meeting: Meeting, memory: Watch | None) -> Mixing:
        graph = meeting.graph
        cutoffs = memory.cutoffs if memory else np.full(len(graph), self.transition.start)
        scores, farthest = layer_scores(meeting.layers, graph)
        donors = exchange_sources(farthest, graph, self.probability, meeting.rng)
        ranked = meeting.rng.random(scores.shape) if self.random_groups else scores
        exchanged = exchange_group(ranked, cutoffs) & self.exchange
        return Mixing(
            np.where(exchanged, donors, AVERAGED),
            averaging_weights(graph.neighbourhoods, meeting.sizes),
            {"scores": scores, "farthest": farthest, "cutoffs": cutoffs},
        )

    def review(
        self, meeting: Meeting, losses: Callable[[], np.ndarray], memory: Watch | None
    ) -> Watch | None:
        if not self.transition.is_due(meeting.number, meeting.rounds):
            return memory
        variances = neighbourhood_variances(losses(), meeting.graph.neighbourhoods)
        return self.transition.check(memory, variances, meeting.number, meeting.rounds)
