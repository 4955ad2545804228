"""The models that `livepaper train NAME` can make. Importing this module loads none of them."""

import inspect
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backend.errors import InputError

# Each is a generator (out, folder for checkpoints, steps or None, seed) that yields (fraction, message).
RECIPES = {
    "shapes": "backend.models.shapes.training:run",
    "mmd-reg": "backend.methods.mmd_reg.neural.training:run",
    "swansphere": "backend.methods.swansphere.training.recipe:run",
    "sateen": "backend.methods.sateen.training:run",
    "safespec": "backend.methods.safespec.training:run",
    "svgt-password": "backend.methods.svgt.recipe:password",
    "svgt-cats": "backend.methods.svgt.recipe:cats",
    "mipo": "backend.methods.mipo.recipe:run",
    "rspo": "backend.methods.rspo.recipe:run",
    "dualreform": "backend.methods.dualreform.recipe:run",
    "tracerouter-cats": "backend.methods.tracerouter.recipe:cats",
    "tracerouter-triangle": "backend.methods.tracerouter.recipe:triangle",
    "ncd": "backend.methods.ncd.recipe:run",
    "vla-fixbench": "backend.methods.vla_fixbench.recipe:run",
    "deaction": "backend.methods.deaction.recipe:run",
}
ADAPTER_RECIPES = ("mipo", "rspo", "dualreform", "ncd")  # their `out` is a folder
WEIGHT_FLAGS = {  # what takes `out`, if not --model
    "safespec": "--head",
    "svgt-password": "--weights",
    "svgt-cats": "--weights",
    "tracerouter-cats": "--weights",
    "tracerouter-triangle": "--weights",
    "vla-fixbench": "--weights",
    "deaction": "--weights",
}


def train(
    name: str, out: Path, folder: Path, steps: int | None, seed: int, **options: Any
) -> Iterator[tuple[float | None, str]]:
    """`options` are the recipe's further arguments, such as `data`. A message with no fraction is a note."""
    recipe = pkgutil.resolve_name(RECIPES[name])
    if unknown := sorted(options.keys() - inspect.signature(recipe).parameters.keys()):
        raise InputError(f"The {name} recipe makes its own data. Leave out --{unknown[0]}.")
    return recipe(out, folder, steps, seed, **options)
