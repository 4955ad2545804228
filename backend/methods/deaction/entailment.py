"""The small guards' one backbone: a natural-language-inference model."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray

from backend.errors import InputError
from backend.models import pretrained
from backend.models.hardware import best_device
from backend.models.language.batches import by_length

DEFAULT_JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
Pair = tuple[str, str]  # a premise and a hypothesis
# For each pair, ln P of entailment, neutral and contradiction.
Entails = Callable[[Sequence[Pair]], Sequence[NDArray[np.float64]]]
_LABELS = ("entailment", "neutral", "contradiction")
_MOST_TOKENS, _BATCH_TOKENS = 384, 768


class Entailment:
    """An `Entails`, by name or folder. It reads a pair's first 384 tokens."""

    def __init__(self, name: str = DEFAULT_JUDGE) -> None:
        from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

        labels = {text.lower(): at for at, text in pretrained.load(AutoConfig, name).id2label.items()}
        if not set(_LABELS) <= labels.keys():
            raise InputError(
                f"{name} has no labels for entailment, neutral and contradiction. Choose an NLI model, such "
                f"as {DEFAULT_JUDGE}, or serve a chat model and give its endpoint."
            )
        self._columns = [int(labels[label]) for label in _LABELS]
        self._tokenizer = pretrained.load(AutoTokenizer, name)
        module = pretrained.load_weights(AutoModelForSequenceClassification, name, dtype=torch.float32)
        self._module = module.to(best_device()).eval()

    @torch.inference_mode()
    def __call__(self, pairs: Sequence[Pair]) -> list[NDArray[np.float64]]:
        rows = [self._tokenizer(*pair, truncation=True, max_length=_MOST_TOKENS) for pair in pairs]
        scores = np.zeros((len(pairs), 3))
        for group in by_length([len(row.input_ids) for row in rows], _BATCH_TOKENS):
            batch = self._tokenizer.pad([rows[at] for at in group], return_tensors="pt")
            logits = self._module(**batch.to(self._module.device)).logits
            scores[group] = logits.log_softmax(-1)[:, self._columns].cpu().numpy()
        return list(scores)


shared_entailment = lru_cache(maxsize=1)(Entailment)
