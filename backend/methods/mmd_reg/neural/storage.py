"""The weight file, which holds the supervised, unsupervised and baseline networks."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from backend.errors import InputError
from backend.installation import PROGRAM, WEIGHTS
from backend.methods.mmd_reg.neural.network import Architecture, Form, Network
from backend.models.weight_files import checked_header, weight_errors, write_weights

FORMAT, VERSION = "livepaper-mmd-reg", 1
SHIPPED = WEIGHTS / "mmd-reg.safetensors"
_MOST_BLOCKS = 64
_REMEDY = f"Make one with: {PROGRAM} train mmd-reg"


def save(networks: Mapping[Form, Network], path: Path, training: Mapping[str, Any]) -> None:
    """Write matrices in half precision. Vectors and the input whitening stay in float32."""
    tensors = {
        f"{form}.{name}": value.to("cpu", torch.float16 if value.ndim > 1 and "." in name else torch.float32)
        for form, network in networks.items()
        for name, value in network.state_dict().items()
    }
    header = {
        "format": FORMAT,
        "version": VERSION,
        "networks": {form: asdict(network.architecture) for form, network in networks.items()},
        "training": training,
    }
    write_weights(path, {name: value.contiguous() for name, value in tensors.items()}, header)


def load_network(form: Form, path: Path | None = None) -> Network:
    """One network of a weight file, by default the shipped one. It is frozen, and shared between callers."""
    path = Path(path or SHIPPED)
    with weight_errors(path.name, _REMEDY):
        return _read(form, path, path.stat().st_mtime_ns)


@lru_cache(maxsize=6)
def _read(form: Form, path: Path, _modified: int) -> Network:
    with safe_open(path, "pt") as file:
        header = checked_header(file, path.name, FORMAT, VERSION, "Neural MMD-Reg weights", _REMEDY)
        if form not in header["networks"]:
            forms = ", ".join(header["networks"])
            raise InputError(f"{path.name} has no network called {form!r}. Choose one of: {forms}.")
        architecture = Architecture(**header["networks"][form])
        if (
            architecture.blocks > _MOST_BLOCKS
            or architecture.heads < 1
            or architecture.width % architecture.heads
        ):
            raise ValueError(f"it describes no usable network: {architecture}")
        with torch.device("meta"):  # the header alone allocates nothing
            network = Network(form, architecture)
        state = {name: file.get_tensor(f"{form}.{name}").float().clone() for name in network.state_dict()}
    if not all(value.isfinite().all() for value in state.values()):
        raise ValueError("it has NaN or infinite weights")
    network.load_state_dict(state, assign=True)
    return network.eval().requires_grad_(False)
