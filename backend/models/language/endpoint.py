"""A model behind an OpenAI-compatible chat endpoint: llama.cpp, Ollama, vLLM or a hosted service."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from backend.errors import InputError
from backend.models.language.conversation import Json, Turn, calls_in
from backend.models.language.interface import Prompt, Reply, messages_of, transcript
from backend.models.language.replies import scores_from_logprobs, scores_from_text
from backend.models.language.transport import RefusedError, Transport

_ALTERNATIVES = 20  # the most that the API gives
_SPARE_TOKENS, _THINKING_TOKENS = 12, 2048
_MOST_EMPTY = 20
_THOUGHTS = re.compile(r"^\s*<think>.*?(?:</think>|$)", re.DOTALL)


class EndpointModel:
    """Satisfies `LanguageModel` and `Conversational`, with one request for each prompt.

    Args:
        key: By default LIVEPAPER_API_KEY, or for OpenAI's own address OPENAI_API_KEY.
        backoff: The first wait before a retry, in seconds. It doubles, and `Retry-After` overrides it.
    """

    context: int | None = None
    batch = 1  # so that a fault never loses a call that was paid for

    def __init__(
        self,
        url: str,
        name: str,
        *,
        key: str | None = None,
        timeout: float = 120.0,
        retries: int = 4,
        backoff: float = 0.5,
    ) -> None:
        self._transport = Transport(url, key, timeout, retries, backoff)
        self.name, self.identity = name, f"{name} at {self._transport.url}"
        self._unsupported: set[str] = set()
        self._oddities: Counter[str] = Counter()
        self._thinking_room = self._empty_in_a_row = 0

    @property
    def notes(self) -> list[str]:
        """What a report should say about the replies so far."""
        return [f"{count:,} of the endpoint's replies {what}." for what, count in self._oddities.items()]

    def render(self, prompt: Prompt) -> str:
        return transcript(prompt)

    def count_tokens(self, text: str) -> int:
        """An estimate on the high side, since the server's tokenizer is unknown."""
        return -(-len(text.encode()) // 3)

    def score(
        self, prompts: Sequence[Prompt], continuations: Sequence[Sequence[str]], *, complete: bool = False
    ) -> list[list[float]]:
        """From the greedy reply and its alternatives, or else from its text. See `replies.py`."""
        pairs = zip(prompts, continuations, strict=True)
        return [self._score(prompt, texts, complete) for prompt, texts in pairs]

    def generate(
        self, prompts: Sequence[Prompt], *, max_tokens: int = 32, temperature: float = 0.0, seed: int = 0
    ) -> list[Reply]:
        options = {"max_tokens": max_tokens, "temperature": temperature} | (
            {"seed": seed} if temperature else {}
        )
        return [self._answer(messages_of(prompt), options)[0] for prompt in prompts]

    def converse(
        self, messages: Sequence[Mapping[str, Any]], *, tools: Sequence[Json] = (), max_tokens: int = 512
    ) -> Turn:
        """The greedy next turn, with its tool calls. A server that refuses the tools ends the run."""
        options = {"max_tokens": max_tokens, "temperature": 0} | ({"tools": list(tools)} if tools else {})
        reply, choice = self._answer(messages, options)
        return Turn(reply.text, calls_in(choice["message"]), reply.truncated)

    def _score(self, prompt: Prompt, texts: Sequence[str], complete: bool) -> list[float]:
        most = max(map(self.count_tokens, texts), default=0) + _SPARE_TOKENS
        options = {"max_tokens": most, "temperature": 0, "logprobs": True, "top_logprobs": _ALTERNATIVES}
        reply, choice = self._answer(messages_of(prompt), options)
        named = scores_from_text(reply.text, texts, complete=complete)
        try:
            steps: Any = choice["logprobs"]["content"] or None
            scores = scores_from_logprobs(steps, texts)
        except (AttributeError, KeyError, OverflowError, TypeError):
            self._oddities["had no log-probabilities, and were scored by their text"] += 1
            return named
        spoken = "".join(step["token"] for step in steps).strip().casefold()
        if 0 in named:  # "The label is X" names its answer late, where the first tokens do not show it
            return scores if spoken.startswith(texts[named.index(0)].casefold()) else named
        runs_on = complete and len(texts) == 1 and spoken.startswith(texts[0].casefold())
        return named if runs_on else scores

    def _answer(self, messages: Sequence[Mapping[str, Any]], options: Json) -> tuple[Reply, Json]:
        """A model that spends its tokens on reasoning gets room for that, from then on."""
        choice = self._ask(messages, options | {"max_tokens": options["max_tokens"] + self._thinking_room})
        content = choice["message"].get("content")
        if isinstance(content, list):
            content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
        reply = Reply(_THOUGHTS.sub("", str(content or "")).strip(), choice.get("finish_reason") == "length")
        empty = not reply.text and not choice["message"].get("tool_calls")
        if reply.truncated and empty and not self._thinking_room:
            self._thinking_room = _THINKING_TOKENS
            return self._answer(messages, options)
        self._empty_in_a_row = self._empty_in_a_row + 1 if empty else 0
        if self._empty_in_a_row >= _MOST_EMPTY:
            raise InputError(
                f"{self.identity} sent {_MOST_EMPTY} empty replies in a row. Check that it is a chat model, "
                "and turn its reasoning down."
            )
        if empty or reply.truncated:
            self._oddities["were empty" if empty else "were cut off at the token limit"] += 1
        if "temperature" in self._unsupported:
            self._oddities["were sampled, since it refuses a temperature"] += 1
        return reply, choice

    def _ask(self, messages: Sequence[Mapping[str, Any]], options: Json) -> Json:
        """An option that the server refuses by name is left out from then on."""
        body = {name: value for name, value in options.items() if name not in self._unsupported}
        if "max_tokens" in self._unsupported:
            body["max_completion_tokens"] = options["max_tokens"]
        try:
            return self._transport.choice({"model": self.name, "messages": list(messages), **body})
        except RefusedError as error:
            reason = error.reason.lower()
            named = {name for name in body if name.removeprefix("top_") in reason} & options.keys()
            named.discard("tools")  # without them, an agent would seem to have chosen to do nothing
            if "max_completion_tokens" not in reason:
                named.discard("max_tokens")
            if not named:
                raise
            self._unsupported |= named
            return self._ask(messages, options)
