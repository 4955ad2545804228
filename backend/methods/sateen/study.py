"""Runs several methods over one stream, and scores them with labels that they never see."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from backend.methods.sateen.adapter import Adapter, Step
from backend.methods.sateen.baselines import EATA, SAR, DeYO, NormStatistics, Source, Tent
from backend.methods.sateen.method import SaTeen
from backend.methods.sateen.streams import UNLABELLED, Batch, Stream, as_floats

METHODS: dict[str, type[Adapter]] = {
    "sateen": SaTeen,
    "tent": Tent,
    "eata": EATA,
    "sar": SAR,
    "deyo": DeYO,
    "norm": NormStatistics,
    "no_intra": SaTeen,
    "no_inter": SaTeen,
    "source": Source,
}
TUNED = Path(__file__).with_name("tuned.json")
FISHER_BATCHES = 8


def tuned_settings(name: str, norm: str) -> dict[str, Any]:
    """What the search in `tuning.py` chose for a method on a shipped network."""
    return json.loads(TUNED.read_text(encoding="utf-8"))[norm].get(name, {})


def build(name: str, model: nn.Module, clean: np.ndarray, batch_size: int, **settings: Any) -> Adapter:
    """One of `METHODS`. EATA takes its Fisher information from up to 8 batches of `clean` pictures."""
    if name == "eata":
        rows = np.random.default_rng(0).permutation(len(clean))[: FISHER_BATCHES * batch_size]
        settings["clean"] = [
            as_floats(clean[part]) for part in np.array_split(rows, -(-len(rows) // batch_size))
        ]
    return METHODS[name](model, **settings)


@dataclass
class Trace:
    """One method's answers so far, as one array for each batch."""

    labels: list[np.ndarray] = field(default_factory=list)
    predictions: list[np.ndarray] = field(default_factory=list)
    trusted: list[np.ndarray] = field(default_factory=list)

    def add(self, step: Step, labels: np.ndarray) -> None:
        self.labels.append(labels)
        self.predictions.append(step.logits.argmax(1).cpu().numpy())
        self.trusted.append(step.trusted.cpu().numpy())

    def scores(self, batches: slice = slice(None)) -> dict[str, float]:
        """Fractions over these batches. One with nothing to count is left out."""
        labels, predictions, trusted = (
            np.concatenate(part[batches]) for part in (self.labels, self.predictions, self.trusted)
        )
        right, scored = predictions == labels, labels != UNLABELLED
        counted = {
            "accuracy": right[scored],
            "trusted": trusted,
            "trusted_accuracy": right[scored & trusted],
            "commonest": predictions == np.bincount(predictions).argmax(),
        }
        return {name: float(values.mean()) for name, values in counted.items() if len(values)}


def follow(
    stream: Stream, adapters: Mapping[str, Adapter], traces: Mapping[str, Trace]
) -> Iterator[tuple[Batch, str, Step]]:
    """Give each batch to each method, add to its trace, and yield."""
    for batch in stream:
        for name, adapter in adapters.items():
            if batch.restarts:
                adapter.reset()
            step = adapter(batch.images)
            traces[name].add(step, stream.labels[batch.rows])
            yield batch, name, step
