"""What all the classifiers have in common, and the loop that trains the neural ones."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from backend.errors import InputError
from backend.methods.camp.cases import Cases


@dataclass(frozen=True)
class Training:
    """AdamW, for at most `epochs`. The epoch with the lowest validation loss is kept."""

    learning_rate: float = 3e-3
    epochs: int = 30
    patience: int = 6  # epochs without a better validation loss
    batch_size: int = 128
    weight_decay: float = 0.01
    dropout: float = 0.3  # of hidden units
    noise: float = 1.0  # added to the standardised features of a wide modality
    modality_dropout: float = 0.1
    balanced: bool = False  # whether a batch draws every class equally often

    def __post_init__(self) -> None:
        if not (self.learning_rate > 0 and min(self.epochs, self.patience, self.batch_size) >= 1):
            raise InputError("learning_rate, epochs, patience and batch_size must be above 0. Raise them.")
        if not (0 <= self.dropout < 1 and 0 <= self.modality_dropout < 1):
            raise InputError("dropout and modality_dropout are chances. Use 0 or more, and less than 1.")


class Classifier(ABC):
    """`fit`, or drive `steps` to the end, and then `predict`."""

    names: list[str]
    log_prior: Tensor  # (classes,) of the training labels

    @abstractmethod
    def _steps(self, train: Cases, validation: Cases) -> Iterator[float]: ...

    @abstractmethod
    def _logits(self, cases: Cases) -> Tensor: ...

    @property
    @abstractmethod
    def parameter_count(self) -> int:
        """How many numbers were fitted. Frozen encoders do not count."""

    def steps(self, train: Cases, validation: Cases) -> Iterator[float]:
        """Train a little at a time, yielding the fraction that is done. Training may end early."""
        _check_training_cases(train, validation)
        self.names, self.log_prior = train.names, (train.labels.bincount() / len(train)).log()
        self._widths = _widths(train)
        self._check(validation)
        yield from self._steps(train, validation)

    def fit(self, train: Cases, validation: Cases) -> Self:
        for _ in self.steps(train, validation):
            pass
        return self

    @torch.no_grad()
    def log_probabilities(self, cases: Cases) -> Tensor:
        """(cases, classes), for classes as common as in training."""
        self._check(cases)
        return self._logits(cases).cpu().log_softmax(dim=1)

    def predict(self, cases: Cases, *, balanced: bool = False) -> Tensor:
        """The likeliest class. With `balanced`, all classes count as equally common."""
        return (self.log_probabilities(cases) - balanced * self.log_prior).argmax(dim=1)

    def _check(self, cases: Cases) -> None:
        if not hasattr(self, "names"):
            raise InputError(f"This {type(self).__name__} is not trained. Call fit first.")
        if _widths(cases) != self._widths:
            raise InputError(
                f"The cases have the modalities and widths {_widths(cases)}, and training had "
                f"{self._widths}. Give the same ones in the same order, with NaN for a missing one."
            )


class Descent:
    """Trains `network` by `loss(batch)`, and leaves it at its best `validation_loss()`."""

    def __init__(
        self,
        network: nn.Module,
        training: Training,
        generator: torch.Generator,
        groups: list[dict] | None = None,
        diverged_at: float = math.inf,
    ) -> None:
        self.network, self.training, self.generator = network, training, generator
        self.diverged_at = diverged_at  # a training loss; CAMP's is bounded for as long as it is a number
        self.weights = [weights for weights in network.parameters() if weights.requires_grad]
        self.optimizer = torch.optim.AdamW(
            groups or self.weights, lr=training.learning_rate, weight_decay=training.weight_decay, fused=True
        )
        self.losses: list[float] = []  # on the validation cases, for each epoch
        self._best: list[Tensor] = []

    def epoch(self, train: Cases, loss: Callable[[Cases], Tensor]) -> Iterator[float]:
        """One pass, yielding the fraction of it that is done."""
        batches = self.batches(train)
        for done, batch in enumerate(batches, 1):
            self.backward(train[batch], loss)
            self.optimizer.step()
            yield done / len(batches)

    def batches(self, train: Cases) -> tuple[Tensor, ...]:
        """The places in `train` of each batch of one pass."""
        if self.training.balanced:
            chances = 1 / train.labels.bincount()[train.labels].double()
            rows = torch.multinomial(chances, len(train), replacement=True, generator=self.generator)
        else:
            rows = torch.randperm(len(train), generator=self.generator)
        return rows.tensor_split(math.ceil(len(train) / self.training.batch_size))

    def backward(self, batch: Cases, loss: Callable[[Cases], Tensor]) -> None:
        """Replace the gradients by those of this batch's loss."""
        self.network.train()
        self.optimizer.zero_grad()
        with torch.enable_grad():
            value = loss(batch)
            self._check(value.item(), self.diverged_at)
            value.backward()
        self.network.eval()

    def record(self, validation_loss: float) -> bool:
        """Keep these weights if they are the best so far. Returns whether to go on."""
        self._check(validation_loss, math.inf)
        if validation_loss < min(self.losses, default=math.inf):
            self._best = [weights.detach().clone() for weights in self.weights]
        self.losses.append(validation_loss)
        return len(self.losses) - self.losses.index(min(self.losses)) <= self.training.patience

    @torch.no_grad()
    def restore_best(self) -> None:
        for weights, best in zip(self.weights, self._best, strict=True):
            weights.copy_(best)

    def _check(self, loss: float, limit: float) -> None:
        if not loss < limit:
            rate = self.training.learning_rate
            raise InputError(
                f"Training diverged: the loss reached {loss:.3g}. "
                f"Set learning_rate lower than {rate:g}, such as {min(rate / 10, 0.001):g}."
            )


def _widths(cases: Cases) -> list[tuple[str, int]]:
    return [(name, values.shape[1]) for name, values in cases.features.items()]


def _check_training_cases(train: Cases, validation: Cases) -> None:
    if not len(train) or not len(validation) or min(train.labels.min(), validation.labels.min()) < 0:
        raise InputError("Training needs labelled training cases and labelled validation cases. Give both.")
    counts = train.labels.bincount(minlength=max(2, int(validation.labels.max()) + 1))
    if not counts.all():
        raise InputError(
            f"Class {int(counts.argmin())} has no training case. "
            "Give two or more classes, numbered from 0 without gaps."
        )
    for name, seen in zip(train.names, train.present.any(dim=0), strict=True):
        if not seen:
            raise InputError(f"The modality {name!r} is missing in every training case. Leave it out.")
