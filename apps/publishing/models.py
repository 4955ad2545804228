"""The pretrained models that tabs download, and the few files of each that loading needs."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from huggingface_hub import HfApi, snapshot_download, try_to_load_from_cache

from apps.publishing import cards
from apps.publishing.contents import root_file
from apps.workbench.tab import Tab
from backend.errors import MissingDependencyError
from backend.models.pretrained import first_line

# What transformers reads. A repository often holds the same weights in several other formats too.
_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
_NEEDED = (
    *_WEIGHTS, "model.safetensors.index.json", "config.json", "generation_config.json",
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "vocab.json", "vocab.txt", "merges.txt", "*.model", "chat_template.*", "*processor_config.json",
)  # fmt: skip


def of(tabs: Iterable[Tab]) -> list[str]:
    return sorted({model for tab in tabs for model in tab.models})


def needed(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if "/" not in name and _matches(name, _NEEDED))


def files_on_hub(model: str) -> list[str]:
    try:
        files = needed(HfApi().list_repo_files(model))
    except Exception as error:  # the hub and its HTTP library raise many kinds
        raise _unreachable(model, error) from error
    if not any(_matches(name, _WEIGHTS) for name in files):
        raise MissingDependencyError(f"{model} has no model.safetensors. Name a transformers model that has.")
    return files


def files_of(model: str) -> list[str]:
    """As the README's card lists them, which needs no network. The hub is asked about any other model."""
    for line in cards.read(root_file("README.md")).get("preload_from_hub", []):
        name, files = line.split()[:2]
        if name == model:
            return files.split(",")
    return files_on_hub(model)


def fetch(model: str) -> int:
    """Download the model unless all of it is here. Returns its size in bytes."""
    files = files_of(model)
    if _cached_size(model, files) is None:
        try:
            snapshot_download(model, allow_patterns=files)
        except Exception as error:
            raise _unreachable(model, error) from error
    if (size := _cached_size(model, files)) is None:
        raise _unreachable(model, OSError("Some of its files did not arrive"))
    return size


def _cached_size(model: str, files: list[str]) -> int | None:
    paths = [path for name in files if isinstance(path := try_to_load_from_cache(model, name), str)]
    return sum(Path(path).stat().st_size for path in paths) if len(paths) == len(files) else None


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _unreachable(model: str, error: Exception) -> MissingDependencyError:
    return MissingDependencyError(
        f"The model {model} cannot be fetched: {first_line(error)} "
        "Check the network and the free space in HF_HOME, then try again. What has arrived is kept."
    )
