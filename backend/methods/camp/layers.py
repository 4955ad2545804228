"""The parts that CAMP and the neural baselines share. All randomness comes from the caller's generator."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from backend.methods.camp.cases import Cases

CLIP = 5.0  # standard deviations
WIDE = 100  # A modality with more features is an embedding or a picture, and easy to memorise.


class Standardize(nn.Module):
    """Centres and scales each modality's features by the training cases. A missing case becomes zero.

    A wide modality's features share one scale, so that a nearly constant pixel is not blown up.
    In training they get Gaussian noise, of `noise` times that scale.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, train: Cases, noise: float = 0.0, generator: torch.Generator | None = None) -> None:
        super().__init__()
        seen = [values[train.present[:, m]] for m, values in enumerate(train.features.values())]
        self.register_buffer("mean", torch.cat([x.mean(dim=0) for x in seen]))
        self.register_buffer("scale", torch.cat([_scales(x) for x in seen]))
        self.widths, self.noise, self.generator = [x.shape[1] for x in seen], noise, generator

    def one(self, m: int, features: Tensor, present: Tensor) -> Tensor:
        """Modality m's features (cases, width), given `present` (cases, modalities)."""
        mean, scale = self.mean.split(self.widths)[m], self.scale.split(self.widths)[m]
        scaled = ((features.to(mean.device) - mean) * scale).clamp(-CLIP, CLIP)
        if self.training and self.noise and self.widths[m] > WIDE:
            scaled = scaled + self.noise * torch.randn(scaled.shape, generator=self.generator).to(scaled)
        return scaled * present[:, m, None].to(scaled)

    def forward(self, features: Sequence[Tensor], present: Tensor) -> list[Tensor]:
        return [self.one(m, values, present) for m, values in enumerate(features)]


def _scales(seen: Tensor) -> Tensor:
    """1 / spread for each feature of (cases, width), and 0 for a constant one."""
    variance = seen.double().var(dim=0, correction=0)
    variance = variance.mean() if seen.shape[1] > WIDE else variance
    return torch.where(seen.amax(dim=0) > seen.amin(dim=0), variance.rsqrt(), 0).float()


class Join(Standardize):
    """The standardised modalities side by side, and a flag for each missing one, as a list of one tensor.

    A wide modality is scaled down, or its hundreds of features would drown a table's few.
    """

    JOINED_VARIANCE = 3.0  # of all of a wide modality's features together

    def forward(self, features: Sequence[Tensor], present: Tensor) -> list[Tensor]:
        parts = [
            part * (self.JOINED_VARIANCE / width) ** 0.5 if width > WIDE else part
            for part, width in zip(super().forward(features, present), self.widths, strict=True)
        ]
        return [torch.cat([*parts, (~present).to(parts[0])], dim=1)]


def linear(inputs: int, outputs: int, generator: torch.Generator) -> nn.Linear:
    """Initialised as torch does it."""
    layer = nn.Linear(inputs, outputs, device="meta")
    for name, empty in list(layer.named_parameters()):
        values = (2 * torch.rand(empty.shape, generator=generator) - 1) / inputs**0.5
        setattr(layer, name, nn.Parameter(values))
    return layer


class Perceptron(nn.Module):
    """One hidden layer. In training, a share `dropout` of the hidden units is dropped."""

    def __init__(self, sizes: tuple[int, int, int], dropout: float, generator: torch.Generator) -> None:
        super().__init__()
        self.first, self.second = linear(*sizes[:2], generator), linear(*sizes[1:], generator)
        self.dropout, self.generator = dropout, generator

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.first(features).relu()
        if self.training and self.dropout:
            kept = torch.rand(hidden.shape, generator=self.generator) >= self.dropout
            hidden = hidden * (kept / (1 - self.dropout)).to(hidden)
        return self.second(hidden)


def drop_modalities(present: Tensor, chance: float, generator: torch.Generator) -> Tensor:
    """Hide each of (cases, modalities) with this chance, but never all of a case's."""
    kept = present & (torch.rand(present.shape, generator=generator) >= chance).to(present.device)
    return torch.where(kept.any(dim=1, keepdim=True), kept, present)
