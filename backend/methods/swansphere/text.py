"""Prompts as token states of a frozen FLAN-T5 encoder, whitened."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from backend.errors import InputError
from backend.models import pretrained

ENCODER = "google/flan-t5-small"
TEXT_TOKENS, TEXT_WIDTH = 48, 256
_ENCODER_WIDTH = 512


class TextEncoder(nn.Module):
    """Holds only the whitening. T5 itself loads on first use, and is shared by the process."""

    mean: Tensor
    axes: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(_ENCODER_WIDTH))
        self.register_buffer("axes", torch.eye(_ENCODER_WIDTH, TEXT_WIDTH))

    def forward(self, prompts: Sequence[str], cut: bool = False) -> tuple[Tensor, Tensor]:
        """States (B, L, TEXT_WIDTH), and which of them are not padding, (B, L). An empty prompt has none."""
        states, present = self._raw(prompts, cut)
        return (states - self.mean) @ self.axes * present[..., None], present

    def fit(self, prompts: Sequence[str]) -> None:
        """Keep the principal axes of these prompts' states, each scaled to about unit variance."""
        parts = [self._raw(prompts[start : start + 64], cut=True) for start in range(0, len(prompts), 64)]
        sample = torch.cat([states[present] for states, present in parts]).float().cpu()
        variances, axes = torch.linalg.eigh(sample.T.cov(correction=0))
        whitening = axes * (variances.clamp(min=0) + 0.1 * variances.mean() + 1e-8).rsqrt()
        self.mean.copy_(sample.mean(0).half())  # as the weight file will round them
        self.axes.copy_(whitening[:, -TEXT_WIDTH:].half())

    @torch.no_grad()
    def _raw(self, prompts: Sequence[str], cut: bool) -> tuple[Tensor, Tensor]:
        texts = [" ".join(prompt.lower().split()) for prompt in prompts]
        if not any(texts):
            nothing = self.mean.new_zeros(len(texts), 0, _ENCODER_WIDTH)
            return nothing, nothing[..., 0].bool()
        tokenizer, model = _t5(self.mean.device)
        limit: dict[str, Any] = {"truncation": True, "max_length": TEXT_TOKENS} if cut else {}
        batch = tokenizer(texts, padding=True, return_tensors="pt", **limit).to(self.mean.device)
        if (tokens := batch.input_ids.shape[1]) > TEXT_TOKENS:
            raise InputError(
                f"The prompt has {tokens - 1} tokens, and the generator reads {TEXT_TOKENS - 1}. "
                "Shorten it to about 30 words."
            )
        given = torch.tensor([bool(text) for text in texts], device=self.mean.device)
        return model(**batch).last_hidden_state, batch.attention_mask.bool() & given[:, None]


@lru_cache(maxsize=1)
def _t5(device: torch.device) -> tuple[Any, Any]:
    from transformers import AutoTokenizer, T5EncoderModel

    model = pretrained.load_weights(T5EncoderModel, ENCODER).to(device).eval().requires_grad_(False)
    return pretrained.load(AutoTokenizer, ENCODER), model
