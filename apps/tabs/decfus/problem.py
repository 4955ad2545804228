"""From settings to clients on a graph, and to one method's training on them."""

import math
from dataclasses import dataclass, replace

from apps.tabs.decfus.settings import ARMS, ProblemSettings, SplitName
from apps.tabs.shared.federated_clients import ClientSource
from backend.limits import ROUND_MEGABYTES
from backend.methods.decfus import Graph, PeerSimulation
from backend.methods.decfus.graphs import PAPER_CLIENTS
from backend.methods.decfus.mixing import PeerMethod
from backend.methods.decfus.recipe import METHODS, SCHEDULE, Kind, deep_model, tuned_rate
from backend.methods.decfus.simulation import PeerArm
from backend.training.federated import Federation

SCORED_ROWS = 20_000  # over all the clients' models, each time they are scored
LEAST_SCORED_ROWS = 100  # for one model
MOST_HALVINGS = 4


@dataclass(frozen=True, eq=False)
class Deal:
    """What the methods share in one trial."""

    federation: Federation
    graph: Graph
    kind: Kind
    seed: int
    notes: tuple[str, ...]

    @property
    def test_rows(self) -> int:
        """How many test rows score each client's model."""
        return max(LEAST_SCORED_ROWS, SCORED_ROWS // len(self.graph))


class Problem(ClientSource):
    settings: ProblemSettings

    def on_graph(self, split: SplitName, seed: int) -> Deal:
        settings = self.settings
        federation = self.deal(
            "uneven" if split == "dirichlet" else split,
            settings.clients,
            settings.concentration,
            settings.score_on,
            seed,
        )
        notes = list(federation.notes)
        graph = self._graph(len(federation.names), seed, notes)
        kind: Kind = "table" if self.table is not None else "iid" if split == "iid" else "non_iid"
        deal = Deal(federation, graph, kind, seed, ())
        if deal.test_rows < (rows := len(federation.test.inputs)):
            notes.append(
                f"Each client's model is scored on {deal.test_rows:,} of the {rows:,} held-out rows: "
                "different ones for each client, and the same for every method."
            )
        return replace(deal, notes=tuple(notes))

    def method(self, name: str, deal: Deal) -> PeerMethod:
        rate = self.settings.learning_rate or tuned_rate(name, deal.kind)
        return METHODS[name](learning_rate=rate, momentum=self.settings.momentum)

    def simulation(self, deal: Deal, name: str, method: PeerMethod, scorings: int) -> PeerSimulation:
        settings, federation = self.settings, deal.federation
        model = deep_model(federation, hidden=settings.hidden, depth=settings.depth, seed=deal.seed)
        per_client = (
            sum(p.nbytes for p in model.parameters())
            + settings.batch_size * federation.train.inputs[0].nbytes
        )
        ROUND_MEGABYTES.check(
            len(METHODS) * len(deal.graph) * per_client / 1e6,
            "One round",
            "Lower clients, hidden, depth or batch_size",
        )
        schedule = replace(
            SCHEDULE,
            rounds=settings.rounds,
            local_steps=settings.local_steps,
            batch_size=settings.batch_size,
            score_every=max(3, math.ceil(settings.rounds / scorings)),
        )
        return PeerSimulation(
            model, federation, deal.graph, {name: method}, schedule, seed=deal.seed, test_rows=deal.test_rows
        )

    def _graph(self, clients: int, seed: int, notes: list[str]) -> Graph:
        settings = self.settings
        if settings.edges.strip():
            return Graph.parse(clients, settings.edges)
        if settings.graph == "ring":
            return Graph.ring(clients)
        if settings.graph == "complete":
            return Graph.complete(clients)
        if settings.graph == "paper":
            if clients == PAPER_CLIENTS:
                return Graph.paper()
            notes.append(
                f"The paper's graph has {PAPER_CLIENTS} clients, so these {clients} got a random one."
            )
        return Graph.random(clients, degree=settings.degree, seed=seed)


class Training:
    """One method on one deal. The seed alone fixes the draws, so separate trainings are paired.

    A tuned rate lies near the edge of stability. If it fails, the method starts again at half of it.
    Failure is judged on the scored rows, so the report must name every restart.
    A rate that the visitor chose is never changed.
    """

    def __init__(self, problem: Problem, deal: Deal, name: str, method: PeerMethod, *, scorings: int) -> None:
        self.name, self.halvings = name, 0
        self._may_halve = problem.settings.learning_rate is None
        self._classifies = not deal.federation.train.is_regression
        self._start = lambda method: problem.simulation(deal, name, method, scorings)
        self.simulation = self._start(method)

    @property
    def arm(self) -> PeerArm:
        return self.simulation.arms[self.name]

    @property
    def divergence(self) -> str:
        """What to tell the visitor, once `arm.failure` is set."""
        lower = min(0.05, self.arm.method.learning_rate / 3)
        return (
            f"{ARMS.labels[self.name]} diverged in round {self.simulation.rounds_done}. "
            f"Set Learning rate (learning_rate) lower, such as {lower:.1g}."
        )

    def advance(self) -> None:
        self.simulation.advance()
        if self._may_halve and self.halvings < MOST_HALVINGS and (self.arm.failure or self._collapsed()):
            self.halvings += 1
            self.simulation = self._start(
                replace(self.arm.method, learning_rate=self.arm.method.learning_rate / 2)
            )

    def _collapsed(self) -> bool:
        """Too large a step can also kill the ReLUs, and leave finite weights that only guess."""
        scores = [record.score for record in self.arm.history if record.score is not None]
        return self._classifies and scores[-1] < max(scores) / 2
