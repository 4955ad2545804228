"""The small model, the schedule and the tuned learning rates that the comparisons use."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import torch
from torch import nn

from backend.methods.decfus.baselines import Averaging, CentralAveraging, Exchange, LocalOnly
from backend.methods.decfus.method import DecFus
from backend.methods.decfus.mixing import PeerMethod
from backend.training.federated import Federation, Schedule, mlp

Kind = Literal["iid", "non_iid", "table"]  # the first two are the digits

METHODS: dict[str, Callable[..., PeerMethod]] = {
    "decfus": DecFus,
    "averaging": Averaging,
    "weighted": partial(Averaging, by_size=True),
    "exchange": Exchange,
    "fedavg": CentralAveraging,
    "local": LocalOnly,
}
SCHEDULE = Schedule(rounds=200, local_steps=5, batch_size=16, final_rounds=3)
TABLE_RATE = 0.05  # for every method; not tuned
TUNED_FILE = Path(__file__).with_name("tuned.json")  # written by `tuning.py`


def tuned_rate(name: str, kind: Kind) -> float:
    return TABLE_RATE if kind == "table" else json.loads(TUNED_FILE.read_bytes())[kind][name]


def deep_model(federation: Federation, *, hidden: int = 48, depth: int = 4, seed: int = 0) -> nn.Module:
    """An MLP of `depth` hidden layers, so 2 (depth + 1) tensors to rank. It uses CUDA if it can.

    The hidden weights have He's variance, 2 / inputs: with torch's default, a deep MLP is slow to start.
    """
    outputs = 1 if federation.train.is_regression else len(federation.classes)
    model = mlp([federation.train.inputs.shape[1], *[hidden] * depth, outputs], seed=seed)
    with torch.no_grad():
        for weight in list(model.parameters())[:-2:2]:
            weight.mul_(math.sqrt(6))
    return model.to("cuda" if torch.cuda.is_available() else "cpu")
