"""The set transformer's parts (Lee et al., 2019). States have shape (2B, T, width): sources, then targets."""

import torch
from torch import Tensor, nn


def other(states: Tensor) -> Tensor:
    """Swap each cloud with its partner."""
    return states.roll(len(states) // 2, dims=0)


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class Attention(nn.Module):
    """softmax(QKᵀ / √d) V in each head, from queries (B, Q, width) to a set (B, T, width)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key_value, self.out = (
            nn.Linear(width, outputs, bias=False) for outputs in (width, 2 * width, width)
        )

    def forward(self, queries: Tensor, states: Tensor) -> Tensor:
        q, k, v = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(queries), *self.key_value(states).chunk(2, dim=2))
        )
        mixed = nn.functional.scaled_dot_product_attention(q.expand(len(k), -1, -1, -1), k, v)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Pooling(nn.Module):
    """Learned seeds attend to a set (B, T, width), and give its summary (B, seeds, width)."""

    def __init__(self, width: int, heads: int, seeds: int) -> None:
        super().__init__()
        self.seeds = nn.Parameter(torch.randn(1, seeds, width))
        self.attention = Attention(width, heads)
        self.feed = nn.Sequential(nn.LayerNorm(width), perceptron(width, width, width))
        self.norm = nn.LayerNorm(width)

    def forward(self, states: Tensor) -> Tensor:
        summary = 0.3 * self.seeds + self.attention(self.seeds, states)
        return self.norm(summary + self.feed(summary))


class InducedBlock(nn.Module):
    """Each point attends to its cloud's inducing summary, and to its partner's. The cost is linear in T."""

    def __init__(self, width: int, heads: int, inducing: int, *, cross: bool = True) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.summarise = Pooling(width, heads, inducing)
        self.own = Attention(width, heads)
        self.cross = Attention(width, heads) if cross else None
        self.feed = nn.Sequential(nn.LayerNorm(width), perceptron(width, 2 * width, width))

    def forward(self, states: Tensor) -> Tensor:
        normed = self.norm(states)
        summary = self.summarise(normed)
        states = states + self.own(normed, summary)
        if self.cross is not None:
            states = states + self.cross(normed, other(summary))
        return states + self.feed(states)
