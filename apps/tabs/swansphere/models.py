"""The worker's loaded generators."""

import os
from functools import lru_cache
from pathlib import Path

from backend.errors import InputError
from backend.installation import PROGRAM
from backend.methods.swansphere import SwanSphere, weights


def load(model: str) -> dict[str, SwanSphere]:
    """The model under "swansphere", and its baselines if their file lies beside it."""
    return _loaded(*stamp(model))


def stamp(model: str) -> tuple[Path, tuple[int, ...]]:
    """The model's file, and when it and its baselines were last written."""
    path = Path(os.path.expanduser(model.strip()) or weights.SHIPPED)  # noqa: PTH111  (Path's own can raise)
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(
            f"Model (model) is {model[:200]}, which is no file. Give one from: {PROGRAM} train swansphere"
        )
    files = [path, weights.baselines_of(path)]
    return path, tuple(file.stat().st_mtime_ns for file in files if file.is_file())


def require(models: dict[str, SwanSphere], arm: str) -> SwanSphere:
    if arm not in models:
        raise InputError(
            f"This model has no baselines. Let {PROGRAM} train swansphere finish, and keep the file "
            "NAME-baselines.safetensors beside NAME.safetensors."
        )
    return models[arm]


def preload() -> None:
    """Load the shipped weights and the text encoder, and run them once."""
    load("")["swansphere"].generate("a bell", seconds=0.25)


@lru_cache(maxsize=2)
def _loaded(path: Path, modified: tuple[int, ...]) -> dict[str, SwanSphere]:
    model = SwanSphere.load(path)
    return {"swansphere": model} | (model.baselines(path) if len(modified) > 1 else {})
