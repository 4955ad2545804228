"""End-to-end tuning: go on training a fitted CAMP together with copies of its encoders."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import nll_loss

from backend.errors import InputError
from backend.methods.camp.cases import ENCODER_BATCH, Cases
from backend.methods.camp.method import CAMP
from backend.methods.camp.training import Descent

ITEMS_AT_ONCE = 2  # of a list of texts or pictures, whose encoders are slow


class EndToEnd(CAMP):
    """Tunes the encoders of the cases' `Encoded` modalities. `frozen` and the encoders stay as they are.

    The encoders stay in evaluation mode, so they have no dropout and keep their batch statistics.
    If no epoch lowers the validation loss, the result equals `frozen`.
    """

    def __init__(
        self, frozen: CAMP, *, epochs: int = 2, encoder_rate: float = 2e-5, batch_size: int = 16
    ) -> None:
        if not hasattr(frozen, "head"):
            raise InputError("End-to-end tuning starts from a trained CAMP. Call its fit first.")
        vars(self).update(copy.deepcopy(vars(frozen)))
        rate = frozen.training.learning_rate / 10
        self.training = replace(frozen.training, learning_rate=rate, epochs=epochs, batch_size=batch_size)
        self.encoder_rate = encoder_rate
        self.encoders: dict[str, nn.Module] = {}

    @property
    def parameter_count(self) -> int:
        tuned = nn.ModuleList(self.encoders.values()).parameters()
        return super().parameter_count + sum(weights.numel() for weights in tuned)

    def _parts(self, cases: Cases) -> Iterator[tuple[str, Tensor]]:
        """Each tuned modality with a few of the places that have it, until all are covered."""
        for name in self.encoders:
            if name not in cases.sources:
                raise InputError(f"The encoder of {name!r} was tuned. Give its raw inputs, as Encoded.")
            size = ITEMS_AT_ONCE if isinstance(cases.sources[name].inputs, Sequence) else ENCODER_BATCH
            places = cases.present[:, cases.names.index(name)].nonzero()[:, 0]
            yield from ((name, part) for part in places.split(size) if len(part))

    def _encode(self, cases: Cases, name: str, places: Tensor) -> Tensor:
        return cases.sources[name].encode(self.encoders[name].eval(), cases.rows[places].tolist()).cpu()

    def _features(self, cases: Cases) -> list[Tensor]:
        features = {name: values.clone() for name, values in cases.features.items()}
        for name, places in self._parts(cases):
            features[name][places] = self._encode(cases, name, places)
        return super()._features(replace(cases, features=features))

    def _backward(self, batch: Cases, descent: Descent) -> Iterator[None]:
        """The gradient of `loss(batch)` in short steps, so that a caller can stop and memory stays small.

        The head gives ∂L/∂e for the whole batch's features e. Then each part is encoded again, to pass it on.
        """
        features = {name: values.clone() for name, values in batch.features.items()}
        for name, places in self._parts(batch):
            with torch.no_grad():
                features[name][places] = self._encode(batch, name, places)
            yield
        for name in self.encoders:
            features[name].requires_grad_()
        head_only = copy.copy(self)
        head_only.encoders = {}
        descent.backward(replace(batch, features=features), head_only.loss)
        for name, places in self._parts(batch):
            slopes = features[name].grad
            assert slopes is not None
            with torch.enable_grad():
                self._encode(batch, name, places).backward(slopes[places])
            yield

    def _steps(self, train: Cases, validation: Cases) -> Iterator[float]:
        # One deep copy, so that modalities which share an encoder go on sharing it.
        tunable = {name: s.encoder for name, s in train.sources.items() if list(s.encoder.parameters())}
        if not tunable:
            raise InputError("No modality has an encoder with weights, so there is nothing to tune.")
        start = float(nll_loss(self.log_probabilities(validation), validation.labels))
        self.encoders = copy.deepcopy(tunable)
        encoders = nn.ModuleList(self.encoders.values()).requires_grad_()
        groups: list[dict] = [
            {"params": [weights for weights in self.head.parameters() if weights.requires_grad]},
            {"params": list(encoders.parameters()), "lr": self.encoder_rate},
        ]
        descent = Descent(nn.ModuleList([self.head, encoders]), self.training, self.generator, groups)
        self.validation_losses, epochs = descent.losses, self.training.epochs
        descent.record(start)
        for epoch in range(epochs):
            batches = descent.batches(train)
            for done, rows in enumerate(batches):
                yield from (
                    (epoch + done / len(batches)) / epochs for _ in self._backward(train[rows], descent)
                )
                descent.optimizer.step()
            total = 0.0
            for rows in torch.arange(len(validation)).split(ITEMS_AT_ONCE):
                part = validation[rows]
                total += float(nll_loss(self.log_probabilities(part), part.labels, reduction="sum"))
                yield (epoch + 1) / epochs
            if not descent.record(total / len(validation)):
                break
        descent.restore_best()
        descent.optimizer.zero_grad()
