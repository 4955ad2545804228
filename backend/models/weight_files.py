"""Our own weight files: safetensors, with a JSON header under the metadata key "livepaper"."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from backend.errors import InputError


def write_weights(path: Path, tensors: dict[str, Tensor], header: Mapping[str, Any]) -> None:
    """The file appears whole or not at all, and anyone may read it."""
    partial = path.with_name(path.name + ".partial")
    save_file(tensors, partial, {"livepaper": json.dumps(header)})
    partial.chmod(0o644)
    partial.replace(path)


def checked_header(file: Any, name: str, format: str, version: int, holds: str, remedy: str) -> Any:
    """The header of a `safe_open` file, which must have this `format`, in `version` or an earlier one."""
    header = json.loads((file.metadata() or {}).get("livepaper", "{}"))
    if header.get("format") != format:
        raise InputError(f"{name} holds no {holds}. {remedy}")
    if header["version"] > version:
        raise InputError(f"{name} has format version {header['version']}. Update Livepaper.")
    return header


def header_in(data: bytes) -> Any:
    """The unchecked header of a file in memory. safetensors reads metadata from disk only."""
    size = int.from_bytes(data[:8], "little")
    return json.loads(json.loads(data[8 : 8 + size])["__metadata__"]["livepaper"])


@contextmanager
def weight_errors(name: str, remedy: str) -> Iterator[None]:
    """Turn what a missing, damaged or ill-fitting file raises into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (OSError, SafetensorError, ValueError, TypeError, KeyError, AttributeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The weight file {name} cannot be read ({cause}). {remedy}") from None
