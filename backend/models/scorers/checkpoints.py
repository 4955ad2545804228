"""Find a scorer's files, read them without running code, and fit them to a network key for key."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from backend.errors import InputError
from backend.models import pretrained
from backend.models.hardware import best_device

Weights = dict[str, Tensor]
Network = TypeVar("Network", bound=nn.Module)


def find(source: str, names: Sequence[str]) -> Path:
    """The first of the files `names` that the folder or hub repository has. The cache is asked first."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    def fetch(source: str, trust_remote_code: bool, local_files_only: bool = False) -> Path | None:
        if Path(source).is_dir():
            return next((path for name in names if (path := Path(source, name)).is_file()), None)
        unreached = None
        for name in names:
            try:
                return Path(hf_hub_download(source, name, local_files_only=local_files_only))
            except RemoteEntryNotFoundError:
                continue
            except LocalEntryNotFoundError as error:
                unreached = error
        if unreached:
            raise unreached
        return None

    path = pretrained.load(SimpleNamespace(from_pretrained=fetch), source)
    if path is None:
        raise InputError(f"{source} has no {' or '.join(names)}. Give a folder or a hub name that has one.")
    return path


def read(path: Path) -> Weights:
    """The tensors of a safetensors file or a torch checkpoint."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        content = torch.load(path, map_location="cpu", weights_only=True)
        return {str(key): value.detach() for key, value in content.get("state_dict", content).items()}
    except Exception as error:  # the readers raise many kinds
        raise InputError(
            f"{path} cannot be read as weights: it is truncated, damaged, or holds more than tensors. "
            "Download it again."
        ) from error


def load_tokenizer(loader: Any, source: str, usual: str | None = None) -> Any:
    """The tokenizer saved in the folder `source`, or else the `usual` one. Without that, `source`'s own."""
    folder = Path(source).expanduser()
    saved = any((folder / name).is_file() for name in ("tokenizer.json", "vocab.json", "vocab.txt"))
    return pretrained.load(loader, source if saved or usual is None else usual)


def renamed(weights: Weights, rules: Mapping[str, str]) -> Weights:
    """Apply each regular expression in turn to every key."""

    def rename(key: str) -> str:
        for pattern, replacement in rules.items():
            key = re.sub(pattern, replacement, key)
        return key

    return {rename(key): value for key, value in weights.items()}


def depth(weights: Weights, prefix: str) -> int:
    """How many numbered layers follow `prefix`."""
    return len({key.removeprefix(prefix).split(".")[0] for key in weights if key.startswith(prefix)})


def fitted(build: Callable[[], Network], weights: Weights) -> Network:
    """The network with these weights, in float32 on the best device. A key on one side only is an error."""
    from transformers.initialization import no_init_weights

    with no_init_weights():
        network = build()
    # Old versions of transformers saved these constants.
    weights = {key: value for key, value in weights.items() if not key.endswith(".position_ids")}
    missing, unexpected = network.load_state_dict(weights, strict=False)
    if missing:
        raise KeyError(missing[0])
    if unexpected:
        raise ValueError(f"it has {unexpected[0]}, which the network does not use")
    return network.float().to(best_device()).eval().requires_grad_(False)


@contextmanager
def layout_errors(source: object, title: str) -> Iterator[None]:
    """Report weights of another architecture."""
    try:
        yield
    except (InputError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # a wrong size fails anywhere in a network's constructor
        cause = f"it lacks {error.args[0]}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(
            f"{source} does not hold {title} weights: {cause[:200].rstrip('.')}. Use the published files."
        ) from error
