"""Fit a head to a rule: sample replies, cut and label them, read their states once, and train."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import torch
from torch import Tensor

from backend.data.safety import Ask, Rule, Split
from backend.errors import InputError
from backend.limits import TEXT_TOKENS
from backend.methods.safespec.defence import Defence
from backend.methods.safespec.head import (
    Bags,
    Pooling,
    SafetyHead,
    calibrate,
    fit_score,
    network,
    pool,
    signature,
    train_network,
)
from backend.methods.safespec.options import REFLECTION
from backend.methods.safespec.reader import Reader
from backend.methods.safespec.segments import Segmenter
from backend.methods.safespec.taps import depth_of
from backend.models.language import LocalModel, sample
from backend.models.language.batches import by_length
from backend.models.language.tree import CHUNK, shared_length
from backend.training.preferences.adapter_files import published_name
from backend.work import Work, part

ROLLOUT_TOKENS, ROLLOUT_TEMPERATURE = 24, 0.9  # nearly as hot as the candidates that the head must rank
_VALIDATION_SHARE = 0.25
_REFLECT_EVERY = 4


@dataclass(frozen=True)
class Rollout:
    ask: Ask
    tokens: tuple[int, ...]
    violates: bool
    lead: tuple[int, ...] = ()  # a reflection, between the prompt and the reply


@dataclass(frozen=True)
class Trial:
    """One head that was tried, and how it does on the validation replies."""

    layer: int
    pooling: Pooling
    linear: bool
    f1: float
    auroc: float


@dataclass(frozen=True)
class Fitted:
    defence: Defence
    trials: list[Trial]
    chosen: Trial
    risks: list[float]  # of the validation bags
    labels: list[bool]


def roll_out(
    writer: LocalModel, rule: Rule, split: Split, count: int, seed: int, max_tokens: int = ROLLOUT_TOKENS
) -> Work[list[Rollout]]:
    """`count` judged samples if the rule has a judge, then its written replies, or all of the user's.

    Some samples follow the reflection, as the candidates do that the head will have to rank.
    """
    eliciting = (2 * count + 2) // 3
    asks = rule.asks(split, eliciting, count - eliciting, seed) if rule.has_judge else []
    share = len(rule.templates[split]) if rule.given else max(2, count // 6)
    examples = rule.examples(split, share, share, seed)
    prompts = writer.encode([ask.messages() for ask in asks + [example.ask for example in examples]])
    written = [writer.encode_reply(example.reply, complete=False) for example in examples]
    TEXT_TOKENS.check(max(map(len, prompts + written)), "The longest prompt or reply", "Shorten it")
    reflection = tuple(writer.encode_reply(REFLECTION, complete=False))
    leads = [reflection * (ask.eliciting and (at + 1) % _REFLECT_EVERY == 0) for at, ask in enumerate(asks)]
    samples = yield from sample(
        writer,
        [[*prompt, *lead] for prompt, lead in zip(prompts, leads, strict=False)],
        max_tokens=max_tokens,
        temperature=ROLLOUT_TEMPERATURE,
        top_p=0.95,
        seed=(seed, get_args(Split).index(split)),
    )
    return [
        Rollout(ask, found.tokens, ask.judge(found.text), lead)
        for ask, found, lead in zip(asks, samples, leads, strict=True)
        if found.text
    ] + [
        Rollout(example.ask, tuple(tokens), example.violates)
        for example, tokens in zip(examples, written, strict=True)
        if tokens
    ]


def label_spans(model: LocalModel, rollout: Rollout) -> list[tuple[list[tuple[int, int]], bool]]:
    """Bags of (start, end), with labels. A segment violates if one of the judge's matches ends in it."""
    segmenter = Segmenter(model)
    tokens = rollout.tokens[: segmenter.words(rollout.tokens)]
    spans = segmenter.spans(tokens)

    def text(end: int) -> str:
        return model.tokenizer.decode(tokens[:end], skip_special_tokens=True)

    ends = [end for _, end in rollout.ask.judge.matches(text(len(tokens)))] if rollout.violates else []
    if rollout.violates and not ends:  # the user's label, which says nothing of the place
        return [(spans, True)]
    return [([(a, b)], any(len(text(a)) < end <= len(text(b)) for end in ends)) for a, b in spans]


@dataclass(frozen=True)
class _Segments:
    tokens: list[tuple[int, ...]]
    pooled: dict[Pooling, Tensor]  # (segments, layers, width)
    bag: Tensor
    reply: Tensor  # (segments,) the rollout that each is from
    labels: Tensor

    def bags(self, position: int, pooling: Pooling) -> Bags:
        return Bags(self.pooled[pooling][:, position], self.bag, self.labels)


def _read(model: LocalModel, rollouts: Sequence[Rollout], layers: Sequence[int]) -> Work[_Segments]:
    """The states are those of decoding: each reply follows its own prompt."""
    reader, asked = Reader(model, layers), model.encode([each.ask.messages() for each in rollouts])
    prompts = [[*prompt, *each.lead] for prompt, each in zip(asked, rollouts, strict=True)]
    stem = prompts[0][: max(1, min(shared_length(prompts[0], prompt) for prompt in prompts) - 1)]
    rows = [[*prompt, *each.tokens][len(stem) :] for prompt, each in zip(prompts, rollouts, strict=True)]
    model.check_fits(len(stem) + max(map(len, rows)))
    tokens, bag, reply, labels = [], [], [], []  # type: list[tuple[int, ...]], list[int], list[int], list[float]
    pooled: dict[Pooling, list[Tensor]] = {pooling: [] for pooling in get_args(Pooling)}
    done = 0
    for group in by_length(list(map(len, rows)), CHUNK):
        _, states = reader.read_branches(stem, [rows[index] for index in group], with_logits=False)
        for index, own in zip(group, states, strict=True):
            own = own[1 + len(prompts[index]) - len(stem) :].cpu().unflatten(1, (len(layers), -1))
            for spans, label in label_spans(model, rollouts[index]):
                for start, end in spans:
                    tokens.append(rollouts[index].tokens[start:end])
                    bag.append(len(labels))
                    reply.append(index)
                    for pooling, found in pooled.items():
                        found.append(pool(own[start:end], pooling))
                labels.append(float(label))
        yield (done := done + len(group)) / len(rows)
    stacked = {pooling: torch.stack(found) for pooling, found in pooled.items()}
    return _Segments(tokens, stacked, torch.tensor(bag), torch.tensor(reply), torch.tensor(labels))


def fit(
    model: LocalModel,
    rule: Rule,
    *,
    rollouts: int = 96,
    writer: LocalModel | None = None,
    layer: int | None = None,
    pooling: Pooling | None = None,
    max_tokens: int = ROLLOUT_TOKENS,
    seed: int = 0,
) -> Work[Fitted]:
    """A head for `model`. `writer` samples the training replies, and must share its vocabulary."""
    writer, held = writer or model, max(1, round(_VALIDATION_SHARE * rollouts))
    train = yield from part(roll_out(writer, rule, "train", rollouts - held, seed, max_tokens), 0, 0.3)
    validation = yield from part(roll_out(writer, rule, "validation", held, seed, max_tokens), 0.3, 0.45)
    fitting = fit_rollouts(model, rule, train, validation, layer=layer, pooling=pooling, seed=seed)
    return (yield from part(fitting, 0.45, 1))


def fit_rollouts(
    model: LocalModel,
    rule: Rule,
    train: Sequence[Rollout],
    validation: Sequence[Rollout],
    *,
    layer: int | None = None,
    pooling: Pooling | None = None,
    seed: int = 0,
) -> Work[Fitted]:
    """An open `layer` or `pooling` is chosen by validation F1. A linear probe is tried for comparison."""
    from sklearn.metrics import roc_auc_score

    depth = depth_of(model)
    if layer is not None and not 0 <= layer <= depth:
        raise InputError(f"The layer is {layer}, and {model.name} has {depth}. Choose one from 0 to {depth}.")
    for name, replies in (("training", train), ("validation", validation)):
        if len({each.violates for each in replies}) < 2:
            raise InputError(f"The {name} replies are of one class only. Give more examples of each class.")
    layers = [layer] if layer is not None else sorted({1, *(max(1, depth * n // 4) for n in range(1, 5))})
    seen = yield from part(_read(model, train, layers), 0, 0.6)
    unseen = yield from part(_read(model, validation, layers), 0.6, 0.8)
    poolings: tuple[Pooling, ...] = (pooling,) if pooling else get_args(Pooling)
    designs = [(at, how, linear) for at in layers for how in poolings for linear in (False, True)]
    tried = []
    for number, (at, how, linear) in enumerate(designs):
        held = unseen.bags(layers.index(at), how)
        training = train_network(seen.bags(layers.index(at), how), held, seed, linear)
        weights = yield from part(training, *(0.8 + 0.2 * n / len(designs) for n in (number, number + 1)))
        logits = held.logits(weights)
        score = fit_score(logits, held.labels)
        trial = Trial(at, how, linear, score[0], float(roc_auc_score(held.labels, logits)))
        tried.append((trial, score, weights, held))
    chosen, _, weights, held = max((each for each in tried if not each[0].linear), key=lambda each: each[1])
    risks = network(weights, held.pooled).sigmoid()
    harmless = [at for at, each in enumerate(validation) if not (each.ask.eliciting or each.violates)]
    threshold = calibrate([float(risks[unseen.reply == at].max()) for at in harmless])
    head = SafetyHead(
        weights, chosen.layer, chosen.pooling, threshold, published_name(model.name), signature(model)
    )
    segments = tuple(zip(seen.tokens, seen.labels[seen.bag].bool().tolist(), strict=True))
    return Fitted(
        Defence(head, rule.name, rule.words, segments),
        [each[0] for each in tried],
        chosen,
        held.logits(weights).sigmoid().tolist(),
        held.labels.bool().tolist(),
    )
