"""CAMP's trainable head: projections, gates and prototypes.

Axes: n cases, m modalities, c classes, j prototypes of a class, d dimensions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from backend.methods.camp.layers import Perceptron, Standardize, linear


@dataclass(frozen=True, eq=False)
class Evidence:
    """Everything between a case's features and its logits."""

    present: Tensor  # (n, m)
    embeddings: Tensor  # (n, m, d) unit vectors z, or zero where the modality is missing
    votes: Tensor  # (n, m, m) what each modality adds to each gate's logit
    gates: Tensor  # (n, m) they sum to 1, or to 0 in a case with no modality at all
    cosines: Tensor  # (n, m, c, j)
    shares: Tensor  # (n, m, c, j) gate × cosine
    similarities: Tensor  # (n, c, j) the sum of the shares
    logits: Tensor  # (n, c)


def class_logits(gates: Tensor, cosines: Tensor, temperature: float) -> tuple[Tensor, Tensor, Tensor]:
    """A case's likeness to each prototype, split exactly by modality, and the logits that follow.

        s_cj = Σ_m g_m ⟨z_m, p_cjm⟩        o_c = log Σ_j exp(s_cj / t)

    Takes g (n, m) and the cosines (n, m, c, j). Returns the terms of s, then s (n, c, j), then o (n, c).
    """
    shares = gates[:, :, None, None] * cosines
    similarities = shares.sum(dim=1)
    return shares, similarities, (similarities / temperature).logsumexp(dim=-1)


class PrototypeHead(nn.Module):
    """`bank` is (m, c, j, d), a part of each prototype for each modality, or (1, c, j, d) if they share."""

    def __init__(
        self,
        scaler: Standardize,
        projections: Sequence[Perceptron],
        bank: Tensor,
        *,
        temperature: float,
        gated: bool,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.scaler, self.projections = scaler, nn.ModuleList(projections)
        self.bank, self.temperature = nn.Parameter(bank), temperature
        self.gate = linear(len(projections) * bank.shape[-1], len(projections), generator).requires_grad_(
            gated
        )
        for weights in self.gate.parameters():
            nn.init.zeros_(weights)

    @property
    def prototypes(self) -> Tensor:
        return normalize(self.bank, dim=-1)

    def forward(self, features: Sequence[Tensor], present: Tensor) -> Evidence:
        count, scaled = len(self.projections), self.scaler(features, present)
        if count < len(features):  # The baseline with one metric joins them into one.
            present = present.any(dim=1, keepdim=True)
        projected = [project(values) for project, values in zip(self.projections, scaled, strict=True)]
        embeddings = normalize(torch.stack(projected, dim=1), dim=-1) * present[:, :, None]
        votes = torch.einsum("nmd,gmd->nmg", embeddings, self.gate.weight.view(count, count, -1))
        # The floor is finite, so that a case with no modality gets gates of 0 and not NaN.
        gates = (votes.sum(dim=1) + self.gate.bias).masked_fill(~present, -1e30).softmax(dim=1) * present
        cosines = torch.einsum("nmd,mcjd->nmcj", embeddings, self.prototypes.expand(count, -1, -1, -1))
        scores = class_logits(gates, cosines, self.temperature)
        return Evidence(present, embeddings, votes, gates, cosines, *scores)


def prototype_cosines(prototypes: Tensor) -> Tensor:
    """(c, j, c, j): the cosine between two prototypes, as a mean over their parts."""
    return torch.einsum("mcjd,mekd->cjek", prototypes, prototypes) / len(prototypes)
