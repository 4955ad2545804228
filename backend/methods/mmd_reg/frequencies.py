"""The random frequencies of the Fourier features."""

from typing import Literal

import numpy as np

from backend.errors import InputError

Law = Literal["gaussian", "laplace"]


def draw_frequencies(count: int, law: Law, rng: np.random.Generator) -> np.ndarray:
    """Frequencies for length scale 1, shape (count, 3). Divide them by ℓ for any other scale."""
    if count < 3:
        raise InputError(f"{count} frequencies cannot fix the six numbers of a pose. Use 3 or more; try 256.")
    check_law(law)
    return rng.standard_normal((count, 3)) if law == "gaussian" else rng.laplace(size=(count, 3))


def check_law(law: str) -> None:
    if law not in ("gaussian", "laplace"):
        raise InputError(f"There is no frequency law called {law!r}. Choose 'gaussian' or 'laplace'.")
