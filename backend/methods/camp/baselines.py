"""The classifiers that CAMP is compared with. All see the same frozen features and validation cases."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, nll_loss

from backend.methods.camp.cases import Cases
from backend.methods.camp.constraints import NO_CONSTRAINTS, Constraints
from backend.methods.camp.layers import WIDE, Join, Perceptron, Standardize, drop_modalities
from backend.methods.camp.method import CAMP
from backend.methods.camp.training import Classifier, Descent, Training
from backend.models.hardware import best_device

DIVERGED_LOSS = 50.0  # A blind guess among 100 classes scores 4.6.


@dataclass(eq=False, kw_only=True)
class MLP(Classifier):
    """One hidden layer on the joined features, or on the modality `only`."""

    only: str | None = None
    training: Training = Training()
    hidden: int = 256
    seed: int = 0

    @property
    def parameter_count(self) -> int:
        return sum(weights.numel() for weights in self.network.parameters())

    def _seen(self, cases: Cases) -> Cases:
        return cases if self.only is None else cases.only(self.only)

    def _forward(self, cases: Cases) -> Tensor:
        join, perceptron = self.network
        return perceptron(_joined(join, cases))

    def _logits(self, cases: Cases) -> Tensor:
        return self._forward(self._seen(cases)).cpu() + self.log_prior * self.training.balanced

    def _steps(self, train: Cases, validation: Cases) -> Iterator[float]:
        generator, training, train = (
            torch.Generator().manual_seed(self.seed),
            self.training,
            self._seen(train),
        )
        join = Join(train, training.noise, generator)
        sizes = (sum(join.widths) + len(join.widths), self.hidden, len(self.log_prior))
        self.network = nn.ModuleList([join, Perceptron(sizes, training.dropout, generator)])
        self.network.to(best_device()).eval()

        def loss(batch: Cases) -> Tensor:
            kept = drop_modalities(batch.present, training.modality_dropout, generator)
            logits = self._forward(replace(batch, present=kept))
            return cross_entropy(logits, batch.labels.to(logits.device))

        descent = Descent(self.network, training, generator, diverged_at=DIVERGED_LOSS)
        for epoch in range(training.epochs):
            yield from ((epoch + done) / training.epochs for done in descent.epoch(train, loss))
            if not descent.record(float(nll_loss(self.log_probabilities(validation), validation.labels))):
                break
        descent.restore_best()


@dataclass(eq=False)
class LateFusion(Classifier):
    """log p(c) ∝ log π_c + Σ_m w_m (log p_m(c) − log π_c), over the trained `members` that are present.

    With every w = 1 this is Bayes' rule for modalities that are independent given the class. The weights
    are fitted on the validation cases.
    """

    members: Sequence[MLP]
    MEMBERS: ClassVar[Training] = Training(learning_rate=0.01)  # what suits a member best

    @property
    def parameter_count(self) -> int:
        return sum(member.parameter_count + 1 for member in self.members)

    def _opinions(self, cases: Cases) -> Tensor:
        """(cases, classes, members)"""
        opinions = torch.stack([m.log_probabilities(cases) - self.log_prior for m in self.members], dim=-1)
        return opinions * cases.present[:, None, [cases.names.index(str(m.only)) for m in self.members]]

    def _logits(self, cases: Cases) -> Tensor:
        return self.log_prior + self._opinions(cases) @ self.weights

    def _steps(self, train: Cases, validation: Cases) -> Iterator[float]:
        from scipy.optimize import minimize

        opinions = self._opinions(validation).double()

        @torch.enable_grad()
        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            weights = torch.tensor(values, requires_grad=True)
            value = cross_entropy(self.log_prior + opinions @ weights, validation.labels)
            return value.item(), torch.autograd.grad(value, weights)[0].numpy()

        count = len(self.members)
        self.weights = torch.tensor(
            minimize(loss, np.ones(count), jac=True, bounds=[(0, 4)] * count).x
        ).float()
        yield 1.0


@dataclass(eq=False, kw_only=True)
class Linear(Classifier):
    """Logistic regression on the joined features. The validation cases choose its penalty."""

    inverse_penalties: tuple[float, ...] = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)

    @property
    def parameter_count(self) -> int:
        return self.model.coef_.size + self.model.intercept_.size

    def _logits(self, cases: Cases) -> Tensor:
        return _logarithm(self.model.predict_proba(_joined(self._join, cases).numpy()))

    def _steps(self, train: Cases, validation: Cases) -> Iterator[float]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        self._join, tried = Join(train), []
        for inverse_penalty in self.inverse_penalties:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                self.model = LogisticRegression(C=inverse_penalty, tol=1e-3)
                self.model.fit(_joined(self._join, train).numpy(), train.labels.numpy())
            tried.append((float(nll_loss(self._logits(validation), validation.labels)), self.model))
            yield len(tried) / len(self.inverse_penalties)
        self.model = min(tried, key=lambda pair: pair[0])[1]


@dataclass(eq=False, kw_only=True)
class Boosting(Classifier):
    """scikit-learn's histogram gradient boosting. The validation cases choose the number of rounds.

    A wide modality is cut to its first `components` principal components.
    """

    rounds: int = 150
    learning_rate: float = 0.1
    leaves: int = 8
    components: int = 32
    seed: int = 0

    @property
    def parameter_count(self) -> int:
        """At most this many thresholds and leaf values."""
        return self.model.n_iter_ * self.model.n_trees_per_iteration_ * (2 * self.leaves - 1)

    def _inputs(self, cases: Cases) -> np.ndarray:
        pairs = zip(self._scale(list(cases.features.values()), cases.present), self._axes, strict=True)
        parts = [part if axes is None else part @ axes for part, axes in pairs]
        return torch.cat([*parts, cases.present.float()], dim=1).numpy()

    def _logits(self, cases: Cases) -> Tensor:
        return _logarithm(self.model.predict_proba(self._inputs(cases)))

    def _steps(self, train: Cases, validation: Cases) -> Iterator[float]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self._scale = Standardize(train)
        self._axes = [
            torch.linalg.eigh(part.T @ part)[1][:, -self.components :] if part.shape[1] > WIDE else None
            for part in self._scale(list(train.features.values()), train.present)
        ]
        inputs, held_out = self._inputs(train), self._inputs(validation)
        growing = HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=max(1, min(20, len(train) // 20)),
            max_bins=63,
            early_stopping=False,
            warm_start=True,
            random_state=self.seed % 2**32,
        )
        best, waited, stride = np.inf, 0, max(1, min(10, 50 // len(self.log_prior)))
        for rounds in (*range(stride, self.rounds, stride), self.rounds):
            growing.set_params(max_iter=rounds).fit(inputs, train.labels.numpy())
            loss = float(nll_loss(_logarithm(growing.predict_proba(held_out)), validation.labels))
            waited += stride
            if loss < best:
                best, waited, self.model = loss, 0, copy.deepcopy(growing)
            yield rounds / self.rounds
            if waited >= 20:
                break


@dataclass(eq=False, kw_only=True)
class SharedMetric(CAMP):
    """Prototypes under one similarity: joined features, one projection, no gates and no constraints."""

    constraints: Constraints = NO_CONSTRAINTS
    training: Training = Training(learning_rate=0.01)
    gated: bool = False

    def _scaler(self, train: Cases) -> tuple[Standardize, list[int]]:
        join = Join(train, self.training.noise, self.generator)
        return join, [sum(join.widths) + len(join.widths)]


def _joined(join: nn.Module, cases: Cases) -> Tensor:
    return join(list(cases.features.values()), cases.present)[0]


def _logarithm(probabilities: np.ndarray) -> Tensor:
    return torch.from_numpy(probabilities).float().clamp(min=1e-12).log()
