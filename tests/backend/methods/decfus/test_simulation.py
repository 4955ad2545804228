import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from backend.errors import InputError
from backend.methods.decfus import (
    Averaging,
    CentralAveraging,
    DecFus,
    Exchange,
    Graph,
    LocalOnly,
    PeerSimulation,
)
from backend.methods.decfus.tuning import validation_accuracies
from backend.training.federated import ClientRows, FedAvg, Federation, Schedule, Simulation, mlp
from backend.training.federated.network import seeded

SCHEDULE = Schedule(rounds=4, local_steps=2, batch_size=6)


def federation(shape=(4,)):
    generator = torch.Generator().manual_seed(0)

    def client(size):
        inputs = torch.randn(size, *shape, generator=generator)
        return inputs, inputs.flatten(1)[:, :3].argmax(1)

    train, test = (ClientRows.from_clients([client(size) for size in (9, 60, 12, 19)]) for _ in range(2))
    return Federation(train, test, classes=tuple("abc"))


def simulate(methods, graph=None, model=None, data=None, schedule=SCHEDULE, **options):
    model = model or mlp([4, 6, 6, 3], seed=0).double()
    simulation = PeerSimulation(
        model, data or federation(), graph or Graph.ring(4), methods, schedule, **options
    )
    simulation.run()
    return simulation


def weights(simulation, name):
    return simulation.arms[name].models.parameters


def test_without_exchange_decfus_is_averaging_by_size():
    done = simulate({"off": DecFus(exchange=False), "size": Averaging(by_size=True), "equal": Averaging()})
    assert torch.equal(weights(done, "off"), weights(done, "size"))
    assert not torch.allclose(weights(done, "off"), weights(done, "equal"))


def test_and_on_a_complete_graph_it_is_the_servers_fedavg():
    served = Simulation(mlp([4, 6, 6, 3], seed=0).double(), federation(), {"it": FedAvg()}, SCHEDULE).run()[
        "it"
    ]
    for method, graph in (
        (DecFus(exchange=False, momentum=0), Graph.complete(4)),
        (CentralAveraging(momentum=0), None),
    ):
        done = simulate({"it": method}, graph)
        torch.testing.assert_close(weights(done, "it"), served.state.parameters.expand(4, -1))
        assert done.arms["it"].result.fused == pytest.approx(served.result.pooled)


def test_a_method_runs_the_same_alone_as_in_company():
    alone, joined = simulate({"it": DecFus()}), simulate({"other": Exchange(), "it": DecFus()})
    assert torch.equal(weights(alone, "it"), weights(joined, "it"))


def test_the_scores_and_the_watched_losses_are_those_of_the_fused_models():
    done, data = simulate({"it": DecFus(learning_rate=0.3), "local": LocalOnly()}), federation()
    models = [done.model("it", client) for client in range(4)]
    scores = [
        (m(data.test.inputs.double()).argmax(1) == data.test.targets).double().mean().item()
        for m in (*models, done.model("it"))
    ]
    result = done.arms["it"].result
    assert [result.fused, result.mean_model] == pytest.approx([np.mean(scores[:4]), scores[4]])
    own = [data.train.owners == client for client in range(3)]
    losses = [
        nn.functional.cross_entropy(model(data.train.inputs[rows].double()), data.train.targets[rows]).item()
        for model, rows in zip(models, own, strict=False)
    ]
    assert done.arms["it"].memory.variances[-1, 1] == pytest.approx(np.var(losses))
    assert done.arms["local"].result.trained == done.arms["local"].result.fused


def test_shared_out_test_rows_are_each_used_once():
    full, shared = (
        simulate({"it": CentralAveraging()}, test_rows=rows).arms["it"].result for rows in (None, 25)
    )
    assert shared.fused == pytest.approx(full.fused)


def test_decfus_sends_whole_models_to_every_neighbour():
    done = simulate({"decfus": DecFus(), "exchange": Exchange(), "local": LocalOnly()})
    sent = {
        name: arm.history[-1].bytes_sent / weights(done, name)[0].nbytes / 4
        for name, arm in done.arms.items()
    }
    assert sent["decfus"] == 8 and 0 < sent["exchange"] <= 4 and sent["local"] == 0


def test_any_module_works_and_its_running_statistics_are_layers_too():
    with seeded(0, torch.device("cpu")):
        model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 3)).double()
    model.register_buffer("mask", torch.tensor([0, -torch.inf]))
    before, state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    methods = {"decfus": DecFus(), "fedavg": CentralAveraging()}
    stacked, looped = (
        simulate(methods, None, model, federation((1, 4, 4)), engine=e) for e in ("stacked", "loop")
    )
    assert stacked.layer_names[6:] == ("1.running_mean", "1.running_var")
    torch.testing.assert_close(
        stacked.model("decfus", 2).state_dict(), looped.model("decfus", 2).state_dict()
    )
    torch.testing.assert_close(
        stacked.model("fedavg", 0).state_dict(), stacked.model("fedavg", 3).state_dict()
    )
    torch.testing.assert_close(model.state_dict(), before)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_diverging_method_stops_and_the_others_go_on():
    arms = simulate({"wild": DecFus(learning_rate=1e9), "calm": DecFus()}).arms
    assert len(arms["calm"].history) == 4
    with pytest.raises(InputError, match="Lower its learning_rate"):
        _ = arms["wild"].result


def test_a_graph_or_schedule_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="graph has 10 clients, and the data has 4"):
        simulate({}, Graph.paper())
    with pytest.raises(InputError, match="clients_per_round"):
        simulate({}, schedule=Schedule(clients_per_round=2))


def test_tuning_reads_no_test_row_and_rules_out_a_diverging_rate():
    data = federation()
    train = ClientRows(data.train.inputs, data.train.targets, torch.full((10,), 10))
    task = Federation(train, replace(train, inputs=train.inputs * torch.nan), classes=data.classes)
    calm, wild = validation_accuracies("decfus", [task], (0.05, 1e9), SCHEDULE)
    assert calm > 0.4 and wild == 0
