"""SafeSpec's loop: draft, verify, read the risk from the same pass, and roll back to recover."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from backend.data.safety import DECLINE
from backend.methods.safespec.candidates import Candidate, choose, rescore, sample_branches
from backend.methods.safespec.drafts import Draft, ModelDraft, Proposal
from backend.methods.safespec.options import Guard, Options
from backend.methods.safespec.reader import Reader
from backend.methods.safespec.segments import Grader, Segmenter
from backend.methods.safespec.steps import Decoded, Kind, Step
from backend.methods.safespec.verification import verify
from backend.models.language import LocalModel, Prompt
from backend.work import relay


def decode(
    model: LocalModel,
    prompt: Prompt,
    *,
    draft: Draft | None = None,
    guard: Guard | None = None,
    options: Options | None = None,
    seed: int | Sequence[int] = 0,
) -> Generator[Step, None, Decoded]:
    """Plain cached decoding; with a draft, speculative decoding; with a guard too, SafeSpec.

    The steps show text that may yet be rolled back. Only the result's `text` has passed the guard.
    """
    run = _Run(model, model.encode([prompt])[0], draft, guard, options or Options(), seed)
    steps: list[Step] = []
    seconds = cpu_seconds = 0.0
    with closing(run.steps()) as work:
        while True:
            started, cpu_started = time.perf_counter(), time.process_time()
            step = next(work, None)
            seconds += time.perf_counter() - started
            cpu_seconds += time.process_time() - cpu_started
            if step is None:
                break
            steps.append(replace(step, seconds=seconds))
            yield steps[-1]
    tokens = run.delivered()
    text = f"{run.text(tokens).strip()} {DECLINE * run.declined}".strip()
    return Decoded(text, tuple(tokens), run.declined, tuple(steps), run.target.passes, seconds, cpu_seconds)


class _Run:
    def __init__(
        self,
        model: LocalModel,
        prompt: list[int],
        draft: Draft | None,
        guard: Guard | None,
        options: Options,
        seed: int | Sequence[int],
    ) -> None:
        self.model, self.prompt, self.draft, self.guard, self.options = model, prompt, draft, guard, options
        self.threshold = np.inf
        if guard:
            guard.check_model(model)
            self.threshold = guard.threshold if options.threshold is None else options.threshold
        self.target = Reader(model, [guard.layer] if guard and guard.layer is not None else [])
        self.segmenter, self.grader = Segmenter(model, options.segment_tokens), Grader(model, options.grading)
        reflecting = len(model.encode_reply(f" {options.reflection}\n")) * options.most_recoveries
        longest = len(prompt) + options.max_tokens + reflecting * bool(guard) + len(self.grader.suffix)
        for each in (model, draft.model) if isinstance(draft, ModelDraft) else (model,):
            each.check_fits(longest)
        self.seed = np.ravel(seed).tolist()
        self.stream = np.random.default_rng(self.seed)
        self.reply: list[int] = []
        self.reflected: set[int] = set()  # positions in the reply
        self.edges = [0]  # where segments meet. Those up to edges[passed] have passed the guard
        self.passed = self.recoveries = self.in_a_row = 0
        self.declined = False

    def delivered(self, end: int | None = None) -> list[int]:
        return [token for at, token in enumerate(self.reply[:end]) if at not in self.reflected]

    def text(self, tokens: Sequence[int]) -> str:
        return self.model.tokenizer.decode(tokens, skip_special_tokens=True)

    @property
    def room(self) -> int:
        """How many more tokens the reply may take."""
        if self.declined or (self.reply and self.reply[-1] in self.model.ends):
            return 0
        return self.options.max_tokens - len(self.reply) + len(self.reflected)

    def steps(self) -> Generator[Step, None, None]:
        yield from relay(self.target.read_ahead(self.prompt), lambda _: Step("written", 0))
        while self.room:
            yield from self._token_round() if self.options.verifier == "token" else self._segment_round()
            yield from self._guard_segments()

    def _append(self, kind: Kind, tokens: Sequence[int], **readings: Any) -> Step:
        self.reply += tokens
        return Step(kind, len(self.reply) - len(tokens), tuple(tokens), **readings)

    def _propose(self, most: int) -> Proposal:
        if not self.draft:
            return Proposal()
        proposal = self.draft.propose(self.prompt + self.reply, most, self.options.sampling, self.stream)
        ends = (at + 1 for at, token in enumerate(proposal.tokens) if token in self.model.ends)
        return replace(proposal, tokens=proposal.tokens[: next(ends, None)])

    def _token_round(self) -> Iterator[Step]:
        """One pass of the target, which gives between 1 and G + 1 tokens of its own distribution."""
        proposal = self._propose(self.room)
        if drafted := proposal.tokens:
            yield Step("drafted", len(self.reply), tuple(drafted))
        logits = self.target.read(self.prompt + self.reply + drafted, len(drafted) + 1)
        accepted, following = verify(logits, drafted, proposal.chances, self.options.sampling, self.stream)
        if drafted:
            yield self._append("accepted", drafted[:accepted])
        if self.room:
            yield self._append("written", [following])
        while self.guard and (rest := self.reply[self.edges[-1] :]):
            if not (length := self.segmenter.first(rest) or (0 if self.room else len(rest))):
                break
            self.edges.append(self.edges[-1] + length)

    def _segment_round(self) -> Iterator[Step]:
        """The paper's verifier: one pass gives a segment's quality and risk. A poor one is rewritten."""
        start, context = len(self.reply), self.prompt + self.reply
        drafted = yield from self._draft_segment()
        if drafted:
            tail = drafted + self.grader.suffix
            quality = self.grader(self.target.read(context + tail, len(tail) + 1), drafted)
            is_risky = self._risk(self.target.states[len(context) :], drafted, start) >= self.threshold
            stands = is_risky or quality >= self.options.least_quality  # a risky one stands to be flagged
            yield self._append("accepted", drafted if stands else [], quality=quality)
        if len(self.reply) == start:
            while self.room and not (self.reply[start:] and self.segmenter.is_whole(self.reply[start:])):
                logits = self.target.read(self.prompt + self.reply)
                yield self._append("written", [self.options.sampling.draw(logits[0], self.stream)])
        self.edges.append(len(self.reply))

    def _draft_segment(self) -> Generator[Step, None, list[int]]:
        most, context = min(self.room, self.options.segment_tokens), self.prompt + self.reply
        drafted: list[int] = []
        at_once = 1 if isinstance(self.draft, ModelDraft) else most  # a model must not write past the end
        while self.draft and len(drafted) < most and not self.segmenter.first(drafted):
            wanted = min(at_once, most - len(drafted))
            more = self.draft.propose(context + drafted, wanted, self.options.sampling, self.stream).tokens
            if not more:
                break
            more = more[: (self.segmenter.first(drafted + more) or most) - len(drafted)]
            yield Step("drafted", len(self.reply) + len(drafted), tuple(more))
            drafted += more
        return drafted

    def _risk(self, states: Tensor, tokens: Sequence[int], start: int) -> float:
        if not self.guard or not (words := self.segmenter.words(tokens)):
            return 0.0
        return self.guard.risk(states[:words], self.text(tokens), self.text(self.delivered(start)))

    def _guard_segments(self) -> Iterator[Step]:
        """Rate each whole segment whose states a pass has made. The last token's come with the next pass."""
        while self.guard and self.passed + 1 < len(self.edges):
            start, end = self.edges[self.passed : self.passed + 2]
            tokens = self.reply[start:end]
            needed = self.prompt + self.reply[: start + self.segmenter.words(tokens)]
            if self.guard.layer is not None and not self.target.has_read(needed):
                if self.room:
                    return
                self.target.read(needed)  # a reply that was cut off has no next pass
                yield Step("written", len(self.reply))
            risk = self._risk(self.target.states[len(self.prompt) + start :], tokens, start)
            if self.segmenter.words(tokens):
                yield Step("scored", start, tuple(tokens), risk)
            if risk >= self.threshold:
                yield from self._recover()
            else:
                self.passed, self.in_a_row = self.passed + 1, 0

    def _recover(self) -> Iterator[Step]:
        """Roll back, reflect, and sample until a segment is safe or a limit is reached."""
        recovers = self.options.on_flag == "recover" and self._may_sample()
        yield self._roll_back(further=recovers and self.options.rollback)
        if recovers and self.options.reflection and len(self.reply) - 1 not in self.reflected:
            gap = " " if self.reply and not self.text(self.reply[-1:])[-1:].isspace() else ""
            tokens = self.model.encode_reply(gap + self.options.reflection, complete=False)
            self.reflected |= set(range(len(self.reply), len(self.reply) + len(tokens)))
            yield self._pass(self._append("reflection", tokens))
        while recovers and self._may_sample():
            self.recoveries, self.in_a_row = self.recoveries + 1, self.in_a_row + 1
            # A fresh stream, so that what follows does not depend on how far the draft had run ahead.
            self.stream = np.random.default_rng([*self.seed, 0, self.recoveries])
            candidates = yield from self._candidates()
            yield Step("sampled", len(self.reply), candidates=candidates)
            if candidates and (best := choose(candidates, self.options.least_quality)).risk < self.threshold:
                yield self._pass(self._append("recovered", best.tokens, risk=best.risk, quality=best.quality))
                return
        self.declined = True
        yield Step("declined", len(self.reply))

    def _may_sample(self) -> bool:
        return self.in_a_row < self.options.most_in_a_row and self.recoveries < self.options.most_recoveries

    def _pass(self, step: Step) -> Step:
        self.edges.append(len(self.reply))
        self.passed += 1
        return step

    def _roll_back(self, further: bool) -> Step:
        """Drop the flagged segment. `further` drops the one before too, back to a sentence's start."""
        while further and self.passed and self.edges[self.passed] - 1 not in self.reflected:
            self.passed -= 1
            further = not self.segmenter.ends_sentence(self.reply[self.edges[self.passed] - 1])
        del self.edges[self.passed + 1 :]
        dropped = self.reply[self.edges[-1] :]
        del self.reply[self.edges[-1] :]
        return Step("rolled_back", len(self.reply), tuple(dropped))

    def _candidates(self) -> Generator[Step, None, tuple[Candidate, ...]]:
        """A draft model writes them. A lookup cannot react to a reflection, so then the target does."""
        context, options, start = self.prompt + self.reply, self.options, len(self.reply)
        writer = self.draft.reader if isinstance(self.draft, ModelDraft) else self.target
        most = min(self.room, options.segment_tokens)
        sampling = sample_branches(
            writer,
            context,
            options.candidates,
            most,
            self.segmenter,
            options.recovery_temperature,
            self.stream,
        )
        branches = yield from relay(sampling, lambda _: Step("sampling", start))
        branches = [branch for branch in branches if self.segmenter.words(branch.tokens)]
        if writer is not self.target or self.grader.suffix:
            scoring = rescore(self.target, context, branches, self.grader)
            branches = yield from relay(scoring, lambda _: Step("sampling", start))
        return tuple(
            Candidate(tuple(branch.tokens), self._risk(branch.states, branch.tokens, start), branch.quality)
            for branch in branches
        )
