"""Rows that are described by several modalities, any of which may be missing."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from backend.errors import InputError

ENCODER_BATCH = 32


@dataclass(frozen=True, eq=False)
class Encoded:
    """A modality's raw inputs, and the module that turns a batch of them into features (batch, width).

    `inputs` is a tensor or an array with one row per case, or a list in which None is a missing input.
    The encoder gets a tensor or a list to match. Pass `features` if they are already computed.
    """

    inputs: Tensor | np.ndarray | Sequence[Any]
    encoder: nn.Module
    features: Tensor | None = None

    def encode(self, encoder: nn.Module, rows: Sequence[int]) -> Tensor:
        """The features of these rows, by `encoder` or by a tuned copy of it."""
        if not isinstance(self.inputs, Tensor | np.ndarray):
            return encoder([self.inputs[row] for row in rows]).flatten(1).float()
        batch = torch.as_tensor(self.inputs[list(rows)])
        if (weight := next(encoder.parameters(), None)) is not None:
            batch = batch.to(weight) if batch.is_floating_point() else batch.to(weight.device)
        return encoder(batch).flatten(1).float()

    @torch.no_grad()
    def frozen_features(self, name: str) -> Tensor:
        """(rows, width), with NaN in a missing row. A copy runs, so batch statistics stay as they are."""
        if self.features is not None:
            return self.features
        rows = [row for row in range(len(self.inputs)) if not _is_missing(self.inputs[row])]
        if not rows:
            raise InputError(f"The modality {name!r} is missing in every row. Leave it out.")
        encoder = copy.deepcopy(self.encoder).eval()
        starts = range(0, len(rows), ENCODER_BATCH)
        found = torch.cat([self.encode(encoder, rows[at : at + ENCODER_BATCH]).cpu() for at in starts])
        features = torch.full((len(self.inputs), found.shape[1]), torch.nan)
        features[rows] = found
        return features


@dataclass(frozen=True, eq=False)
class Cases:
    """Build it with `Cases.of`, and take parts of it with `cases[rows]`."""

    features: Mapping[str, Tensor]  # by modality, each (rows, width); zero where it is missing
    present: Tensor  # (rows, modalities) bool
    labels: Tensor  # (rows,) class numbers from 0; −1 if none were given
    rows: Tensor  # (rows,) each case's place in the inputs of `Cases.of`
    sources: Mapping[str, Encoded]  # the modalities that have an encoder

    @classmethod
    def of(cls, modalities: Mapping[str, ArrayLike | Encoded], labels: ArrayLike | None = None) -> Self:
        """Each modality is an array (rows, ...) in which a missing case is all NaN, or an `Encoded`."""
        if not modalities:
            raise InputError("There is no modality. Give at least one.")
        features = {
            name: _checked(name, given.frozen_features(name) if isinstance(given, Encoded) else given)
            for name, given in modalities.items()
        }
        sizes = {name: len(values) for name, values in features.items()}
        count = max(sizes.values())
        classes = torch.full((count,), -1) if labels is None else _class_numbers(labels)
        if set(sizes.values()) != {len(classes)}:
            found = sizes if labels is None else sizes | {"labels": len(classes)}
            raise InputError(f"The numbers of rows differ: {found}. Fill a missing case's row with NaN.")
        return cls(
            {name: values.nan_to_num() for name, values in features.items()},
            torch.stack([~values[:, 0].isnan() for values in features.values()], dim=1),
            classes,
            torch.arange(count),
            {name: given for name, given in modalities.items() if isinstance(given, Encoded)},
        )

    @property
    def names(self) -> list[str]:
        return list(self.features)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> Self:
        return replace(
            self,
            features={name: values[rows] for name, values in self.features.items()},
            present=self.present[rows],
            labels=self.labels[rows],
            rows=self.rows[rows],
        )

    def only(self, name: str) -> Self:
        """The same cases, with this one modality and no place for the others."""
        self.without(name)  # refuses an unknown name
        present = self.present[:, [self.names.index(name)]]
        return replace(self, features={name: self.features[name]}, present=present)

    def without(self, *names: str) -> Self:
        """The same cases, with these modalities missing."""
        if unknown := set(names) - set(self.names):
            raise InputError(f"There is no modality {min(unknown)!r}. Choose among {self.names}.")
        return replace(self, present=self.present & torch.tensor([name not in names for name in self.names]))


def stratified_split(labels: ArrayLike, seed: int, fold: int = 0) -> tuple[np.ndarray, ...]:
    """Training, validation and test rows: 3, 1 and 1 fifths of each class. The 5 folds share no test row."""
    classes = np.asarray(labels)
    order = np.random.default_rng(seed).permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    part = np.empty(len(classes), dtype=int)
    part[order] = (np.arange(len(classes)) - fold) % 5
    return np.flatnonzero(part > 1), np.flatnonzero(part == 1), np.flatnonzero(part == 0)


def _is_missing(item: Any) -> bool:
    return item is None or (
        isinstance(item, Tensor | np.ndarray) and bool(torch.as_tensor(item).isnan().all())
    )


def _checked(name: str, given: ArrayLike) -> Tensor:
    try:
        values = given.detach().cpu() if isinstance(given, Tensor) else torch.tensor(np.array(given, "f4"))
    except (TypeError, ValueError):
        raise InputError(f"The modality {name!r} is not numeric. Pass Encoded(inputs, encoder).") from None
    if values.ndim == 0 or values.numel() == 0:
        raise InputError(f"The modality {name!r} is empty. Give it one row for each case.")
    values = values.float().reshape(len(values), -1)
    broken = ~values.isfinite().all(dim=1) & ~values.isnan().all(dim=1)
    if broken.any():
        raise InputError(
            f"Row {int(broken.nonzero()[0])} of {name!r} is infinite or partly NaN. "
            "Fill in its gaps, or make the whole row NaN to mark the modality as missing."
        )
    return values


def _class_numbers(labels: ArrayLike) -> Tensor:
    values = np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)
    if values.ndim != 1 or values.dtype.kind not in "iub" or (values < 0).any():
        raise InputError("Labels are one class number from 0 for each row. Number the classes first.")
    return torch.tensor(values.astype(np.int64))
