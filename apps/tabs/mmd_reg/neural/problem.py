"""Where the neural experiments' pairs come from: a generated family, or the visitor's cloud."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from apps.tabs.mmd_reg.problem import read_upload
from backend.methods.mmd_reg.neural.families import sample_family
from backend.methods.mmd_reg.neural.inference import POINTS
from backend.methods.mmd_reg.pairs import Pair, cut_pair


@dataclass(frozen=True)
class Cutter:
    """Cuts pairs with known poses from `cloud`, or without one from new members of `families` in turn."""

    families: tuple[str, ...]
    cloud: np.ndarray | None = None
    name: str = "The shape"
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, families: tuple[str, ...], upload: Path | None) -> "Cutter":
        if upload is None:
            return cls(families)
        cloud, notes = read_upload(upload)
        dealt = f"The points of {upload.name} were dealt into two halves, then cut and moved by a known pose."
        return cls(families, cloud, upload.name, (*notes, dealt))

    @property
    def rows(self) -> dict[str, int]:
        """The metric `rows`, if there is a file."""
        return {} if self.cloud is None else {"rows": len(self.cloud)}

    def cut(self, index: int, rng: np.random.Generator, count: int = POINTS, **spoiling: Any) -> Pair:
        # Cropping keeps more than half, so twice the two clouds' points is always enough.
        if self.cloud is None:
            points = sample_family(self.families[index % len(self.families)], 4 * count, rng)
        else:
            points = rng.choice(self.cloud, min(4 * count, len(self.cloud)), replace=False)
        return cut_pair(points, rng, count=count, name=self.name, **spoiling)
