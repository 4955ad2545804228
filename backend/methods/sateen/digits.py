"""The shipped digit classifiers, their weight file, and the fixed split of MNIST that they go with."""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from backend.data.mnist import load_mnist
from backend.errors import InputError
from backend.installation import WEIGHTS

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
    header = json.dumps({"format": FORMAT, "version": VERSION, "training": training})
    save_file(tensors, partial := path.with_name(path.name + ".partial"), {"livepaper": header})
    partial.chmod(0o644)
    partial.replace(path)


def load_network(norm: Norm = "group", path: Path = SHIPPED) -> nn.Module:
    """One of a weight file's two networks. It is frozen, and shared between callers."""
    try:
        return _read(norm, path, path.stat().st_mtime_ns)
    except InputError:
        raise
    except (OSError, SafetensorError, ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The weight file {path.name} cannot be read ({cause}). {_REMEDY}") from None


@lru_cache(maxsize=4)
def _read(norm: Norm, path: Path, _modified: int) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        network = digit_network(norm)
    with safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {}).get("livepaper", "{}"))
        if header.get("format") != FORMAT:
            raise InputError(f"{path.name} holds no digit classifiers for SaTeen. {_REMEDY}")
        if header["version"] > VERSION:
            raise InputError(f"{path.name} has format version {header['version']}. Update Livepaper.")
        network.load_state_dict({name: file.get_tensor(f"{norm}.{name}") for name in network.state_dict()})
    return network.eval().requires_grad_(False)
