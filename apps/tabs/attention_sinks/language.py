"""Removes the sink from a pretrained language model, on the visitor's text."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from apps.tabs.attention_sinks.pairs import COLORS
from apps.tabs.attention_sinks.settings import LanguageSettings
from apps.tabs.shared.traces import axis
from apps.workbench import ColoredText, Context, Events, Figure, Progress, Report, Span, Stat, plain
from backend import limits
from backend.errors import InputError
from backend.methods.attention_sinks.language import language_mass, perplexity, token_losses
from backend.models import pretrained
from backend.models.hardware import best_device

_LABELS = {"baseline": "Nothing removed", "sink": "Sink removed", "random": "A random key removed"}


def run(settings: LanguageSettings, context: Context) -> Events:
    yield Progress(0.02, "Loading the language model. The first run downloads it.")
    tokenizer, model = _load(settings.model.strip())
    encoded = tokenizer(settings.text, return_offsets_mapping=True)
    ids = torch.tensor(encoded.input_ids)
    limits.TEXT_TOKENS.check(len(ids), "The text", "Shorten it")
    if len(ids) > getattr(model.config, "max_position_embeddings", len(ids)):
        raise InputError(f"The text has {len(ids)} tokens, which is more than this model reads. Shorten it.")
    words = _words(settings.text, encoded.offset_mapping)
    yield Progress(0.2, "Finding the sink")
    mass = language_mass(model, ids)
    early = mass.mean(axis=0)[: len(ids) // 2]
    sink = int(early.argmax())
    others = np.random.default_rng(settings.seed).permutation(np.delete(np.arange(len(early)), sink))
    keys = [None, sink, *others[: settings.draws].tolist()]
    losses: list[np.ndarray] = []
    for key in keys:
        yield Progress(0.3 + 0.7 * len(losses) / len(keys), "Reading the text with one key removed")
        losses.append(token_losses(model, ids, key))
    arms = {"baseline": losses[:1], "sink": losses[1:2], "random": losses[2:]}
    scores = {arm: perplexity(np.mean(runs, axis=0)) for arm, runs in arms.items()}
    name = f"“{words[sink].strip()}”" if words[sink].strip() else "a token with no text"
    yield Report(
        summary=f"Token {sink + 1}, {name}, takes {early[sink]:.0%} of the later tokens' attention. "
        f"Without it, perplexity is {scores['sink'] / scores['baseline']:,.1f} times the model's own. "
        f"Without a random key, it is {scores['random'] / scores['baseline']:,.2f} times.",
        stats=[
            Stat(label=label, value=f"{scores[arm]:,.1f}", detail="perplexity")
            for arm, label in _LABELS.items()
        ],
        metrics={
            "arms": {arm: {"perplexity": score} for arm, score in scores.items()},
            "sink": {"position": sink, "mass": early[sink]},
            "tokens": len(ids),
        },
        views=[_text(words, mass.mean(axis=0)), _surprise(arms, words), _by_layer(mass, sink, keys[2:])],
        notes=[
            "The second half of the text loses sight of one key from the first half, and is then scored. "
            f"The random arm is the geometric mean over {len(keys) - 2} keys. Lower is better."
        ],
    )


@lru_cache(maxsize=1)
def _load(name: str) -> tuple[Any, Any]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = pretrained.load_weights(
        AutoModelForCausalLM, name, attn_implementation="eager", dtype=torch.float32
    )
    return pretrained.load(AutoTokenizer, name), model.to(best_device()).eval()


def _words(text: str, offsets: Sequence[tuple[int, int]]) -> list[str]:
    """Each token's part of the text. A letter that spans several tokens goes to the first."""
    ends = np.maximum.accumulate([0, *(end for _, end in offsets)])
    return [text[start:end] for start, end in pairwise(ends)]


def _text(words: Sequence[str], mass: np.ndarray) -> ColoredText:
    return ColoredText(
        id="text",
        title="Where the attention goes",
        caption="The stronger the colour, the more attention a token gets from the second half of the text.",
        wide=True,
        spans=[
            Span(
                text=word or "▯" * (index == 0), strength=(share / mass.max()) ** 0.5, tooltip=f"{share:.1%}"
            )
            for index, (word, share) in enumerate(zip(words, mass, strict=True))
        ],
    )


def _surprise(arms: Mapping[str, list[np.ndarray]], words: Sequence[str]) -> Figure:
    traces = [
        {
            "x": list(range(2, len(words) + 1)),
            "y": np.mean(runs, axis=0, dtype=float).round(3).tolist(),
            "text": [plain(word) for word in words[1:]],
            "name": _LABELS[arm],
            "mode": "lines",
            "line": {"color": COLORS[arm], "width": 1.5, "dash": "dot" if arm == "random" else "solid"},
        }
        for arm, runs in arms.items()
    ]
    layout = {"xaxis": axis("Token"), "yaxis": axis("Loss, −ln p")}
    caption = "Higher means that the model expected the token less."
    return Figure(
        id="surprise",
        title="Surprise at each token",
        caption=caption,
        figure={"data": traces, "layout": layout},
    )


def _by_layer(mass: np.ndarray, sink: int, others: Sequence[Any]) -> Figure:
    shares = {"sink": ("The sink", mass[:, sink]), "random": ("A random key", mass[:, others].mean(axis=1))}
    traces = [
        {"y": values.astype(float).round(4).tolist(), "name": name, "line": {"color": COLORS[arm]}}
        for arm, (name, values) in shares.items()
    ]
    layout = {
        "xaxis": axis("Layer"),
        "yaxis": axis("Attention received", tickformat=".0%"),
    }
    return Figure(
        id="layers",
        title="The sink, layer by layer",
        caption="Means over the heads.",
        figure={"data": traces, "layout": layout},
    )
