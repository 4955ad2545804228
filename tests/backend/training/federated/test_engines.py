import pytest
import torch
from torch import nn

from backend.methods.fedeba import FedEBA, PropFair
from backend.training.federated import ClientRows, FedAvg, Federation, LocalRule, Schedule, Simulation
from backend.training.federated.network import Network, seeded
from backend.training.federated.simulation import stacked_engine

METHODS = {"fedeba": FedEBA(temperature=0.2), "propfair": PropFair(ceiling=1.4)}
SCHEDULE = Schedule(rounds=2, local_steps=3, batch_size=5, clients_per_round=3)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.LSTM(4, 5, batch_first=True), nn.Linear(5, 3)

    def forward(self, x):
        return self.head(self.cell(x)[0][:, -1])


class Odd(nn.Module):
    """A scalar parameter, one that is never used, and a buffer that is assigned anew."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 3)
        self.gain, self.unused = nn.Parameter(torch.tensor(1.5)), nn.Parameter(torch.ones(2))
        self.register_buffer("centre", torch.zeros(4))

    def forward(self, x):
        if self.training:
            self.centre = 0.9 * self.centre + 0.1 * x.mean(0)
        return self.gain * self.layer(x - self.centre)


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x if x.sum() > 0 else -x)


def frozen():
    model = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 3))
    model[0].requires_grad_(False)
    return model


def tied():
    shared = nn.Linear(4, 4)
    return nn.Sequential(shared, nn.Tanh(), shared, nn.Linear(4, 3))


def hooked():
    model = nn.Linear(4, 3)
    model.register_forward_hook(lambda module, inputs, output: 2 * output)
    return model


MODELS = {  # how to build it, one input's shape, the engine that it should get
    "linear": (lambda: nn.Linear(4, 3, bias=False), (4,), "dense"),
    "mlp": (
        lambda: nn.Sequential(
            nn.Flatten(),
            nn.Sequential(nn.Linear(4, 6), nn.ReLU(inplace=True)),
            *(nn.Linear(6, 5), nn.Tanh(), nn.Linear(5, 3), nn.Sigmoid()),
        ),
        (2, 2),
        "dense",
    ),
    "conv and batch norm": (
        lambda: nn.Sequential(
            nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.GELU(), nn.Flatten(), nn.Linear(8, 3)
        ),
        (1, 4, 4),
        "vmap",
    ),
    "cumulative batch norm": (
        lambda: nn.Sequential(nn.BatchNorm1d(4, momentum=None), nn.Linear(4, 3)),
        (4,),
        "loop",
    ),
    "frozen": (frozen, (4,), "vmap"),
    "tied": (tied, (4,), "vmap"),
    "hooked": (hooked, (4,), "vmap"),
    "odd": (Odd, (4,), "vmap"),
    "recurrent": (Recurrent, (3, 4), "loop"),
    "branching": (lambda: Branching(4, 3), (4,), "loop"),
}


def federation(shape, regression=False, sizes=(3, 90, 8, 11)):
    generator = torch.Generator().manual_seed(0)

    def client(size):
        inputs = torch.randn(size, *shape, generator=generator)
        numbers = torch.randn(size, 3, generator=generator)
        return inputs, numbers if regression else numbers.argmax(1)

    return Federation(*(ClientRows.from_clients([client(size) for size in sizes]) for _ in range(2)))


def build(make):
    with seeded(0, torch.device("cpu")):
        return make().double()


@pytest.mark.parametrize("regression", [False, True], ids=["classes", "numbers"])
@pytest.mark.parametrize("name", MODELS)
def test_stacked_clients_give_the_loops_result(name, regression):
    make, shape, engine = MODELS[name]
    model, data = build(make), federation(shape, regression)
    stacked, loop = (Simulation(model, data, METHODS, SCHEDULE, engine=e) for e in ("stacked", "loop"))
    stacked.run(), loop.run()
    assert stacked.engine.name == engine
    for method in METHODS:
        torch.testing.assert_close(stacked.model(method).state_dict(), loop.model(method).state_dict())
        assert not torch.equal(
            *(nn.utils.parameters_to_vector(m.parameters()) for m in (model, loop.model(method)))
        )


def test_fedavg_matches_torchs_own_optimiser():
    # One row per client, so the minibatches are known.
    data = federation((4,), sizes=(1, 1, 1))
    model = build(lambda: nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 3)))
    simulation = Simulation(
        model, data, {"fedavg": FedAvg(learning_rate=0.1)}, Schedule(rounds=1, local_steps=4)
    )
    ends = []
    for inputs, target in zip(data.train.inputs.double(), data.train.targets, strict=True):
        local = simulation.model("fedavg")
        optimiser = torch.optim.SGD(local.parameters(), lr=0.1)
        for _ in range(4):
            optimiser.zero_grad()
            nn.functional.cross_entropy(local(inputs), target).backward()
            optimiser.step()
        ends.append(nn.utils.parameters_to_vector(local.parameters()))
    torch.testing.assert_close(simulation.run()["fedavg"].state.parameters, torch.stack(ends).mean(0))


@pytest.mark.parametrize("engine", ["stacked", "loop"])
def test_dropout_is_repeatable_and_leaves_the_caller_alone(engine):
    model = build(lambda: nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 3)))
    model.eval()
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    generator_state = torch.get_rng_state()
    twins = {"a": FedAvg(), "b": FedAvg()}
    first, second = (
        Simulation(model, federation((4,)), twins, SCHEDULE, engine=engine).run() for _ in range(2)
    )
    assert torch.equal(torch.get_rng_state(), generator_state)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert not model.training and all(parameter.grad is None for parameter in model.parameters())
    assert torch.equal(first["a"].state.parameters, first["b"].state.parameters)
    assert torch.equal(first["a"].state.parameters, second["a"].state.parameters)
    assert first["a"].state.buffers["1.running_mean"].abs().sum() > 0

    model[2].p = 0.0
    without = Simulation(model, federation((4,)), twins, SCHEDULE, engine=engine).run()
    assert not torch.allclose(first["a"].state.parameters, without["a"].state.parameters)


def test_frozen_parameters_stay_as_they_were():
    model = build(frozen)
    simulation = Simulation(model, federation((4,)), METHODS, SCHEDULE)
    simulation.run()
    assert torch.equal(simulation.model("fedeba")[0].weight, model[0].weight)


def test_token_inputs_keep_their_integer_type():
    tokens = torch.arange(40).reshape(20, 2) % 6
    rows = ClientRows(tokens, tokens[:, 0] // 2, torch.tensor([12, 8]))
    model = build(lambda: nn.Sequential(nn.Embedding(6, 4), nn.Flatten(), nn.Linear(8, 3)))
    arms = Simulation(model, Federation(rows, rows), {"fedeba": FedEBA()}, Schedule(rounds=8)).run()
    assert arms["fedeba"].result.pooled == 1


@pytest.mark.parametrize("name", ["mlp", "tied", "recurrent"])
def test_momentum_is_that_of_torchs_sgd(name):
    make, shape, _ = MODELS[name]
    model, rows = build(make), federation(shape).train.to(torch.device("cpu"), torch.float64)
    network = Network(model)
    batches = rows.draw_batches(torch.arange(2), 4, 5, torch.Generator().manual_seed(0))
    engine = stacked_engine(network, rows)
    trained = engine.train(network.initial.repeat(2), rows, batches, LocalRule(0.1, momentum=0.5))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    for batch in batches[:, 1]:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(rows.inputs[batch]), rows.targets[batch]).backward()
        optimizer.step()
    torch.testing.assert_close(trained.parameters[1], nn.utils.parameters_to_vector(model.parameters()))
