"""Loads pretrained models by name or folder: safetensors only, no remote code, and the cache first."""

import re
from pathlib import Path
from typing import Any

from backend.errors import InputError, MissingDependencyError

_HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*/[\w.-]+")


def load_weights(loader: Any, name: str, **options: Any) -> Any:
    """`loader.from_pretrained(name)` for a transformers model or a diffusers pipeline."""
    return load(loader, name, use_safetensors=True, **options)


def load(loader: Any, name: str, **options: Any) -> Any:
    """`loader.from_pretrained(name)`. The hub is asked only for what is not on this machine."""
    is_folder = Path(name).expanduser().is_dir()
    if not is_folder and not _HUB_NAME.fullmatch(name):
        raise InputError(f"{name} is neither a folder nor a model's name. Give a folder, or OWNER/MODEL.")
    source = str(Path(name).expanduser()) if is_folder else name
    options["trust_remote_code"] = False
    _quiet_reports()
    try:
        return _whole(loader.from_pretrained(source, local_files_only=True, **options))
    except Exception as error:  # the libraries raise many kinds for a missing or damaged file
        if is_folder:
            raise InputError(
                f"The folder {name} holds no model that loads: {first_line(error)} "
                "Give a folder written by save_pretrained, with safetensors weights."
            ) from error
    try:
        return _whole(loader.from_pretrained(source, **options))
    except Exception as error:
        raise MissingDependencyError(
            f"The model {name} is not on this machine and cannot be fetched: {first_line(error)} "
            "Check its name and the network. For a gated model, accept its terms and set HF_TOKEN."
        ) from error


def _whole(loaded: Any) -> Any:
    """Given a model's config and no vocabulary, transformers makes a tokenizer that knows no word."""
    tokenizer = getattr(loaded, "tokenizer", loaded)  # a processor holds one
    if hasattr(tokenizer, "get_vocab"):
        special = {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab(), "▁"}
        if not tokenizer.get_vocab().keys() - special:
            raise OSError("Its tokenizer's files are missing")
    return loaded


def first_line(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0][:200].rstrip(".") + "."


def _quiet_reports() -> None:
    """Loading half of a model, such as an encoder, lists every unused weight. Downloads keep their bars."""
    from huggingface_hub.utils import are_progress_bars_disabled, enable_progress_bars
    from transformers.utils import logging

    logging.set_verbosity_error()
    shows_downloads = not are_progress_bars_disabled()
    logging.disable_progress_bar()
    if shows_downloads:
        enable_progress_bars()
