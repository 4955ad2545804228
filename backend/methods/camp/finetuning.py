"""End-to-end tuning: go on training a fitted CAMP together with copies of its encoders."""

import copy
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import nll_loss

from backend.errors import InputError
from backend.methods.camp.cases import ENCODER_BATCH, Cases
from backend.methods.camp.method import CAMP
from backend.methods.camp.training import Descent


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

    def _features(self, cases: Cases) -> list[Tensor]:
        features = super()._features(cases)
        for name, encoder in self.encoders.items():
            if name not in cases.sources:
                raise InputError(f"The encoder of {name!r} was tuned. Give its raw inputs, as Encoded.")
            m = cases.names.index(name)
            features[m] = features[m].clone()
            for places in cases.present[:, m].nonzero()[:, 0].split(ENCODER_BATCH):
                if len(places):
                    encoded = cases.sources[name].encode(encoder.eval(), cases.rows[places].tolist())
                    features[m][places] = encoded.to(features[m].device)
        return features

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
            yield from ((epoch + done) / epochs for done in descent.epoch(train, self.loss))
            total = 0.0
            for rows in torch.arange(len(validation)).split(self.training.batch_size):
                part = validation[rows]
                total += float(nll_loss(self.log_probabilities(part), part.labels, reduction="sum"))
                yield (epoch + 1) / epochs
            if not descent.record(total / len(validation)):
                break
        descent.restore_best()
        descent.optimizer.zero_grad()
