"""Streams of corrupted pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from backend.errors import InputError
from backend.methods.sateen.corruptions import corrupt

UNLABELLED = -1


def as_floats(pictures: np.ndarray) -> Tensor:
    """uint8 (batch, height, width, channels) as float32 (batch, channels, height, width) in [0, 1]."""
    return torch.from_numpy(np.array(pictures.transpose(0, 3, 1, 2), np.float32, order="C")) / 255


@dataclass(frozen=True)
class Batch:
    images: Tensor  # (batch, channels, height, width) in [0, 1]
    rows: np.ndarray  # (batch,) which pictures these are
    kinds: np.ndarray  # (batch,) each one's index in the stream's corruptions
    segment: int
    restarts: bool  # the methods return to the source model before it


@dataclass(frozen=True, eq=False)
class Stream:
    """One segment of `length` pictures for each corruption. Every pass over it gives the same batches.

    "continual" never resets the methods, and "single" resets them at each segment. "mixed" draws each
    picture's corruption at random. The labels are read only to sort a stream by class.
    """

    pictures: np.ndarray  # uint8 (n, height, width, channels)
    labels: np.ndarray  # (n,)
    corruptions: Sequence[str]
    length: int
    severity: int = 4
    batch_size: int = 32
    scenario: Literal["continual", "single", "mixed"] = "continual"
    by_class: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if min(len(self.pictures), len(self.corruptions), self.length, self.batch_size) < 1:
            raise InputError("A stream needs pictures, corruptions, a length and a batch_size of 1 or more.")
        if len(self.labels) != len(self.pictures):
            raise InputError(
                f"There are {len(self.pictures)} pictures and {len(self.labels)} labels. Give one each."
            )

    @property
    def batches_per_segment(self) -> int:
        return -(-self.length // self.batch_size)

    def __len__(self) -> int:
        return len(self.corruptions) * self.batches_per_segment

    def __iter__(self) -> Iterator[Batch]:
        rng, noise = np.random.default_rng(self.seed), torch.Generator().manual_seed(self.seed)
        count = len(self.corruptions)
        passes = -(-count * self.length // len(self.pictures))  # each picture is seen before any is repeated
        order = np.concatenate([rng.permutation(len(self.pictures)) for _ in range(passes)])
        for segment, rows in enumerate(order[: count * self.length].reshape(count, -1)):
            if self.by_class:
                _, classes = np.unique(self.labels[rows], return_inverse=True)
                rows = rows[np.argsort(rng.permutation(classes.max() + 1)[classes], kind="stable")]
            # Batches are of even size, since a last one of a few pictures would mislead BatchNorm.
            for index, part in enumerate(np.array_split(rows, self.batches_per_segment)):
                mixed = self.scenario == "mixed"
                kinds = rng.integers(count, size=len(part)) if mixed else np.full(len(part), segment)
                images = as_floats(self.pictures[part])
                for kind in np.unique(kinds):
                    chosen = torch.from_numpy(kinds == kind)
                    images[chosen] = corrupt(images[chosen], self.corruptions[kind], self.severity, noise)
                yield Batch(images, part, kinds, segment, self.scenario == "single" and index == 0)
