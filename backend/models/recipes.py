"""The models that `livepaper train NAME` can make. Importing this module loads none of them."""

import pkgutil
from collections.abc import Iterator
from pathlib import Path

# Each is a generator (out, folder for checkpoints, steps or None, seed) that yields (fraction, message).
RECIPES = {
    "shapes": "backend.models.shapes.training:run",
    "mmd-reg": "backend.methods.mmd_reg.neural.training:run",
}


def train(name: str, out: Path, folder: Path, steps: int | None, seed: int) -> Iterator[tuple[float, str]]:
    return pkgutil.resolve_name(RECIPES[name])(out, folder, steps, seed)
