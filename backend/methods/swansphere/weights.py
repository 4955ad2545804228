"""The weight file: named networks in one safetensors file, with a format version."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from backend.errors import InputError
from backend.installation import PROGRAM, WEIGHTS
from backend.models.weight_files import write_weights

FORMAT, VERSION = "livepaper-swansphere", 1
SHIPPED = WEIGHTS / "swansphere.safetensors"
State = dict[str, Tensor]
_REMEDY = f"Give a file made by: {PROGRAM} train swansphere"


def baselines_of(path: Path) -> Path:
    """The file that training writes beside `path`, with the networks that `check` compares."""
    return path.with_name(f"{path.stem}-baselines.safetensors")


def rounded(value: Tensor) -> Tensor:
    return value.half() if value.ndim > 1 else value


def save(parts: Mapping[str, Mapping[str, Tensor]], path: Path, header: Mapping[str, Any]) -> None:
    """Matrices are float16. In a part named "... change", they take 8 bits and a scale per row."""
    tensors = {}
    for part, state in parts.items():
        for name, value in state.items():
            key, value = f"{part}/{name}", value.cpu()
            if part.endswith(" change") and value.ndim == 2:
                scale = tensors[f"{key}:scale"] = value.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
                tensors[key] = (value / scale).round().to(torch.int8)
            else:
                tensors[key] = rounded(value).contiguous().clone()
    write_weights(path, tensors, {"format": FORMAT, "version": VERSION, **header})


@contextmanager
def opened(path: Path) -> Iterator[tuple[dict[str, State], dict[str, Any]]]:
    """Each part's state, and the header. A file that does not fit the networks raises `InputError`."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("livepaper", "{}"))
            if not isinstance(header, dict) or header.get("format") != FORMAT:
                raise InputError(f"{path.name} holds no SwanSphere model. {_REMEDY}")
            if header["version"] > VERSION:
                raise InputError(f"{path.name} has format version {header['version']}. Update Livepaper.")
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        parts: dict[str, State] = {}
        for key, value in tensors.items():
            if not key.endswith(":scale"):
                part, name = key.split("/")
                parts.setdefault(part, {})[name] = value.float() * tensors.get(f"{key}:scale", 1)
        with torch.random.fork_rng(devices=[]):
            yield parts, header
    except InputError:
        raise
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = str(error).splitlines()[0][:120]
        raise InputError(f"{path.name} cannot be read as a SwanSphere model ({cause}). {_REMEDY}") from None
