"""The transformer block that the planner, the local encoder and both diffusion transformers share."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

HEADS = 4
_HIDDEN = -1e4  # the logit of a key that may not be seen


@dataclass
class Cache:
    """What a block keeps between calls: the keys and values within reach, the prompt's, and its bias."""

    own: Tensor | None = None
    prompt: Tensor | None = None
    bias: Tensor | None = None


@dataclass(frozen=True)
class Prompt:
    states: Tensor  # (B, L, width)
    present: Tensor  # (B, L), false for padding


def attend(queries: Tensor, keys_values: Tensor, bias: Tensor) -> Tensor:
    """softmax(q·k / √d + bias)·v, for (B, Q, width), (B, K, 2·width) and a bias (B, HEADS, Q, K)."""
    query = queries.unflatten(-1, (HEADS, -1)).transpose(1, 2)
    key, value = keys_values.unflatten(-1, (2, HEADS, -1)).permute(2, 0, 3, 1, 4)
    query = query * query.shape[-1] ** -0.5
    if key.shape[2] <= 4:  # a matrix product's set-up would cost more than its arithmetic
        weights = ((query[..., None, :] * key[:, :, None]).sum(-1) + bias).softmax(-1)
        mixed = (weights[..., None] * value[:, :, None]).sum(-2)
    else:
        mixed = (query @ key.mT + bias).softmax(-1).to(value.dtype) @ value
    return mixed.transpose(1, 2).flatten(2)


class Block(nn.Module):
    """Self-attention, optional cross-attention to a prompt, and a feed-forward layer.

    Positions enter as a learned bias on the offset between tokens. A causal block sees `reach` tokens
    back and no further, so its cache and its time per step are bounded. With `modulated`, a condition
    shifts, scales and gates both layers (adaptive layer norm).
    """

    def __init__(
        self, width: int, reach: int, *, causal: bool = False, cross: bool = False, modulated: bool = False
    ) -> None:
        super().__init__()
        self.reach, self.causal = reach, causal
        offsets = torch.arange(-reach, reach + 1).abs()
        self.offset_bias = nn.Parameter(-offsets * 0.5 ** torch.arange(HEADS)[:, None] * 4 / reach)
        self.project, self.merge = nn.Linear(width, 3 * width), zeroed(width, width)
        self.feed = nn.Sequential(nn.Linear(width, 3 * width), nn.SiLU(), zeroed(3 * width, width))
        self.cross = (
            nn.ModuleList([nn.Linear(width, width), nn.Linear(width, 2 * width), zeroed(width, width)])
            if cross
            else None
        )
        self.modulation = zeroed(width, 6 * width) if modulated else None

    def forward(
        self,
        tokens: Tensor,
        *,
        present: Tensor | None = None,
        prompt: Prompt | None = None,
        condition: Tensor | None = None,
        cache: Cache | None = None,
    ) -> Tensor:
        """`tokens` is (B, T, width), `present` (B, T), and `condition` (B, 1 or T, width)."""
        cache = cache or Cache()
        changes = self.modulation(condition).chunk(6, -1) if self.modulation is not None else ()
        first, second = changes[:3], changes[3:]
        width = tokens.shape[-1]
        queries, own = self.project(_modulated(tokens, first)).split([width, 2 * width], -1)
        own = own if cache.own is None else torch.cat([cache.own, own], 1)
        if self.causal:
            cache.own = own[:, -self.reach :]
        if cache.bias is None or cache.bias.shape[1:] != (tokens.shape[1], own.shape[1]):
            cache.bias = self._bias(tokens.shape[1], own.shape[1])
        bias = cache.bias if present is None else cache.bias + _only(present)
        tokens = _added(tokens, self.merge(attend(queries, own, bias)), first)
        if self.cross is not None and prompt is not None:
            ask, read, merge = self.cross
            cache.prompt = read(prompt.states) if cache.prompt is None else cache.prompt
            tokens = tokens + merge(attend(ask(normed(tokens)), cache.prompt, _only(prompt.present)))
        return _added(tokens, self.feed(_modulated(tokens, second)), second)

    def _bias(self, queries: int, keys: int) -> Tensor:
        """(HEADS, queries, keys). The queries are the last of the keys."""
        places = torch.arange(keys, device=self.offset_bias.device)
        offset = places - places[keys - queries :, None]
        bias = self.offset_bias[:, offset.clamp(-self.reach, self.reach) + self.reach]
        return bias.masked_fill((offset > 0) | (offset < -self.reach), _HIDDEN) if self.causal else bias


def normed(tokens: Tensor) -> Tensor:
    return functional.layer_norm(tokens, tokens.shape[-1:])


def zeroed(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts by adding nothing."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def waves(share: Tensor, count: int) -> Tensor:
    """sin(πk·x) and cos(πk·x) for k = 1 … count: (...) to (..., 2·count)."""
    angle = torch.pi * share[..., None] * torch.arange(1, count + 1, device=share.device)
    return torch.cat([angle.sin(), angle.cos()], -1)


def _only(present: Tensor) -> Tensor:
    return torch.where(present, 0.0, _HIDDEN)[:, None, None]


def _modulated(tokens: Tensor, change: tuple[Tensor, ...]) -> Tensor:
    """`change` is a shift, a scale and a gate, or empty."""
    return torch.addcmul(change[0], normed(tokens), 1 + change[1]) if change else normed(tokens)


def _added(tokens: Tensor, update: Tensor, change: tuple[Tensor, ...]) -> Tensor:
    return torch.addcmul(tokens, update, 1 + change[2]) if change else tokens + update
