"""What CAMP adds to the classification loss. Axes are as in `network`."""

from dataclasses import astuple, dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from backend.errors import InputError
from backend.methods.camp.network import Evidence, PrototypeHead, prototype_cosines
from backend.methods.camp.transport import sinkhorn_divergence

SAME_CLASS_COSINE, OTHER_CLASS_COSINE = 0.7, 0.2


@dataclass(frozen=True)
class Constraints:
    """The weight of each term. `agreement` is no part of CAMP: an ablation uses it in place of transport."""

    transport: float = 0.1
    geometry: float = 1.0
    assignment: float = 0.1
    anchoring: float = 0.1
    agreement: float = 0.0

    def __post_init__(self) -> None:
        if not all(weight >= 0 for weight in astuple(self)):
            raise InputError(f"{self} has a weight below 0. Use 0 to switch a term off.")

    def scaled(self, factor: float) -> "Constraints":
        return Constraints(*(factor * weight for weight in astuple(self)))

    def loss(self, head: PrototypeHead, evidence: Evidence, labels: Tensor) -> Tensor:
        prototypes = head.prototypes
        cosines = prototype_cosines(prototypes)
        terms = (
            (self.transport, lambda: transport_loss(evidence, labels, cosines, head.temperature)),
            (self.geometry, lambda: geometry_loss(cosines)),
            (self.assignment, lambda: assignment_loss(evidence, labels, head.temperature)),
            (self.anchoring, lambda: anchoring_loss(evidence, labels)),
            (self.agreement, lambda: agreement_loss(evidence)),
        )
        return sum((weight * term() for weight, term in terms if weight), cosines.new_zeros(()))


NO_CONSTRAINTS = Constraints().scaled(0)


def class_evidence(evidence: Evidence, labels: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """u_mc = the mean over class c's cases of softmax_j(⟨z_m, p_cjm⟩ / t): how m uses the class's prototypes.

    Returns u (m, c, j), and the number of cases behind each (m, c).
    """
    members = one_hot(labels, evidence.logits.shape[1])[:, None, :] * evidence.present[:, :, None]
    counts = members.sum(dim=0)
    uses = (evidence.cosines / temperature).softmax(dim=-1) * members[..., None]
    return uses.sum(dim=0) / counts.clamp(min=1)[..., None], counts


def transport_costs(cosines: Tensor) -> Tensor:
    """(c, j, j): 1 − cosine, between the prototypes of each class."""
    return (1 - cosines.diagonal(dim1=0, dim2=2).permute(2, 0, 1)).clamp(min=0)


def transport_loss(evidence: Evidence, labels: Tensor, cosines: Tensor, temperature: float) -> Tensor:
    """The mean of S(u_mc, u_m'c) over classes and pairs of modalities. One case's modalities may disagree."""
    uses, counts = class_evidence(evidence, labels, temperature)
    first, second = torch.triu_indices(len(uses), len(uses), offset=1, device=uses.device)
    seen = (counts[first] > 0) & (counts[second] > 0)
    if not seen.any():
        return uses.new_zeros(())
    costs = transport_costs(cosines).expand(len(first), -1, -1, -1)
    return sinkhorn_divergence(uses[first][seen], uses[second][seen], costs[seen]).mean()


def geometry_loss(cosines: Tensor) -> Tensor:
    """mean relu(cos − 0.7)² over pairs within a class, plus mean relu(cos − 0.2)² over the other pairs."""
    classes, each = cosines.shape[:2]
    same_class = torch.eye(classes, device=cosines.device)[:, None, :, None]
    siblings = same_class * (1 - torch.eye(each, device=cosines.device))[None, :, None, :]
    within = ((cosines - SAME_CLASS_COSINE).relu().square() * siblings).sum()
    between = ((cosines - OTHER_CLASS_COSINE).relu().square() * (1 - same_class)).sum()
    return within / max(1, classes * each * (each - 1)) + between / (classes * (classes - 1) * each**2)


def assignment_loss(evidence: Evidence, labels: Tensor, temperature: float) -> Tensor:
    """The mean over classes of KL(v_c | uniform), where v_c is the class's mean of softmax_j(s_cj / t)."""
    members = one_hot(labels, evidence.logits.shape[1])
    counts = members.sum(dim=0)
    uses = ((evidence.similarities / temperature).softmax(dim=-1) * members[..., None]).sum(dim=0)
    uses = uses[counts > 0] / counts[counts > 0, None]
    return (uses * (uses * uses.shape[1]).clamp(min=1e-12).log()).sum(dim=1).mean()


def anchoring_loss(evidence: Evidence, labels: Tensor) -> Tensor:
    """The mean over prototypes of 1 − s_cj for the likest case of class c, so each has a real example."""
    members = one_hot(labels, evidence.logits.shape[1]).bool()
    likest = evidence.similarities.masked_fill(~members[..., None], -1).amax(dim=0)
    return (1 - likest[members.any(dim=0)]).mean()


def agreement_loss(evidence: Evidence) -> Tensor:
    """The mean of |z_m − z_m'|² within each case, which treats the modalities as views of one thing."""
    z, present = evidence.embeddings, evidence.present
    pairs = (present[:, :, None] & present[:, None, :]).triu(diagonal=1)
    return ((2 - 2 * z @ z.mT) * pairs).sum() / pairs.sum().clamp(min=1)
