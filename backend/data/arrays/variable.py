"""One named array of a file, described before any of it is loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

Content = Literal["numbers", "text", "pickle", "other"]


@dataclass(frozen=True)
class Variable:
    name: str
    shape: tuple[int, ...]
    content: Content
    load: Callable[[], np.ndarray]

    @property
    def long_axes(self) -> int:
        """1 for a vector, be it a row or a column, and 2 or more for a matrix."""
        return sum(size > 1 for size in self.shape)
