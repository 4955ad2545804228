"""The built-in shifts: another collection of digits, rotations, and changed class shares."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample, interpolate

from backend.data.domains import Domains, standardised
from backend.data.mnist import load_mnist

Shift = Literal["digits", "gradual", "jump", "none"]
Split = Literal["test", "validation"]

_CLASSES = tuple(map(str, range(10)))


class DigitShifts:
    """Makes source and target pairs from MNIST and scikit-learn's digits, which it loads once.

    The source is half of MNIST. A target is cut into 50% to adapt on, 20% for validation and 30% for
    testing, in the same way for every seed, so that tuning never meets a test picture.
    """

    def domains(
        self, shift: Shift, *, angle: float = 45, label_shift: float = 0, split: Split = "test", seed: int = 0
    ) -> Domains:
        """One pair. The seed draws the angles, and the classes and pictures that label shift removes.

        Args:
            shift: "digits" has scikit-learn's digits as its target. The others have the rest of MNIST:
                turned by angles from 0 to `angle` degrees ("gradual"), all by `angle` ("jump"), or not.
            label_shift: The share that five of the target's ten classes lose.
        """
        rng = np.random.default_rng(seed)
        images, labels = self._mnist
        source, source_labels = images[::2], labels[::2]
        if shift == "digits":
            source, (target, target_labels) = self._cropped_source, self._digits
        else:
            target, target_labels = images[1::2], labels[1::2]
            if shift != "none":
                shares = rng.random(len(target)) if shift == "gradual" else np.ones(len(target))
                target = _turned(target, np.radians(angle * shares))
            source, target = avg_pool2d(source, 2), avg_pool2d(target, 2)
        tenth = np.random.default_rng(0).permutation(len(target)) % 10
        kept = _thinned(target_labels, len(_CLASSES), label_shift, np.random.default_rng([seed, 1]))
        scored = kept & (tenth >= 7 if split == "test" else (tenth == 5) | (tenth == 6))
        middle = source.mean(dim=0)
        source_inputs, inputs = (
            ((part - middle) / (source - middle).std()).flatten(1).numpy() for part in (source, target)
        )
        return Domains(
            source_inputs,
            source_labels,
            inputs[kept & (tenth < 5)],
            inputs[scored],
            target_labels[scored],
            _CLASSES,
            source_pictures=source[:, 0].numpy(),
            scored_pictures=target[scored, 0].numpy(),
        )

    @cached_property
    def _mnist(self) -> tuple[torch.Tensor, np.ndarray]:
        images, labels = load_mnist()
        return torch.from_numpy(images[:, None] / np.float32(255)), labels

    @cached_property
    def _digits(self) -> tuple[torch.Tensor, np.ndarray]:
        from sklearn.datasets import load_digits

        digits = load_digits()
        return torch.from_numpy(digits.images[:, None] / 16).float(), digits.target

    @cached_property
    def _cropped_source(self) -> torch.Tensor:
        """MNIST framed like scikit-learn's digits: the ink's box fills 8 rows and the middle 6 columns."""
        images = self._mnist[0][::2]
        framed = torch.zeros(len(images), 1, 8, 8)
        for image, frame in zip(images, framed, strict=True):
            rows, columns = np.nonzero(image[0].numpy() > 0.3)
            left, right = int(columns.min()), int(columns.max()) + 1
            pad = max(0, 12 - (right - left)) // 2  # A stroke such as a 1 is not stretched into a block.
            box = image[None, :, rows.min() : rows.max() + 1, max(0, left - pad) : right + pad]
            frame[:, :, 1:7] = interpolate(box, size=(8, 6), mode="bilinear", antialias=True)[0]
        return framed


def word_counts(
    label_shift: float, seed: int, words: int = 500, rows: tuple[int, int] = (500, 500)
) -> Domains:
    """A generated table for tuning: short texts on ten topics, as standardised counts of words.

    The target uses each word more or less often than the source, and words each topic a little differently.
    """
    rng, classes = np.random.default_rng(seed), len(_CLASSES)
    topics, styles = rng.normal(0, 0.35, (classes, words)), rng.normal(0, 0.2, (8, words))

    def texts(rows: int) -> tuple[np.ndarray, np.ndarray]:
        labels = np.arange(rows) % classes
        wording = topics + rng.normal(0, 0.25, topics.shape) + rng.normal(0, 0.4, words)
        rates = np.exp(wording[labels] + rng.normal(size=(rows, len(styles))) @ styles)
        lengths = rng.lognormal(5, 0.5, (rows, 1))
        return rng.poisson(lengths * rates / rates.sum(axis=1, keepdims=True)), labels

    (source, source_labels), (target, labels) = map(texts, rows)
    kept = _thinned(labels, classes, label_shift, rng)
    return _as_files(source, source_labels, target[kept], labels[kept], classes)


def measurements(label_shift: float, seed: int, width: int, rows: tuple[int, int]) -> Domains:
    """A generated table for tuning: four Gaussian classes, which the target moves, mixes and offsets."""
    rng, classes = np.random.default_rng(seed), 4
    centres = rng.normal(0, 2.2 / width**0.5, (classes, width))
    source_labels, labels = (np.arange(count) % classes for count in rows)
    source = rng.normal(centres[source_labels])
    moved = centres + rng.normal(0, 0.8 / width**0.5, centres.shape)
    mixing = np.eye(width) + rng.normal(0, 0.4 / width**0.5, (width, width))
    target = rng.normal(moved[labels]) @ mixing + rng.normal(0, 0.6, width)
    kept = _thinned(labels, classes, label_shift, rng)
    return _as_files(source, source_labels, target[kept], labels[kept], classes)


def _as_files(
    source: np.ndarray, source_labels: np.ndarray, target: np.ndarray, labels: np.ndarray, classes: int
) -> Domains:
    """As with a user's files, both are standardised together, and the rows adapted on are the ones scored."""
    source, target = np.split(standardised(np.concatenate([source, target])), [len(source)])
    return Domains(source, source_labels, target, target, labels, _CLASSES[:classes])


def with_thinned_source(domains: Domains, label_shift: float, seed: int) -> Domains:
    """Label shift that needs no target label: half of the source's classes lose this share of their rows."""
    kept = _thinned(domains.source_labels, len(domains.classes), label_shift, np.random.default_rng(seed))
    return replace(
        domains, source_inputs=domains.source_inputs[kept], source_labels=domains.source_labels[kept]
    )


def _thinned(labels: np.ndarray, classes: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Which rows stay, when a random half of the classes lose `share` of theirs."""
    kept = np.ones(len(labels), dtype=bool)
    for rare in rng.permutation(classes)[: classes // 2]:
        rows = rng.permutation(np.flatnonzero(labels == rare))
        kept[rows[: int(share * len(rows))]] = False
    return kept


def _turned(images: torch.Tensor, radians: np.ndarray) -> torch.Tensor:
    cos, sin, zero = np.cos(radians), np.sin(radians), np.zeros(len(radians))
    matrices = torch.from_numpy(np.stack([cos, -sin, zero, sin, cos, zero], axis=1)).float().view(-1, 2, 3)
    return grid_sample(images, affine_grid(matrices, list(images.shape), False), align_corners=False)
