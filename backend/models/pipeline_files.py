"""Finds, checks and loads the files of a diffusers pipeline. No code in them is run."""

import json
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from backend.errors import InputError, MissingDependencyError
from backend.models.pretrained import load, load_weights

SD3, _SDXL = "StableDiffusion3Pipeline", "StableDiffusionXLPipeline"
_MODELS = {
    SD3: ("transformer", "vae", "text_encoder", "text_encoder_2", "text_encoder_3"),
    _SDXL: ("unet", "vae", "text_encoder", "text_encoder_2"),
}
_REMEDY = "Give an SD3, SD3.5 or SDXL text-to-image pipeline in diffusers' layout."


def read_index(name: str) -> dict[str, Any]:
    """model_index.json, checked before any weights are fetched."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def fetch(source: str, trust_remote_code: bool, local_files_only: bool = False) -> Path | None:
        if Path(source).is_dir():
            return Path(source, "model_index.json")
        try:
            return Path(hf_hub_download(source, "model_index.json", local_files_only=local_files_only))
        except RemoteEntryNotFoundError:
            return None

    folder = Path(name).expanduser()
    if folder.is_file():
        raise InputError(f"{name} is a single file. {_REMEDY} That is a folder with a model_index.json.")
    path = load(SimpleNamespace(from_pretrained=fetch), name)
    if path is None or not path.is_file():
        found = "holds a single model, not a pipeline: it " if (folder / "config.json").is_file() else ""
        raise InputError(f"{name} {found}has no model_index.json. {_REMEDY}")
    try:
        index = json.loads(path.read_bytes())
        kind = index["_class_name"]
        listed = {key: part for key, part in index.items() if isinstance(part, list) and key[0] != "_"}
        parts = {key: (library, title) for key, (library, title) in listed.items() if library}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"The model_index.json of {name} is damaged. Download or save it again.") from error
    check_kind(str(kind), name)
    for key, (library, _) in parts.items():
        if library not in ("diffusers", "transformers"):
            raise InputError(f"The {key} of {name} needs code of its own, which is never run. {_REMEDY}")
    return {**parts, "_class_name": kind}


def check_kind(kind: str, name: str) -> None:
    if kind not in _MODELS:
        known = " (Stable Diffusion 1 or 2)" if kind == "StableDiffusionPipeline" else ""
        raise InputError(f"{name} is a {kind}{known}, which is not supported. {_REMEDY}")


def download(pipeline_class: Any, name: str, variants: Sequence[str | None]) -> Path:
    loader = SimpleNamespace(from_pretrained=pipeline_class.download)
    try:
        return Path(load_weights(loader, name, variant=variants[0]))
    except MissingDependencyError as error:
        try:
            return Path(load_weights(loader, name, variant=variants[1]))
        except MissingDependencyError:
            raise error from None


def load_models(
    folder: Path, index: dict[str, Any], variants: Sequence[str | None], dtype: torch.dtype
) -> dict[str, Any]:
    """Each network by itself, since a pipeline would fill missing weights and vocabularies silently."""
    import diffusers
    import transformers

    keys = list(_MODELS[index["_class_name"]])
    parts: dict[str, Any] = {}
    if keys[-1] == "text_encoder_3" and not (keys[-1] in index and (folder / keys[-1]).is_dir()):
        parts = {keys.pop(): None, "tokenizer_3": None}
    for tokenizer in (key.replace("text_encoder", "tokenizer") for key in keys[2:]):
        if not any((folder / tokenizer / file).is_file() for file in ("tokenizer.json", "vocab.json")):
            raise InputError(f"{folder} has no vocabulary in {tokenizer}/. Download or save it again.")
    chosen = {key: _variant(folder / key, variants) for key in keys}
    for key, variant in chosen.items():
        library, title = index.get(key, ("", ""))
        model_class = getattr(diffusers if library == "diffusers" else transformers, str(title), None)
        if model_class is None:
            raise InputError(f"The model_index.json of {folder} names no known class for {key}. {_REMEDY}")
        parts[key], report = load_weights(
            model_class, str(folder / key), variant=variant, dtype=dtype, output_loading_info=True
        )
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{folder / key} lacks weights, such as {missing[0]}. Download or save it again."
            )
        if library == "diffusers":  # without accelerate, SD3's transformer may keep its file's precision
            parts[key].to(dtype)
    return parts


def _variant(folder: Path, preferred: Sequence[str | None]) -> str | None:
    found = {"fp16" if ".fp16" in file.name else None for file in folder.glob("*.safetensors")}
    if found:
        return next(variant for variant in preferred if variant in found)
    if any(folder.glob("*.bin")):
        raise InputError(
            f"{folder} holds only pickled weights, which can run code and are not loaded. "
            "Download the safetensors files, or save the pipeline with safe_serialization=True."
        )
    raise InputError(f"{folder} holds no safetensors weights. Download or save the pipeline again.")
