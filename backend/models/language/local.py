"""A transformers model in this process."""

import hashlib
import inspect
import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Literal, Self

import numpy as np
import torch

from backend.errors import InputError
from backend.models import pretrained
from backend.models.hardware import best_device, has_fast_bfloat16
from backend.models.language.batches import generate_in_batches, score_in_batches
from backend.models.language.interface import DEFAULT_MODEL, Message, Prompt, Reply, messages_of, transcript
from backend.models.language.tree import Pair, score_as_tree

Precision = Literal["auto", "float32", "bfloat16"]


class LocalModel:
    """Satisfies `LanguageModel`. For hidden states or gradients, use `module` and `tokenizer`."""

    batch = 16

    def __init__(self, module: Any, tokenizer: Any, name: str = "") -> None:
        self.module, self.tokenizer = module.eval(), tokenizer
        self.name = name or module.name_or_path or type(module).__name__
        config = module.config.get_text_config()
        self.context: int | None = getattr(config, "max_position_embeddings", None)
        self._window = getattr(config, "sliding_window", None) or math.inf
        if getattr(config, "window_size", None):  # GPT-Neo's window counts a tree's nodes, not their depths
            self._window = 0
        self._is_chat = bool(tokenizer.chat_template)
        # Without a template, an answer follows a space and ends with its line.
        self._is_document = not self._is_chat and not module.config.is_encoder_decoder
        ends = [tokenizer.eos_token_id, *np.ravel(module.generation_config.eos_token_id).tolist()]
        own = self._plain_tokens("\n")[-1:] if self._is_document else self._end_of_turn()
        self.ends = own + [token for token in ends if token is not None]

    @classmethod
    def load(cls, name: str = DEFAULT_MODEL, precision: Precision = "auto") -> Self:
        """A model by name or folder, on the best device. `auto` is bfloat16 where that is fast."""
        from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

        device, config = best_device(), pretrained.load(AutoConfig, name)
        if not config.is_encoder_decoder and not any(
            kind.endswith(("CausalLM", "LMHeadModel", "ConditionalGeneration"))
            for kind in config.architectures or ["CausalLM"]
        ):
            raise InputError(f"{name} cannot write text. Choose a language model, such as {DEFAULT_MODEL}.")
        halved = precision == "bfloat16" or (precision == "auto" and has_fast_bfloat16(device))
        loader = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        module = pretrained.load_weights(loader, name, dtype=torch.bfloat16 if halved else torch.float32)
        return cls(module.to(device), pretrained.load(AutoTokenizer, name), name)

    @property
    def identity(self) -> str:
        """The name, and a sample of every weight, so that a retrained model does not meet old answers."""
        digest = hashlib.sha256(f"{len(self.tokenizer)} {self.tokenizer.chat_template}".encode())
        samples = [
            part.detach().flatten()[:: max(1, part.numel() // 61)] for part in self.module.parameters()
        ]
        digest.update(torch.cat([sample.float() for sample in samples]).cpu().numpy().tobytes())
        return f"{self.name} {self.module.dtype} {digest.hexdigest()[:16]}"

    def render(self, prompt: Prompt) -> str:
        if not self._is_chat:
            return transcript(prompt)
        from jinja2 import TemplateError

        messages = messages_of(prompt)
        for attempt in (messages, _without_system_role(messages)):
            try:
                return self.tokenizer.apply_chat_template(
                    attempt, tokenize=False, add_generation_prompt=True, enable_thinking=False
                )
            except TemplateError as error:
                refusal = pretrained.first_line(error)
        raise InputError(f"The chat template of {self.name} refuses the prompt: {refusal} Use another model.")

    def count_tokens(self, text: str) -> int:
        return len(self._plain_tokens(text))

    def score(
        self, prompts: Sequence[Prompt], continuations: Sequence[Sequence[str]], *, complete: bool = False
    ) -> list[list[float]]:
        distinct = {text for texts in continuations for text in texts}
        tokens = {text: self.encode_reply(text, complete) for text in distinct}
        if not all(tokens.values()):
            raise InputError("A continuation is empty. Give it some text.")
        pairs = [
            (ids, tokens[text])
            for ids, texts in zip(self.encode(prompts), continuations, strict=True)
            for text in texts
        ]
        longest = max((len(ids) + len(rest) for ids, rest in pairs), default=0)
        self.check_fits(longest)
        scorer = score_as_tree if self.takes_trees(longest) else score_in_batches
        totals = iter(scorer(self.module, pairs).tolist())
        return [list(islice(totals, len(texts))) for texts in continuations]

    def generate(
        self, prompts: Sequence[Prompt], *, max_tokens: int = 32, temperature: float = 0.0, seed: int = 0
    ) -> list[Reply]:
        encoded = self.encode(prompts)
        self.check_fits(max(map(len, encoded), default=0) + max_tokens)
        replies = []
        for ids in generate_in_batches(self.module, encoded, self.ends, max_tokens, temperature, seed):
            end = next((at for at, token in enumerate(ids) if token in self.ends), None)
            text = self.tokenizer.decode(ids[:end], skip_special_tokens=True)
            replies.append(Reply(text.strip(), truncated=end is None))
        return replies

    def takes_trees(self, longest: int) -> bool:
        """Whether sequences of up to `longest` tokens can be fed as one prefix tree."""
        return 0 < longest <= self._window and self._honours_masks

    @cached_property
    def _honours_masks(self) -> bool:
        """Whether the architecture honours explicit positions and masks. It is tried on a few tokens."""
        takes = inspect.signature(self.module.forward).parameters
        if self.module.config.is_encoder_decoder or not {"position_ids", "logits_to_keep"} <= takes.keys():
            return False
        pairs: list[Pair] = [([5, 6, 7], [8, 9]), ([5, 6, 10], [11, 12]), ([5, 13], [14])]
        try:
            found = score_as_tree(self.module, pairs, chunk=4)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):  # a cache of its own
            return False
        tolerance = 1e-4 if self.module.dtype == torch.float32 else 0.05
        return np.allclose(found, score_in_batches(self.module, pairs), rtol=tolerance)

    def _end_of_turn(self) -> list[int]:
        """The special token that the chat template puts after an answer. It need not be the end of text."""
        if not self._is_chat:
            return []
        turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "§"}]
        after = self.tokenizer.apply_chat_template(turns, tokenize=False).rpartition("§")[2]
        return [token for token in self._plain_tokens(after) if token in self.tokenizer.added_tokens_decoder][
            :1
        ]

    def encode(self, prompts: Sequence[Prompt]) -> list[list[int]]:
        """Each prompt's tokens, in the model's chat template."""
        texts = [self.render(prompt) for prompt in prompts]
        return self.tokenizer(texts, add_special_tokens=not self._is_chat).input_ids if texts else []

    def encode_reply(self, text: str, complete: bool = True) -> list[int]:
        """A reply's tokens. A complete one closes with an end token, which a cut-off one must not get."""
        return self._plain_tokens(" " * self._is_document + text) + self.ends[:1] * complete

    def _plain_tokens(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def check_fits(self, tokens: int) -> None:
        if self.context and tokens > self.context:
            raise InputError(
                f"A prompt and its answer have {tokens:,} tokens, and {self.name} reads {self.context:,}. "
                "Shorten the text, or use a model with a longer context."
            )


def shared_model(name: str, precision: Precision | None = None) -> LocalModel:
    """Loaded once for the process. By default it is float32 on a CPU, since losses subtract large sums."""
    precision = precision or ("auto" if best_device().type == "cuda" else "float32")
    if precision == "auto":
        precision = "bfloat16" if has_fast_bfloat16(best_device()) else "float32"
    return _loaded(name, precision)


@lru_cache(maxsize=2)
def _loaded(name: str, precision: Precision) -> LocalModel:
    return LocalModel.load(name, precision)


def _without_system_role(messages: list[Message]) -> list[Message]:
    """Some templates know no system message, so it goes before the user's first."""
    if len(messages) < 2 or messages[0]["role"] != "system":
        return messages
    first, second, *rest = messages
    return [{"role": second["role"], "content": f"{first['content']}\n\n{second['content']}"}, *rest]
