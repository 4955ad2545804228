"""The shipped digit classifiers, their weight file, and the fixed split of MNIST that they go with."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from safetensors import safe_open
from torch import nn

from backend.data.mnist import load_mnist
from backend.installation import WEIGHTS
from backend.models.weight_files import checked_header, weight_errors, write_weights

Norm = Literal["group", "batch"]
Part = Literal["train", "validation", "test"]
FORMAT, VERSION = "livepaper-sateen", 1
SHIPPED = WEIGHTS / "sateen.safetensors"
SIDE = 28
_PARTS = {"train": slice(0, 250), "validation": slice(250, 350), "test": slice(350, 500)}  # of each digit
_REMEDY = "Make one with: livepaper train sateen"


def digit_network(norm: Norm) -> nn.Sequential:
    """Three strided convolutions, 64 features and 10 logits, for (batch, 1, 28, 28) in [0, 1]."""
    layers: list[nn.Module] = []
    for inputs, outputs, kernel in ((1, 16, 5), (16, 32, 3), (32, 48, 3)):
        layers += [
            nn.Conv2d(inputs, outputs, kernel, stride=2, padding=kernel // 2, bias=False),
            nn.GroupNorm(outputs // 4, outputs) if norm == "group" else nn.BatchNorm2d(outputs),
            nn.ReLU(),
        ]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(48 * 4 * 4, 64), nn.ReLU(), nn.Linear(64, 10))


def digits(part: Part) -> tuple[np.ndarray, np.ndarray]:
    """uint8 pictures (n, 28, 28, 1) and labels (n,). The parts have 2,500, 1,000 and 1,500."""
    images, labels = load_mnist()
    rows = (
        np.random.default_rng(0).permuted(np.arange(5000).reshape(10, 500), axis=1)[:, _PARTS[part]].ravel()
    )
    return images[rows, :, :, None], labels[rows]


def save(networks: Mapping[Norm, nn.Module], path: Path, training: Mapping[str, Any]) -> None:
    tensors = {
        f"{norm}.{name}": (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for norm, network in networks.items()
        for name, value in network.state_dict().items()
    }
    write_weights(path, tensors, {"format": FORMAT, "version": VERSION, "training": training})


def load_network(norm: Norm = "group", path: Path = SHIPPED) -> nn.Module:
    """One of a weight file's two networks. It is frozen, and shared between callers."""
    with weight_errors(path.name, _REMEDY):
        return _read(norm, path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read(norm: Norm, path: Path, _modified: int) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        network = digit_network(norm)
    with safe_open(path, "pt") as file:
        checked_header(file, path.name, FORMAT, VERSION, "digit classifiers for SaTeen", _REMEDY)
        network.load_state_dict({name: file.get_tensor(f"{norm}.{name}") for name in network.state_dict()})
    return network.eval().requires_grad_(False)
