"""The sequence-to-sequence model G, in its two roles: rewriting a query, and refining a response."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from torch import nn

from backend.data.conversations import Turn
from backend.errors import InputError
from backend.installation import WEIGHTS
from backend.methods.dualreform.encoder_cache import EncoderCache
from backend.models.language import LocalModel, sample
from backend.training.preferences import Lora, Policy
from backend.work import Work, part

DEFAULT_MODEL = "google/flan-t5-small"
SHIPPED = WEIGHTS / "dualreform"
CONTEXT_TOKENS, LONGEST_QUERY = 160, 64
_RESPONSE_WORDS, _QUOTED_LETTERS, _ADDED_TOKENS, _WRITTEN_AT_ONCE = 20, 100, 16, 24
REQUEST = "Input: Rewrite this question with its topic: {}\nOutput:"
TEMPLATE = "Can you tell me more about it ({})?"


@dataclass(frozen=True)
class Prompt:
    tokens: tuple[int, ...]
    dropped: int  # the oldest exchanges, which did not fit


def as_question(response: str, template: bool = True) -> str:
    """T(a): the start of a response, worded as a query that the rewriter can make self-contained."""
    start = response if len(response) <= _QUOTED_LETTERS else response[:_QUOTED_LETTERS].rsplit(" ", 1)[0]
    return TEMPLATE.format(start.rstrip(".")) if template else start


class Rewriter:
    """An encoder-decoder with a LoRA adapter on its decoder. The model that it is given never changes.

    Args:
        adapter: A folder or a zip in peft's format to start from. Without one the adapter starts at zero.
        context: The most tokens in a prompt. The oldest exchanges are dropped to fit.
    """

    def __init__(
        self,
        model: LocalModel,
        adapter: Path | bytes | None = None,
        *,
        context: int = CONTEXT_TOKENS,
        seed: int = 0,
    ) -> None:
        if not model.module.config.is_encoder_decoder:
            raise InputError(
                f"{model.name} is not a sequence-to-sequence model. Choose one such as {DEFAULT_MODEL}."
            )
        self.context, self._cache = context, EncoderCache(model.module.get_encoder())
        self._hold(Policy.open(model, adapter) if adapter else Policy(model, _decoder_lora(model), seed))

    def _hold(self, policy: Policy) -> None:
        self.policy, encoder = policy, policy.module.get_encoder()
        if not any(weight.requires_grad for weight in encoder.parameters()):
            encoder.forward = self._cache

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.context, twin._cache = self.context, self._cache
        twin._hold(self.policy.copy())
        return twin

    def can_rewrite(self, turn: Turn) -> bool:
        """Not an opening query, a very long one, or one with letters that the model cannot write."""
        tokens, unknown = self._tokens(turn.query), self.policy.tokenizer.unk_token_id
        return bool(turn.history) and len(tokens) <= LONGEST_QUERY and unknown not in tokens

    def prompt(self, turn: Turn) -> Prompt:
        """The earlier queries, the start of the last response, and the query. Never its own response."""
        last = " ".join(turn.history[-1][1].split()[:_RESPONSE_WORDS]) if turn.history else ""
        asked = [self._tokens(f"Q: {query}")[:LONGEST_QUERY] for query, _ in turn.history]
        answered = self._tokens(f"A: {last}")[: 2 * _RESPONSE_WORDS] if last else []
        request = self.policy.tokenizer(REQUEST.format(turn.query)).input_ids
        while asked and sum(map(len, asked)) + len(answered) + len(request) > self.context:
            asked.pop(0)
        history = [token for part in [*asked, answered] for token in part] if asked else []
        return Prompt((*history, *request), len(turn.history) - len(asked))

    def _tokens(self, text: str) -> list[int]:
        return self.policy.encode_reply(text, complete=False)

    def rewrite(self, turns: Sequence[Turn], temperature: float = 0.0, seed: int = 0) -> Work[list[str]]:
        """G(H, x) for each turn, or the query itself if there is nothing to rewrite or G writes nothing."""
        texts = [turn.query for turn in turns]
        lengths = {
            at: len(self._tokens(turn.query)) for at, turn in enumerate(turns) if self.can_rewrite(turn)
        }
        order = sorted(lengths, key=lengths.__getitem__)
        for start in range(0, len(order), _WRITTEN_AT_ONCE):
            rows = order[start : start + _WRITTEN_AT_ONCE]
            work = sample(
                self.policy,
                [self.prompt(turns[at]).tokens for at in rows],
                max_tokens=lengths[rows[-1]] + _ADDED_TOKENS,
                temperature=temperature,
                top_p=0.8,
                seed=[seed, start],
            )
            written = yield from part(work, start / len(order), (start + len(rows)) / len(order))
            for at, reply in zip(rows, written, strict=True):
                # Cut to its own length, so that a rewrite does not depend on the others in its batch.
                tokens = reply.tokens[: lengths[at] + _ADDED_TOKENS]
                texts[at] = (
                    self.policy.tokenizer.decode(tokens, skip_special_tokens=True).strip() or texts[at]
                )
        return texts

    def refine(self, turns: Sequence[Turn], template: bool = True) -> Work[list[str]]:
        """G(H + x + a, T(a)) for each turn: the same weights, asked about the response."""
        return self.rewrite(
            [
                Turn((*turn.history, (turn.query, turn.response)), as_question(turn.response, template))
                for turn in turns
            ]
        )


def _decoder_lora(model: LocalModel) -> Lora:
    inside = set(model.module.get_decoder().modules())
    layers = model.module.named_modules()
    return Lora(layers=[name for name, layer in layers if layer in inside and isinstance(layer, nn.Linear)])
