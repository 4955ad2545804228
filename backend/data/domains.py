"""A labelled source and a target to adapt to."""

from dataclasses import dataclass

import numpy as np

UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class Domains:
    """Inputs are float32, of shape (rows, features). Labels are indices into `classes`."""

    source_inputs: np.ndarray
    source_labels: np.ndarray
    target_inputs: np.ndarray  # to adapt on
    scored_inputs: np.ndarray  # the target rows to predict: held-out ones, or `target_inputs` again
    scored_labels: np.ndarray  # `UNLABELLED` if unknown; len(classes) for any class that the source lacks
    classes: tuple[str, ...]
    notes: tuple[str, ...] = ()
    rows_read: int = 0  # from the user's two files
    source_pictures: np.ndarray | None = None  # (rows, height, width) from 0 to 1, if the rows are pictures
    scored_pictures: np.ndarray | None = None

    @property
    def training(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All that a method may see."""
        return self.source_inputs, self.source_labels, self.target_inputs


def standardised(values: np.ndarray) -> np.ndarray:
    """Columns with mean 0 and spread 1, then `shortened`."""
    spread = values.std(axis=0, dtype=float)
    return shortened((values - values.mean(axis=0, dtype=float)) / np.where(spread > 1e-12, spread, 1))


def shortened(values: np.ndarray) -> np.ndarray:
    """Keep a typical standardised row at most 8 long, so that one learning rate serves any width."""
    return (values * min(1, 8 / np.sqrt(values.shape[1]))).astype(np.float32)
