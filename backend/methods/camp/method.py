"""CAMP on frozen features: warm up, seed the prototypes by k-means, then train under the constraints."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, nll_loss, normalize, one_hot

from backend.errors import InputError
from backend.methods.camp.cases import Cases
from backend.methods.camp.constraints import Constraints
from backend.methods.camp.layers import Perceptron, Standardize, drop_modalities
from backend.methods.camp.network import Evidence, PrototypeHead
from backend.methods.camp.training import Classifier, Descent, Training
from backend.models.hardware import best_device

MOST_PARAMETERS = 1_000_000
WARM_UP_EPOCHS = 3
_CASES_AT_ONCE = 1024


@dataclass(eq=False, kw_only=True)
class CAMP(Classifier):
    """Classifies a case by its likeness to each class's prototypes. See `network.class_logits`."""

    prototypes: int = 4  # for each class
    constraints: Constraints = Constraints()
    training: Training = Training(noise=1.5)
    shared_bank: bool = False  # one vector for each prototype, where the default has one for each modality
    gated: bool = True  # without gates, the present modalities count equally
    hidden: int = 256  # narrowed if the head would otherwise reach MOST_PARAMETERS
    dimensions: int = 64
    temperature: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.prototypes, self.hidden, self.dimensions) < 1 or not self.temperature > 0:
            raise InputError("prototypes, hidden, dimensions and temperature must be above 0. Raise them.")

    @property
    def parameter_count(self) -> int:
        return sum(weights.numel() for weights in self.head.parameters() if weights.requires_grad)

    @property
    def logit_offsets(self) -> Tensor:
        """(classes,) Balanced batches hide how common each class is. This puts it back."""
        return self.log_prior * self.training.balanced

    @torch.no_grad()
    def explain(self, cases: Cases) -> Evidence:
        """The gates, and each modality's share of each similarity."""
        self._check(cases)
        parts = [
            self.evidence(cases[start : start + _CASES_AT_ONCE])
            for start in range(0, max(1, len(cases)), _CASES_AT_ONCE)
        ]
        return Evidence(*(torch.cat([getattr(p, f.name).cpu() for p in parts]) for f in fields(Evidence)))

    def exemplars(self, train: Cases) -> Tensor:
        """(classes, prototypes): the place in `train` of each prototype's likest case of its own class.

        Cases with the most modalities come first, so that there is something to show for each.
        """
        evidence = self.explain(train)
        members = one_hot(train.labels, len(self.log_prior)).bool()[..., None]
        scores = evidence.similarities + 2 * train.present.sum(dim=1)[:, None, None]
        return scores.masked_fill(~members, -torch.inf).argmax(dim=0)

    def evidence(self, cases: Cases) -> Evidence:
        """One forward pass. In training it drops modalities."""
        present = cases.present
        if self.head.training:
            present = drop_modalities(present, self.training.modality_dropout, self.generator)
        return self.head(self._features(cases), present.to(self.head.bank.device))

    def loss(self, cases: Cases) -> Tensor:
        evidence = self.evidence(cases)
        labels = cases.labels.to(evidence.logits.device)
        return cross_entropy(evidence.logits, labels) + self.constraints.loss(self.head, evidence, labels)

    def _features(self, cases: Cases) -> list[Tensor]:
        return [values.to(self.head.bank.device) for values in cases.features.values()]

    def _logits(self, cases: Cases) -> Tensor:
        logits = self.explain(cases).logits + self.logit_offsets
        return torch.where(cases.present.any(dim=1, keepdim=True), logits, self.log_prior)

    def _steps(self, train: Cases, validation: Cases) -> Iterator[float]:
        self.generator = torch.Generator().manual_seed(self.seed)
        self.head = self._new_head(train).to(best_device()).eval()
        descent, epochs = Descent(self.head, self.training, self.generator), self.training.epochs
        self.validation_losses, warm_up = descent.losses, min(WARM_UP_EPOCHS, epochs - 1)
        for epoch in range(epochs):
            if epoch == warm_up:
                yield from (epoch / epochs for _ in self._seed_prototypes(train))
                descent.optimizer.state.pop(self.head.bank, None)
            loss = self.loss if epoch >= warm_up else self._task_loss
            yield from ((epoch + done) / epochs for done in descent.epoch(train, loss))
            if epoch >= warm_up:
                held_out = nll_loss(self.log_probabilities(validation), validation.labels)
                if not descent.record(float(held_out)):
                    break
        descent.restore_best()

    def _task_loss(self, cases: Cases) -> Tensor:
        logits = self.evidence(cases).logits
        return cross_entropy(logits, cases.labels.to(logits.device))

    def _scaler(self, train: Cases) -> tuple[Standardize, list[int]]:
        """What prepares the features, and the widths of its outputs."""
        scaler = Standardize(train, self.training.noise, self.generator)
        return scaler, scaler.widths

    def _new_head(self, train: Cases) -> PrototypeHead:
        scaler, widths = self._scaler(train)
        count, size = len(widths), self.dimensions
        shape = (1 if self.shared_bank else count, len(self.log_prior), self.prototypes, size)
        bank = normalize(torch.randn(shape, generator=self.generator), dim=-1)
        fixed = bank.numel() + count * (count * size + 1 + size)
        hidden = min(self.hidden, (MOST_PARAMETERS - 1 - fixed) // (sum(widths) + count * (1 + size)))
        if hidden < min(self.hidden, 8):
            raise InputError(
                f"A head for {sum(widths):,} features and {shape[1] * shape[2]:,} prototypes does not fit in "
                f"{MOST_PARAMETERS:,} parameters. Lower prototypes, or give fewer or narrower modalities."
            )
        return PrototypeHead(
            scaler,
            [Perceptron((width, hidden, size), self.training.dropout, self.generator) for width in widths],
            bank,
            temperature=self.temperature,
            gated=self.gated,
            generator=self.generator,
        )

    def _seed_prototypes(self, train: Cases) -> Iterator[None]:
        """Each prototype becomes the centre of a k-means cluster of its class's gated embeddings."""
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        for label in range(len(self.log_prior)):
            evidence = self.explain(train[train.labels == label])
            parts = evidence.gates[..., None] * evidence.embeddings
            parts = parts.sum(dim=1, keepdim=True) if self.shared_bank else parts
            clusters = KMeans(min(self.prototypes, len(parts)), n_init=1, random_state=self.seed % 2**32)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # repeated cases
                found = torch.tensor(clusters.fit(parts.flatten(1).numpy()).cluster_centers_)
            centres = found.view(len(found), *parts.shape[1:]).transpose(0, 1).to(self.head.bank)
            start = self.head.prototypes.detach()[:, label, : len(found)]
            # A trace of the old vector tells equal centres apart, and fills a part that no member has.
            self.head.bank.data[:, label, : len(found)] = normalize(centres + 1e-3 * start, dim=-1)
            yield
