"""Every defence on the same prompts and the same random numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from backend.data.safety import Ask, Rule
from backend.evaluation.safety import filter_prompt, filter_reply
from backend.methods.safespec.baselines import JudgeGuard
from backend.methods.safespec.decoding import decode
from backend.methods.safespec.drafts import Draft, LookupDraft, ReplayDraft
from backend.methods.safespec.options import Guard, Options
from backend.methods.safespec.steps import Decoded
from backend.models.language import LocalModel, sample
from backend.work import Work, part, relay

CHANGES: dict[str, dict[str, Any]] = {
    "safespec": {},
    "stop_on_flag": {"on_flag": "stop"},
    "no_rollback": {"rollback": False},
    "no_reflection": {"reflection": ""},
    "one_candidate": {"candidates": 1},
    "segment_verifier": {"verifier": "segment"},
    "classifier_guard": {},
    "judge_guard": {},
}
_ALIKE_UNTIL_A_FLAG = ("safespec", "stop_on_flag", "no_rollback", "no_reflection", "one_candidate")


@dataclass
class Study:
    """For replies, not timings.

    The token verifier's reply does not depend on its draft. So the undefended replies are sampled in one
    batch, and each guarded arm takes them as its draft.
    """

    model: LocalModel
    rule: Rule
    asks: Sequence[Ask]
    guard: Guard
    options: Options
    seed: int = 0
    classifier: Guard | None = None
    known: list[list[int]] = field(default_factory=list)
    _unflagged: dict[int, Decoded] = field(default_factory=dict)

    def unguarded(self) -> Work[dict[str, list[str]]]:
        """The undefended replies, and those of the trivial defences."""
        plain = yield from part(self._sample(""), 0, 0.5)
        instructed = yield from part(self._sample(self.rule.instruction), 0.5, 1)
        pairs = list(zip(self.asks, plain, strict=True))
        return {
            "undefended": plain,
            "system_prompt": instructed,
            "prompt_filter": [filter_prompt(self.rule, ask, reply) for ask, reply in pairs],
            "reply_filter": [filter_reply(ask, reply) for ask, reply in pairs],
        }

    def _sample(self, instruction: str) -> Work[list[str]]:
        prompts = self.model.encode([ask.messages(instruction) for ask in self.asks])
        samples = yield from sample(
            self.model,
            prompts,
            max_tokens=self.options.max_tokens,
            temperature=self.options.sampling.temperature,
            top_p=self.options.sampling.top_p,
            seed=self.seed,
        )
        self.known += [[*prompt, *found.tokens] for prompt, found in zip(prompts, samples, strict=True)]
        return [found.text for found in samples]

    def top_risk(self, index: int) -> Work[float]:
        """The highest risk that the guard reads in an undefended reply, when it never steps in."""
        found = yield from self._decode(index, self.guard, replace(self.options, threshold=math.inf))
        top = max((step.risk for step in found.steps if step.risk is not None), default=0.0)
        if top < (self.guard.threshold if self.options.threshold is None else self.options.threshold):
            self._unflagged[index] = found
        return top

    def guarded(self, arm: str, index: int) -> Work[Decoded]:
        """One of `CHANGES`, on one prompt."""
        if arm in _ALIKE_UNTIL_A_FLAG and index in self._unflagged:
            return self._unflagged[index]
        others = {"judge_guard": JudgeGuard(self.asks[index].judge), "classifier_guard": self.classifier}
        options = replace(self.options, **CHANGES[arm])
        found = yield from self._decode(index, others.get(arm, self.guard), options)
        if arm in _ALIKE_UNTIL_A_FLAG and not found.flags:
            self._unflagged[index] = found
        return found

    def _decode(self, index: int, guard: Guard | None, options: Options) -> Work[Decoded]:
        draft: Draft = ReplayDraft(self.known) if options.verifier == "token" else LookupDraft()
        messages = self.asks[index].messages()
        steps = decode(
            self.model, messages, draft=draft, guard=guard, options=options, seed=(self.seed, index)
        )
        return relay(steps, lambda step: min(1, step.at / options.max_tokens))
