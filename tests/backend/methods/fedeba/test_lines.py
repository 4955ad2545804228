import dataclasses

import numpy as np
import torch

from backend.methods.fedeba import FedEBA
from backend.methods.fedeba.lines import temperature_sweep
from backend.training.federated import Schedule, Simulation, linear_federation, mlp
from backend.training.federated.data import ClientRows


def test_the_sweep_equals_the_simulator_on_whole_batches(monkeypatch):
    def every_row(rows, clients, steps, size, generator):
        return (rows.starts[clients, None] + torch.arange(size)).expand(steps, -1, -1)

    monkeypatch.setattr(ClientRows, "draw_batches", every_row)
    federation, _ = linear_federation(outliers=3)
    schedule = Schedule(rounds=10, local_steps=3, batch_size=100, final_rounds=2)
    method, temperatures = FedEBA(learning_rate=0.02, alignment=0.3), (0.2, 2.0, 50.0)
    model = mlp([1, 1], seed=0)
    torch.nn.utils.vector_to_parameters(torch.zeros(2), model.parameters())
    methods = {str(value): dataclasses.replace(method, temperature=value) for value in temperatures}
    arms = Simulation(model, federation, methods, schedule).run()
    for arm, scores in zip(
        arms.values(), temperature_sweep(federation, method, temperatures, schedule), strict=True
    ):
        np.testing.assert_allclose(scores.values, arm.result.values, rtol=1e-4)
