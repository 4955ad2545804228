"""Asks a language model to choose among fixed options, at once or after writing down its reasoning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from backend.errors import InputError
from backend.methods.contextual_illegality.prompts import THINK
from backend.models.language import LanguageModel, LocalModel, sample
from backend.models.language.decoding import begin
from backend.work import Work, finish, part

THOUGHT_TOKENS = 48
_BATCH_TOKENS = 4096


@dataclass(frozen=True)
class Ask:
    question: str
    instruction: str  # how to answer; the reasoning is written without it, or it would be a bare letter
    options: tuple[str, ...]


@dataclass(frozen=True)
class Choice:
    scores: NDArray[np.float64]  # ln P(option), shape (options,)
    thought: str = ""


def choose(model: LanguageModel, asks: Sequence[Ask], reasoning: bool) -> Work[list[Choice]]:
    """Equal asks are computed once, so the halves of a pair share all steps before the key document."""
    distinct = list(dict.fromkeys(asks))
    thoughts, start = dict.fromkeys(distinct, ""), 0.7 * reasoning

    def score(batch: list[Ask]) -> list[list[float]]:
        prompts = [
            ask.question + f"\nReasoning: {thoughts[ask]}" * reasoning + f"\n{ask.instruction}"
            for ask in batch
        ]
        return _scores(model, prompts, [ask.options for ask in batch])

    if reasoning:
        thoughts = yield from part(_think(model, distinct), 0, start)
    scores = yield from part(_in_batches(model, distinct, score), start, 1)
    if not all(np.isfinite(row).all() for row in scores.values()):
        raise InputError(f"{model.name} gives scores that are not finite. Load it in float32.")
    return [Choice(np.array(scores[ask]), thoughts[ask]) for ask in asks]


def _think(model: LanguageModel, asks: list[Ask]) -> Work[dict[Ask, str]]:
    """Greedy. A local model's batches are large, and drop a row when it ends."""

    def prompts(batch: list[Ask]) -> list[str]:
        return [f"{ask.question}\n{THINK}" for ask in batch]

    def write(batch: list[Ask]) -> list[str]:
        return [reply.text for reply in model.generate(prompts(batch), max_tokens=THOUGHT_TOKENS)]

    if not isinstance(model, LocalModel):
        return (yield from _in_batches(model, asks, write))
    written = yield from sample(model, model.encode(prompts(asks)), max_tokens=THOUGHT_TOKENS, temperature=0)
    return {ask: one.text for ask, one in zip(asks, written, strict=True)}


def _in_batches(
    model: LanguageModel, asks: list[Ask], answer: Callable[[list[Ask]], list[Any]]
) -> Work[dict[Ask, Any]]:
    longest = max((model.count_tokens(ask.question) for ask in asks), default=1)
    size = max(1, min(model.batch, _BATCH_TOKENS // longest))
    answers: dict[Ask, Any] = {}
    for start in range(0, len(asks), size):
        batch = asks[start : start + size]
        answers |= zip(batch, answer(batch), strict=True)
        yield len(answers) / len(asks)
    return answers


def _scores(model: LanguageModel, prompts: list[str], options: list[tuple[str, ...]]) -> list[list[float]]:
    """`score` runs an encoder once for each option. One-token options need only one pass for all."""
    if isinstance(model, LocalModel) and model.module.config.is_encoder_decoder:
        tokens = {text: model.encode_reply(text, complete=False) for row in options for text in row}
        if all(len(ids) == 1 for ids in tokens.values()):
            with torch.inference_mode():
                logits = finish(begin(model, model.encode(prompts), 1)).logits
            rows = zip(logits.float().log_softmax(dim=-1), options, strict=True)
            return [[row[tokens[text][0]].item() for text in texts] for row, texts in rows]
    return model.score(prompts, options)
