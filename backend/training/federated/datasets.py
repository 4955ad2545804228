"""Ready-made federations: MNIST digits, and generated linear regression."""

from typing import Literal

import numpy as np
import torch

from backend.data.clients import dirichlet_split, hold_out, iid_split, shard_split, uneven_split
from backend.data.mnist import load_mnist
from backend.errors import InputError
from backend.training.federated.data import ClientRows, Federation

MNIST_TEST_SHARE = 0.4  # Large, because small test sets show variance that is only noise.
MOST_MNIST_CLIENTS = 100
Split = Literal["shards", "dirichlet", "uneven", "iid"]  # see `backend.data.clients`


def mnist_federation(
    *,
    clients: int = 20,
    split: Split = "shards",
    concentration: float = 0.3,
    seed: int = 0,
) -> Federation:
    """Deal 5,000 digits, at 14 × 14 pixels, to clients.

    The seed decides who gets which image. The 2,000 test images are the same for every seed, so no
    seed used for tuning ever trains or validates on one.
    """
    if not 2 <= clients <= MOST_MNIST_CLIENTS:
        raise InputError(f"clients is {clients}. The 5,000 digits can serve 2 to {MOST_MNIST_CLIENTS}.")
    images, labels = load_mnist()
    pixels = images.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4), dtype=np.float32).reshape(-1, 196) / 255
    is_test = hold_out(labels, MNIST_TEST_SHARE, np.random.default_rng(0))
    rng = np.random.default_rng(seed)
    # Sorting test images evenly among each digit's gives every client the same share of them.
    if split == "shards":
        owners = shard_split(labels, clients, rng, balance=is_test)
    elif split == "iid":
        owners = iid_split(labels, clients, rng, balance=is_test)
    else:
        deal = uneven_split if split == "uneven" else dirichlet_split
        owners = deal(labels, clients, concentration, rng, balance=is_test)
    pixels -= pixels[~is_test].mean(axis=0)
    pixels /= 2 * pixels[~is_test].std()
    train, test = (_group(pixels[rows], labels[rows], owners[rows], clients) for rows in (~is_test, is_test))
    names = tuple(_digit_name(client, labels[owners == client]) for client in range(clients))
    return Federation(train, test, names, classes=tuple("0123456789"))


def linear_federation(
    *, clients: int = 12, outliers: int = 2, distance: float = 2.0, noise: float = 0.3, seed: int = 0
) -> tuple[Federation, np.ndarray]:
    """Generated clients, each with its own line:  y = a_i x + b_i + noise · ε,  with x and ε standard normal.

    Most lines are alike. The last `outliers` lie `distance` away from them in the (a, b) plane.

    Returns:
        The federation, and the true (a_i, b_i), shape (clients, 2).
    """
    if not 0 <= outliers < clients:
        raise InputError(f"outliers is {outliers}, but there are {clients} clients. Use 0 to {clients - 1}.")
    rng = np.random.default_rng(seed)
    lines = np.array([1.0, 0.5]) + 0.2 * rng.normal(size=(clients, 2))
    lines[clients - outliers :] += distance * np.array([-0.8, 0.6])

    def draw(rows_per_client: int) -> ClientRows:
        owners = np.arange(clients).repeat(rows_per_client)
        x = rng.normal(size=len(owners))
        y = lines[owners, 0] * x + lines[owners, 1] + noise * rng.normal(size=len(owners))
        return _group(x[:, None].astype(np.float32), y.astype(np.float32), owners, clients)

    return Federation(draw(100), draw(200)), lines


def _group(inputs: np.ndarray, targets: np.ndarray, owners: np.ndarray, clients: int) -> ClientRows:
    order, sizes = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=clients)
    return ClientRows(*(torch.from_numpy(array) for array in (inputs[order], targets[order], sizes)))


def _digit_name(client: int, labels: np.ndarray) -> str:
    """Such as "#3: 4, 9": the client's number and the digits that make up a fifth or more of its rows."""
    shares = np.bincount(labels) / len(labels)
    return f"#{client + 1}: " + (", ".join(map(str, np.flatnonzero(shares >= 0.2))) or "mixed")
