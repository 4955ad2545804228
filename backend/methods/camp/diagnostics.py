"""Scores of predictions, and measures of collapse and of dominance."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from backend.methods.camp.cases import Cases
from backend.methods.camp.method import CAMP

DEAD_BELOW = 0.01


def scores(predicted: Tensor, labels: Tensor) -> dict[str, float]:
    """Accuracy, and the means of recall and F1 over the classes that `labels` has."""
    classes = int(max(predicted.max(), labels.max())) + 1
    hits, actual, claimed = (
        values.bincount(minlength=classes).double()
        for values in (labels[predicted == labels], labels, predicted)
    )
    seen = actual > 0
    return {
        "accuracy": float(hits.sum() / len(labels)),
        "balanced_accuracy": float((hits / actual)[seen].mean()),
        "macro_f1": float((2 * hits / (actual + claimed))[seen].mean()),
    }


@dataclass(frozen=True, eq=False)
class Health:
    usage: Tensor  # (classes, prototypes) the share of its class's cases that each prototype wins
    gates: Tensor  # (classes, modalities) the mean gate
    effective_rank: float  # e to the entropy of the prototypes' singular values

    @property
    def dead(self) -> float:
        """The share of prototypes that win under 1% of their class."""
        return float((self.usage < DEAD_BELOW).double().mean())

    @property
    def largest_gate(self) -> float:
        """The mean gate of the modality that gets most. 1 means that the others are ignored."""
        return float(self.gates.mean(dim=0).max())


def health(model: CAMP, cases: Cases) -> Health:
    """Measure it on cases that hold every class, such as the training cases."""
    evidence = model.explain(cases)
    members = one_hot(cases.labels, len(model.log_prior)).float()
    members /= members.sum(dim=0).clamp(min=1)
    winners = evidence.similarities[torch.arange(len(cases)), cases.labels].argmax(dim=1)
    spectrum = torch.linalg.svdvals(prototype_vectors(model))
    return Health(
        usage=members.T @ one_hot(winners, model.prototypes).float(),
        gates=members.T @ evidence.gates,
        effective_rank=float(torch.special.entr(spectrum / spectrum.sum()).sum().exp()),
    )


def prototype_vectors(model: CAMP) -> Tensor:
    """(classes × prototypes, parts × dimensions): each prototype's parts side by side."""
    return model.head.prototypes.detach().cpu().permute(1, 2, 0, 3).flatten(2).flatten(0, 1)
