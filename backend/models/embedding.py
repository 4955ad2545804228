"""Sentence embeddings: the mean of an encoder's token states."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

import torch
from torch import Tensor

from backend.models import pretrained
from backend.models.hardware import best_device

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_BATCH, _MOST_TOKENS = 32, 256


class Embeds(Protocol):
    name: str

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors on the CPU, of shape (texts, width)."""


class Embedder:
    """A sentence-transformers model, by name or folder. It reads a text's first 256 tokens."""

    def __init__(self, name: str = DEFAULT_EMBEDDER) -> None:
        from transformers import AutoModel, AutoTokenizer

        self.name = name
        self._tokenizer = pretrained.load(AutoTokenizer, name)
        self._module = pretrained.load_weights(AutoModel, name, dtype=torch.float32).to(best_device()).eval()

    @property
    def parts(self) -> tuple[Any, torch.nn.Module]:
        """The tokenizer and the network. Copy the network before changing it."""
        return self._tokenizer, self._module

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        vectors = torch.empty(len(texts), self._module.config.hidden_size)
        for start in range(0, len(texts), _BATCH):
            rows = order[start : start + _BATCH]
            batch = self._tokenizer(
                [texts[row] for row in rows],
                padding=True,
                truncation=True,
                max_length=_MOST_TOKENS,
                return_tensors="pt",
            ).to(self._module.device)
            states = self._module(**batch).last_hidden_state * batch.attention_mask[..., None]
            vectors[rows] = torch.nn.functional.normalize(states.sum(dim=1), dim=-1).cpu()
        return vectors


def shared_embedder(name: str = DEFAULT_EMBEDDER) -> Embedder:
    """Loaded once for the process."""
    return _loaded(name)


_loaded = lru_cache(maxsize=2)(Embedder)
