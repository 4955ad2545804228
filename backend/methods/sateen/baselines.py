"""The methods that SaTeen is compared with. Thresholds on the entropy H are shares of ln C."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, cross_entropy

from backend.methods.sateen.adapter import Adapter, Step, entropy, nats
from backend.methods.sateen.disruptions import Disruption, disrupt

DECAY = 0.9  # of EATA's and SAR's moving means


class Source(Adapter):
    """No adaptation."""

    learns = False
    uses_batch_statistics = False


class NormStatistics(Adapter):
    """BatchNorm layers use each batch's own mean and variance. Without such layers this is `Source`."""

    learns = False


class Tent(Adapter):
    """Minimise the batch's mean H (Wang et al., 2021)."""

    def _adapt(self, batch: Tensor) -> Step:
        logits = self._forward(batch)
        self._descend(self._gradients(entropy(logits).mean()))
        return Step(logits.detach(), torch.ones(len(logits), dtype=torch.bool, device=logits.device))


@dataclass(eq=False, kw_only=True)
class EATA(Adapter):
    """Minimise  mean exp(E₀ − H) H + β Σ F (θ − θ₀)²  (Niu et al., 2022).

    The mean is over samples with H < E₀ whose prediction has a cosine below `redundancy` with the moving
    mean of those kept so far. F is the diagonal Fisher information, from the model's own labels for the
    `clean` batches. Without them there is no penalty, which is the paper's ETA.
    """

    threshold: float = 0.4
    redundancy: float = 0.05
    fisher_weight: float = 2000.0
    clean: Sequence[Tensor | np.ndarray] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._fisher = [torch.zeros_like(value) for value in self._initial]
        for batch in self.clean:
            with torch.enable_grad():
                logits = self._forward(self._on_device(batch))
                gradients = self._gradients(cross_entropy(logits, logits.argmax(1)))
            for total, gradient in zip(self._fisher, gradients, strict=True):
                total += gradient**2 / len(self.clean)

    def reset(self) -> None:
        super().reset()
        self._usual: Tensor | None = None

    def _adapt(self, batch: Tensor) -> Step:
        logits = self._forward(batch)
        uncertainty, p, limit = entropy(logits), logits.detach().softmax(1), nats(self.threshold, logits)
        kept = uncertainty < limit
        if self._usual is not None:
            kept &= cosine_similarity(p, self._usual[None]) < self.redundancy
        if kept.any():
            mean = p[kept].mean(0)
            self._usual = mean if self._usual is None else DECAY * self._usual + (1 - DECAY) * mean
            gradients = self._gradients(((limit - uncertainty.detach()).exp() * uncertainty)[kept].mean())
            parts = zip(gradients, self._fisher, self.parameters, self._initial, strict=True)
            self._descend([g + 2 * self.fisher_weight * f * (now.detach() - was) for g, f, now, was in parts])
        return Step(logits.detach(), kept)


@dataclass(eq=False, kw_only=True)
class SAR(Adapter):
    """A sharpness-aware step on the mean H of samples with H < E₀ (Niu et al., 2023).

    The gradient is taken at θ + ρ g / ‖g‖, over the samples that pass the filter there too. When the
    moving mean of that loss falls below `reset_below` nats, the model returns to the source.
    """

    threshold: float = 0.4
    radius: float = 0.05
    reset_below: float = 0.2

    def reset(self) -> None:
        super().reset()
        self._loss: float | None = None

    def _adapt(self, batch: Tensor) -> Step:
        logits = self._forward(batch)
        uncertainty, limit = entropy(logits), nats(self.threshold, logits)
        kept = uncertainty < limit
        if not kept.any():
            return Step(logits.detach(), kept)
        ascent = self._gradients(uncertainty[kept].mean())
        scale = self.radius / (torch.cat([g.flatten() for g in ascent]).norm() + 1e-12)
        here = [parameter.detach().clone() for parameter in self.parameters]
        try:
            self._assign([value + scale * g for value, g in zip(here, ascent, strict=True)])
            nearby = entropy(self._forward(batch))
            kept = kept & (nearby < limit)
            gradients = self._gradients(nearby[kept].mean()) if kept.any() else ()
        finally:
            self._assign(here)
        if gradients:
            self._descend(gradients)
            loss = float(nearby.detach()[kept].mean())
            self._loss = loss if self._loss is None else DECAY * self._loss + (1 - DECAY) * loss
            if self._loss < self.reset_below:
                self._restore()
                self._loss = None
        return Step(logits.detach(), kept)


@dataclass(eq=False, kw_only=True)
class DeYO(Adapter):
    """Minimise  mean (exp(E₀ − H) + exp(d)) H  over samples with H < `threshold` and d > `least_drop`.

    d is how far the predicted class's probability falls on a disrupted copy (Lee et al., 2024).
    E₀ is `weight_margin`, which DeYO's paper sets to 0.4 and SaTeen's authors to 0.2.
    """

    threshold: float = 0.5
    least_drop: float = 0.2
    weight_margin: float = 0.4
    disruption: Disruption = "patches"

    def _adapt(self, batch: Tensor) -> Step:
        logits = self._forward(batch)
        uncertainty = entropy(logits)
        kept = uncertainty < nats(self.threshold, logits)
        if kept.any():
            with torch.no_grad():  # The whole batch, so that BatchNorm has enough samples.
                q = self._forward(disrupt(batch, self.disruption, self._generator)).softmax(1)
                drop = (logits.softmax(1) - q).gather(1, logits.argmax(1, keepdim=True))[:, 0]
                weight = (nats(self.weight_margin, logits) - uncertainty).exp() + drop.exp()
            kept &= drop > self.least_drop
            if kept.any():
                self._descend(self._gradients((weight * uncertainty)[kept].mean()))
        return Step(logits.detach(), kept)
