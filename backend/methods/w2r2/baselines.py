"""The methods that W²R² is compared with."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from backend.methods.w2r2.batch import Batch, Method
from backend.methods.w2r2.method import check_not_negative, transport_cost


@dataclass(frozen=True)
class SourceOnly(Method):
    """The source loss alone. The model never meets a target point, even in its batch statistics."""


@dataclass(frozen=True)
class DeepJDOT(Method):
    """Balanced transport on α ‖g(x_i) − g(x'_j)‖² + β · cross-entropy(y_i, f(x'_j)), for features g.

    Damodaran et al., 2018. `feature_weight` is α and `label_weight` is β.
    """

    feature_weight: float = 0.001
    label_weight: float = 0.1

    def __post_init__(self) -> None:
        check_not_negative(feature_weight=self.feature_weight, label_weight=self.label_weight)

    def cost(self, batch: Batch) -> Tensor:
        source, target = batch.source_features, batch.target_features
        squared = source.square().sum(1, keepdim=True) + target.square().sum(1) - 2 * source @ target.T
        surprise = -batch.target_outputs.log_softmax(dim=1).T[batch.source_labels]
        return self.feature_weight * squared + self.label_weight * surprise

    def alignment(self, batch: Batch, critic: nn.Module | None) -> Tensor:
        return transport_cost(self.cost(batch), math.inf)


@dataclass(frozen=True)
class JUMBOT(DeepJDOT):
    """DeepJDOT's cost, with entropic transport that may reweight both sides (Fatras et al., 2021)."""

    penalty: float = 1.0  # on both marginals

    def alignment(self, batch: Batch, critic: nn.Module | None) -> Tensor:
        return transport_cost(self.cost(batch), self.penalty, self.penalty)


@dataclass(frozen=True)
class DANN(Method):
    """A critic learns to tell the domains apart, and the features get its gradient reversed.

    Ganin et al., 2016. The reversed gradient is scaled by `strength` · tanh(5 · progress).
    """

    strength: float = 1.0

    def __post_init__(self) -> None:
        check_not_negative(strength=self.strength)

    def critic(self, features: int) -> nn.Module:
        return nn.Sequential(nn.Linear(features, 64), nn.ReLU(), nn.Linear(64, 1))

    def alignment(self, batch: Batch, critic: nn.Module | None) -> Tensor:
        assert critic is not None
        features = torch.cat([batch.source_features, batch.target_features])
        scale = self.strength * math.tanh(5 * batch.progress)
        scores = critic(features.detach() - scale * (features - features.detach()))[:, 0]
        source, target = scores.split([len(batch.source_features), len(batch.target_features)])
        return (nn.functional.softplus(source).mean() + nn.functional.softplus(-target).mean()) / 2
