"""Run serverless methods side by side: same graph, data, initial model and minibatches."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from backend.errors import InputError
from backend.methods.decfus.graphs import Graph
from backend.methods.decfus.mixing import Meeting, Mixing, PeerMethod
from backend.training.federated import Federation, LocalRule, Schedule
from backend.training.federated.network import State, row_losses, seeded
from backend.training.federated.rounds import Draw, require_positive
from backend.training.federated.simulation import BaseSimulation, EngineChoice


@dataclass(frozen=True)
class Result:
    """Accuracies on everyone's test rows together, or for regression, mean squared errors."""

    fused: float  # the mean over the clients' models, after the round's mixing
    trained: float  # the same before it, when each client has just trained on its own rows
    mean_model: float  # of one model: the mean of the clients' weights
    distance: float  # the consensus distance  mean_i ‖w_i − w̄‖²,  after the mixing


@dataclass(frozen=True, eq=False)
class PeerRecord:
    number: int  # from 1
    mixing: Mixing
    bytes_sent: float  # so far
    distance: float
    score: float | None  # `Result.fused`, in the rounds that are scored


@dataclass(eq=False)
class PeerArm:
    """One method's progress. After a `failure` it stands still while the others go on."""

    method: PeerMethod
    models: State  # a stack, one per client
    rng: np.random.Generator
    memory: Any = None
    history: list[PeerRecord] = field(default_factory=list)
    finals: list[Result] = field(default_factory=list)
    failure: str | None = None

    @property
    def result(self) -> Result:
        """The mean over the last rounds: `Schedule.final_rounds` of them, but no more than a fifth."""
        if self.failure or not self.finals:
            raise InputError(self.failure or "The final rounds have not been reached. Call run() first.")
        return Result(*np.mean([astuple(result) for result in self.finals], axis=0).tolist())


class PeerSimulation(BaseSimulation):
    """Every client trains its own copy of `model`, and then mixes it with its neighbours' on `graph`.

    A layer is one tensor: a trainable parameter, or a saved buffer such as batch norm's running mean.
    The model is copied, not changed, and runs on its own device.

    Args:
        test_rows: Score each client's model on so many of the test rows, different ones for each client
            and the same for every method. None uses all.
    """

    def __init__(
        self,
        model: nn.Module,
        federation: Federation,
        graph: Graph,
        methods: Mapping[str, PeerMethod],
        schedule: Schedule | None = None,
        *,
        seed: int = 0,
        test_rows: int | None = None,
        engine: EngineChoice = "stacked",
    ) -> None:
        super().__init__(model, federation, schedule, seed, engine)
        clients, start = len(federation.names), self._network.initial
        if len(graph) != clients:
            raise InputError(f"The graph has {len(graph)} clients, and the data has {clients}. Match them.")
        if (self.schedule.clients_per_round or clients) < clients:
            raise InputError(
                "With no server, every client trains in every round. Leave clients_per_round out."
            )
        self.graph, saved = graph, model.state_dict()
        self._buffers = [
            name
            for name, buffer in start.buffers.items()
            if name in saved and buffer.is_floating_point() and buffer.numel() and buffer.isfinite().all()
        ]
        self.layer_names = (*self._network.trainable, *self._buffers)
        self._layer_bytes = np.array([stack.nbytes for stack in self._layers(start.repeat(1))])
        self._test_samples = _test_samples(len(self._test.inputs), clients, test_rows, seed)
        self.arms = {
            name: PeerArm(method, start.repeat(clients), np.random.default_rng(seed))
            for name, method in methods.items()
        }

    @property
    def finished(self) -> bool:
        return self.rounds_done >= self.schedule.rounds or all(arm.failure for arm in self.arms.values())

    def advance(self) -> None:
        """Take every method through one more round."""
        draw, layer_seed = self._start_round()
        for name, arm in self.arms.items():
            with seeded(layer_seed, self._device):
                if not arm.failure and not self._step(arm, draw):
                    arm.failure = f"{name} diverged in round {self.rounds_done}. Lower its learning_rate."

    def run(self) -> dict[str, PeerArm]:
        while not self.finished:
            self.advance()
        return self.arms

    def model(self, name: str, client: int | None = None) -> nn.Module:
        """A new module, in evaluation mode, with one client's weights or with the mean of all."""
        models = self.arms[name].models
        return copy.deepcopy(
            self._network.load(self._mean(models) if client is None else models.client(client))
        )

    def _step(self, arm: PeerArm, draw: Draw) -> bool:
        """Run one round of one method. False if it diverged."""
        method, schedule, number = arm.method, self.schedule, self.rounds_done
        rule = LocalRule(method.learning_rate, momentum=method.momentum)
        trained = self.engine.train(arm.models, self._train, draw.batches, rule)
        layers = self._layers(trained)
        if not math.isfinite(sum(stack.sum().item() for stack in layers)):
            return False
        meeting = Meeting(layers, self.graph, self._train.sizes.numpy(), number, schedule.rounds, arm.rng)
        mixing = method.plan(meeting, arm.memory)
        fused = self._state(mixing.apply(layers), trained)
        distance = float((fused.parameters - fused.parameters.mean(0)).square().sum(1).mean())

        score = None
        is_final = number > schedule.rounds - max(1, min(schedule.final_rounds, schedule.rounds // 5))
        if is_final or (number - 1) % schedule.score_every == 0:
            score, loss = self._mean_score(fused)
            if not loss < self._loss_ceiling:
                return False
            if is_final:
                together = self._score(self._mean(fused))[0].pooled
                arm.finals.append(Result(score, self._mean_score(trained)[0], together, distance))

        model_bytes = self._layer_bytes.sum()
        sent = model_bytes * method.models_sent(self.graph, mixing, self._layer_bytes / model_bytes)
        if arm.history:
            sent, known = sent + arm.history[-1].bytes_sent, arm.history[-1].mixing.weights
            if known is not None and mixing.weights is not None and np.array_equal(mixing.weights, known):
                mixing = replace(mixing, weights=known)  # One copy serves the whole history.
        arm.history.append(PeerRecord(number, mixing, float(sent), distance, score))
        arm.memory = method.review(
            meeting, lambda: self.engine.own_losses(fused, draw.loss_rows).numpy(), arm.memory
        )
        arm.models = fused
        return True

    def _layers(self, models: State) -> list[Tensor]:
        stacks = [
            *self._network.split(models.parameters).values(),
            *map(models.buffers.__getitem__, self._buffers),
        ]
        return [stack.reshape(len(stack), -1) for stack in stacks]

    def _state(self, layers: Sequence[Tensor], like: State) -> State:
        """The inverse of `_layers`. Buffers that are not layers, such as counters, stay with their client."""
        count = len(self._network.trainable)
        mixed = zip(self._buffers, layers[count:], strict=True)
        buffers = {name: stack.reshape_as(like.buffers[name]) for name, stack in mixed}
        return State(torch.cat(list(layers[:count]), dim=1), like.buffers | buffers)

    def _mean(self, models: State) -> State:
        means = [stack.mean(0, keepdim=True) for stack in self._layers(models)]
        return self._state(means, models.client(0).repeat(1)).client(0)

    def _mean_score(self, models: State) -> tuple[float, float]:
        """The mean test score of the clients' models, and their mean test loss."""
        test, scores, losses = self._test, [], []
        for client, rows in enumerate(self._test_samples):
            outputs, targets = (
                self._network.outputs(models.client(client), test.inputs[rows]),
                test.targets[rows],
            )
            losses.append(row_losses(outputs, targets).mean().item())
            scores.append(
                losses[-1] if test.is_regression else int((outputs.argmax(1) == targets).sum()) / len(targets)
            )
        return float(np.mean(scores)), float(np.mean(losses))


def _test_samples(rows: int, clients: int, most: int | None, seed: int) -> list[Tensor | slice]:
    """Each client's test rows. They take turns along one shuffled order, to use all rows equally."""
    if most is None or most >= rows:
        return [slice(None)] * clients
    require_positive(test_rows=most)
    order = torch.randperm(rows, generator=torch.Generator().manual_seed(seed))
    return list(order[torch.arange(clients * most) % rows].split(most))
