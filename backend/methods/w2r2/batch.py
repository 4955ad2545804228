"""What a method sees in one training step, and what it must give back."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

Loss = Literal["hinge", "cross_entropy", "euclidean"]


def losses_of(outputs: Tensor, labels: Tensor, loss: Loss) -> Tensor:
    """Each point's loss, of shape (m,), for outputs z of shape (m, classes).

    The hinge is max_c (z_c + [c ≠ y] − z_y). Only "euclidean", ‖z − onehot(y)‖, is a metric.
    """
    if loss == "cross_entropy":
        return nn.functional.cross_entropy(outputs, labels, reduction="none")
    onehot = nn.functional.one_hot(labels, outputs.shape[1]).to(outputs.dtype)
    if loss == "euclidean":
        return torch.linalg.vector_norm(outputs - onehot, dim=1)
    return (outputs + 1 - onehot).amax(dim=1) - (outputs * onehot).sum(dim=1)


@dataclass(frozen=True, eq=False)
class Batch:
    """m source and n target points, after the model. It has no place for target labels."""

    source_outputs: Tensor  # (m, classes)
    target_outputs: Tensor  # (n, classes)
    source_features: Tensor  # (m, features): what enters the last linear layer
    target_features: Tensor  # (n, features)
    source_labels: Tensor  # (m,)
    source_losses: Tensor  # (m,)
    progress: float = 1.0  # the share of the steps that are done


@dataclass(frozen=True)
class Method:
    """Training minimises `source_weight` · (mean source loss) + `alignment`."""

    @property
    def source_weight(self) -> float:
        return 1.0

    def critic(self, features: int) -> nn.Module | None:
        """A network to train beside the model, which `alignment` then gets."""
        return None

    def alignment(self, batch: Batch, critic: nn.Module | None) -> Tensor:
        raise NotImplementedError
