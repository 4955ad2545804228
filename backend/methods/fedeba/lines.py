"""FedEBA+ on straight lines, for many temperatures at once and fast enough to follow a slider.

A squared error depends on a client's rows only through their second moments. So this is `FedEBA.step`,
with its default options, when every batch is the client's whole data.
"""

from collections.abc import Sequence

import numpy as np
import torch

from backend.methods.fedeba.method import FedEBA
from backend.training.federated import Federation, Schedule, Scores
from backend.training.federated.data import ClientRows


def temperature_sweep(
    federation: Federation, method: FedEBA, temperatures: Sequence[float], schedule: Schedule
) -> list[Scores]:
    """The test errors after training from the line y = 0, for each temperature in place of the method's.

    With v = (a, b, −1) and M_i the mean of zzᵀ over client i's rows z = (x, 1, y):
    F_i = vᵀ M_i v, and ∇F_i is the first two entries of 2 M_i v.
    """
    train, test = _moments(federation.train), _moments(federation.test)
    prior, tau = federation.train.sizes.numpy(), np.array(temperatures)[:, None]
    slopes = 2 * train * [[1], [1], [0]]

    def gradients(lines: np.ndarray) -> np.ndarray:
        return (slopes @ lines[..., None])[..., 0]

    def mixed(lines: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Σ_i p_i(F(lines)) vectors_i: (temperatures, clients, 3) → (temperatures, 1, 3)."""
        losses = _losses(train, lines)
        weights = prior * np.exp((losses - losses.max(axis=1, keepdims=True)) / tau)
        return (weights / weights.sum(axis=1, keepdims=True))[:, None] @ vectors

    shared, errors = np.tile([0.0, 0.0, -1.0], (len(tau), 1, 1)), []
    for _ in range(schedule.rounds):
        fair, local = mixed(shared, gradients(shared)), shared
        for _ in range(schedule.local_steps):
            step = (1 - method.alignment) * gradients(local) + method.alignment * fair
            local = local - method.learning_rate * step
        shared = shared + method.server_rate * mixed(local, local - shared)
        errors.append(_losses(test, shared))
    last = np.stack(errors[-schedule.final_rounds :], axis=1)
    return [Scores(values, federation.test.sizes.numpy(), is_regression=True) for values in last]


def _moments(rows: ClientRows) -> np.ndarray:
    """M, shape (clients, 3, 3)."""
    z = torch.column_stack([rows.inputs, torch.ones_like(rows.targets), rows.targets]).double()
    return np.stack([(part.T @ part / len(part)).numpy() for part in z.split(rows.sizes.tolist())])


def _losses(moments: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """F, shape (temperatures, clients), of one line for all clients or one for each."""
    return (lines[..., None, :] @ moments @ lines[..., None])[..., 0, 0]
