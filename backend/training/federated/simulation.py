"""Run several federated methods side by side: same data, initial model, client draws and minibatches."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from backend.errors import InputError
from backend.training.federated.data import ClientRows, Federation
from backend.training.federated.dense import DenseEngine, dense_layers
from backend.training.federated.engines import LocalRule, LoopEngine, VmapEngine
from backend.training.federated.network import Network, State, row_losses, seeded
from backend.training.federated.rounds import Draw, Method, Round, require_positive
from backend.training.federated.scores import Scores

DIVERGED_LOSS_RATIO = 1000  # times the untrained model's test loss
EngineChoice = Literal["stacked", "loop"]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """What all methods in a simulation share.

    Attributes:
        clients_per_round: So many are drawn for each round. None, or more than there are, takes all.
        loss_rows: A client with more training rows measures its loss and gradient on a fresh
            sample of this many, so that a round's cost does not grow with the data. None uses all.
        score_every: Score on the test rows after every so many rounds.
        final_rounds: The last rounds. Each is scored, and `Arm.result` is their mean.
    """

    rounds: int = 100
    local_steps: int = 10
    batch_size: int = 16
    clients_per_round: int | None = None
    loss_rows: int | None = 512
    score_every: int = 1
    final_rounds: int = 10

    def __post_init__(self) -> None:
        require_positive(**{name: value for name, value in vars(self).items() if value is not None})


@dataclass(frozen=True, eq=False)
class RoundRecord:
    number: int  # from 1
    clients: np.ndarray  # (sampled,)
    weights: np.ndarray  # (sampled,)
    trace: dict[str, np.ndarray]  # the method's own intermediates, each (sampled,)
    bytes_sent: int  # so far
    gradient_rows: int  # so far
    scores: Scores | None


@dataclass(eq=False)
class Arm:
    """One method's progress. After a `failure` it stands still while the others go on."""

    method: Method
    state: State
    output: State
    final_rounds: int
    memory: Any = None
    history: list[RoundRecord] = field(default_factory=list)
    failure: str | None = None

    @property
    def result(self) -> Scores:
        """The scores of the last rounds so far: `final_rounds` of them, but no more than a fifth."""
        if self.failure:
            raise InputError(self.failure)
        window = max(1, min(self.final_rounds, len(self.history) // 5))
        scored = [record for record in self.history if record.scores]
        if not scored:
            raise InputError("No round has been scored yet. Call advance() or run() first.")
        last = [r.scores for r in scored if r.scores and r.number > scored[-1].number - window]
        return Scores(np.concatenate([s.values for s in last]), last[0].sizes, last[0].is_regression)


class BaseSimulation:
    """What training with a server and without one share: the rows, the engine and each round's draws."""

    def __init__(
        self,
        model: nn.Module,
        federation: Federation,
        schedule: Schedule | None,
        seed: int,
        engine: EngineChoice,
    ) -> None:
        self.federation, self.schedule, self.rounds_done = federation, schedule or Schedule(), 0
        self._network = Network(model)
        self._generator = torch.Generator().manual_seed(seed)
        start = self._network.initial
        self._device = start.parameters.device
        self._train = federation.train.to(self._device, start.parameters.dtype)
        self._test = federation.test.to(self._device, start.parameters.dtype)
        with seeded(seed, self._device):
            self._network.check_fits(self._train)
            self._network.check_fits(self._test)
            self._loss_ceiling = DIVERGED_LOSS_RATIO * max(1.0, self._score(start)[1])
            choose = stacked_engine if engine == "stacked" else lambda network, _: LoopEngine(network)
            self.engine = choose(self._network, self._train)

    def _start_round(self) -> tuple[Draw, int]:
        """The next round's draw, and its seed for layers such as dropout."""
        self.rounds_done += 1
        return self._draw(), int(torch.randint(2**62, (), generator=self._generator))

    def _draw(self) -> Draw:
        schedule, population = self.schedule, len(self._train.sizes)
        shuffled = torch.randperm(population, generator=self._generator)
        clients = shuffled[: schedule.clients_per_round].sort().values
        batches = self._train.draw_batches(
            clients, schedule.local_steps, schedule.batch_size, self._generator
        )
        return Draw(clients, batches, self._train.sample(clients, schedule.loss_rows, self._generator))

    def _score(self, state: State) -> tuple[Scores, float]:
        """Each client's test score, and the mean test loss."""
        test = self._test
        outputs = self._network.outputs(state, test.inputs)
        losses = row_losses(outputs, test.targets)
        values = test.client_means(losses if test.is_regression else outputs.argmax(1) == test.targets)
        return Scores(values.numpy()[None], test.sizes.numpy(), test.is_regression), float(losses.mean())


class Simulation(BaseSimulation):
    """Federated training of `model` under each of `methods`, on the model's device.

    The model is copied, not changed, and torch's global generator is left as it was. With
    `engine="stacked"` all clients train at once where the model allows it; `"loop"` trains them in turn.
    """

    def __init__(
        self,
        model: nn.Module,
        federation: Federation,
        methods: Mapping[str, Method],
        schedule: Schedule | None = None,
        *,
        seed: int = 0,
        engine: EngineChoice = "stacked",
    ) -> None:
        super().__init__(model, federation, schedule, seed, engine)
        start, final_rounds = self._network.initial, self.schedule.final_rounds
        self.arms = {name: Arm(method, start, start, final_rounds) for name, method in methods.items()}

    @property
    def finished(self) -> bool:
        return self.rounds_done >= self.schedule.rounds or all(arm.failure for arm in self.arms.values())

    def advance(self) -> None:
        """Take every method through one more round."""
        draw, layer_seed = self._start_round()
        for name, arm in self.arms.items():
            if arm.failure:
                continue
            with seeded(layer_seed, self._device):
                stable = self._step(arm, draw)
            if not stable:
                arm.failure = f"{name} diverged in round {self.rounds_done}. Lower its learning_rate."

    def run(self) -> dict[str, Arm]:
        while not self.finished:
            self.advance()
        return self.arms

    def model(self, name: str) -> nn.Module:
        """A new module that holds the named method's current model, in evaluation mode."""
        return copy.deepcopy(self._network.load(self.arms[name].output))

    def _step(self, arm: Arm, draw: Draw) -> bool:
        """Run one round of one method. False if it diverged."""
        round_ = Round(self.engine, arm.state, self._train, draw)
        step = arm.method.step(round_, arm.memory)
        if not step.model.isfinite().all():
            return False
        state = State(step.model, round_.merged_buffers())
        output = state if step.output is None else State(step.output, state.buffers)
        scores, number, schedule = None, self.rounds_done, self.schedule
        if (number - 1) % schedule.score_every == 0 or number > schedule.rounds - schedule.final_rounds:
            scores, loss = self._score(output)
            if not loss < self._loss_ceiling:
                return False
        sent, computed = step.vectors_sent * len(draw.clients) * step.model.nbytes, round_.gradient_rows
        if arm.history:
            sent, computed = sent + arm.history[-1].bytes_sent, computed + arm.history[-1].gradient_rows
        trace = {name: _array(values) for name, values in step.trace.items()}
        record = RoundRecord(
            number, draw.clients.numpy(), _array(step.weights), trace, sent, computed, scores
        )
        arm.state, arm.output, arm.memory = state, output, step.memory
        arm.history.append(record)
        return True


def stacked_engine(network: Network, rows: ClientRows) -> LoopEngine:
    """The fastest engine that can train this network."""
    if layers := dense_layers(network, rows.inputs):
        return DenseEngine(network, layers)
    engine = VmapEngine(network)
    trial = torch.zeros(1, 2, 2, dtype=torch.long, device=rows.inputs.device)
    try:
        engine.train(network.initial.repeat(2), rows, trial, LocalRule(0.0))
    except RuntimeError:  # vmap cannot trace recurrent layers, or branches on a tensor's value.
        return LoopEngine(network)
    return engine


def _array(values: Tensor) -> np.ndarray:
    return values.cpu().double().numpy()
