"""SaTeen: structural alignment for test-time adaptation (Liu, Zhao, Gao and Zhang, 2026)."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from backend.errors import InputError
from backend.methods.sateen.adapter import Adapter, Step, entropy, nats
from backend.methods.sateen.disruptions import Disruption, disrupt
from backend.methods.sateen.subspace import ROWS_PER_FIT, Subspace


def structure_score(logits: Tensor, disrupted_logits: Tensor, intra_weight: float) -> tuple[Tensor, Tensor]:
    """The score s = H − λ₁ D and the discrepancy D, each (batch,), from logits (batch, classes).

    With p predicted for a picture and q for its disrupted copy:
        H = −Σ_c p_c log p_c        D = min(−Σ_c q_c log p_c, ln C)
    A low s is a confident prediction that does not survive the loss of the picture's structure.
    The gradient flows through p alone.
    """
    q = disrupted_logits.detach().softmax(1)
    discrepancy = (-(q * logits.log_softmax(1)).sum(1)).clamp_max(math.log(logits.shape[1]))
    return entropy(logits) - intra_weight * discrepancy, discrepancy


@dataclass(eq=False, kw_only=True)
class SaTeen(Adapter):
    """One SGD step a batch on  mean_{s < τ} a s  +  λ₂ mean_{all} a r,  where a = exp(τ − s) has no gradient.

    s is `structure_score`, and r the distance from the subspace of the reliable samples, those with s < τ.
    A batch with no reliable sample is skipped. The defaults are the authors', for 1,000 classes.

    Args:
        intra_weight: λ₁. 0 turns intra-sample alignment off.
        inter_weight: λ₂. 0 turns inter-sample alignment off.
        threshold: τ, as a share of ln C.
        components: The subspace's dimension k. It must be below the number of logits or features.
        space: Where the subspace lies. "features" is our extension for few classes: the input of the
            model's last `Linear` layer.
        warm_up: The inter-sample term counts from this update on.
        disruption: "patches", "pixels", "occlusion", or a function from a batch to its copies.
        align: "reliable" is an ablation, in which the dropped samples are not pulled to the subspace.
        random_subspace: An ablation, in which the subspace is drawn at random and never moves.
    """

    intra_weight: float = 0.4
    inter_weight: float = 0.05
    threshold: float = 0.2
    components: int = 64
    space: Literal["logits", "features"] = "logits"
    warm_up: int = 100
    disruption: Disruption = "patches"
    align: Literal["all", "reliable"] = "all"
    random_subspace: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.space not in ("logits", "features") or self.align not in ("all", "reliable"):
            raise InputError("space must be logits or features, and align must be all or reliable.")
        self._heads = [layer for layer in self.model.modules() if isinstance(layer, nn.Linear)][-1:]

    def reset(self) -> None:
        super().reset()
        self.subspace = Subspace(self.components)

    def _adapt(self, batch: Tensor) -> Step:
        logits, points = self._logits_and_points(batch)
        disrupted = disrupt(batch, self.disruption, self._generator)
        with torch.no_grad():
            disrupted_logits = self._forward(disrupted)
        score, discrepancy = structure_score(logits, disrupted_logits, self.intra_weight)
        threshold = nats(self.threshold, logits)
        reliable = score < threshold
        if self.inter_weight and not self.random_subspace:
            self.subspace.add(points[reliable])
        elif self.inter_weight and self.subspace.basis is None:
            shape, generator = (ROWS_PER_FIT + self.components, points.shape[1]), torch.Generator()
            self.subspace.add(torch.randn(shape, generator=generator.manual_seed(self.seed)).to(points))
        residual = self.subspace.residual(points)

        if reliable.any():
            weight = (threshold - score.detach()).exp()
            loss = (weight * score)[reliable].mean()
            if residual is not None and self.updates + 1 >= self.warm_up:
                pull = weight * residual
                loss = loss + self.inter_weight * (pull if self.align == "all" else pull[reliable]).mean()
            self._descend(self._gradients(loss))
        distance = None if residual is None else residual.detach()
        return Step(logits.detach(), reliable, disrupted, disrupted_logits, discrepancy.detach(), distance)

    def _logits_and_points(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        if self.space == "logits":
            logits = self._forward(batch)
            return logits, logits
        seen: list[Tensor] = []
        for head in self._heads:
            with head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
                logits = self._forward(batch)
        if not seen:
            raise InputError('The model does not end in a Linear layer, so set space to "logits".')
        return logits, seen[-1].flatten(1).float()
