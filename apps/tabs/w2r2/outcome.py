"""What one trained model predicts, and how it scores."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from torch import nn

from apps.tabs.w2r2.problem import accuracies, spread_over
from backend.data.domains import UNLABELLED, Domains
from backend.methods.w2r2.diagnostics import Outputs, gradual_share, probabilistic_margin, risk_bound
from backend.methods.w2r2.models import outputs_of

MOST_MEASURED = 400  # points of each domain, for the bound and the assumptions


@dataclass(frozen=True, eq=False)
class Outcome:
    predicted: np.ndarray  # (scored rows,)
    lead: np.ndarray  # (scored rows,) the largest output minus the second largest
    source: Outputs
    target: Outputs | None  # None without target labels
    metrics: dict[str, Any]


def outcome_of(model: nn.Module, domains: Domains) -> Outcome:
    outputs, labels = outputs_of(model, domains.scored_inputs), domains.scored_labels
    rows = spread_over(domains.source_labels, MOST_MEASURED)
    if len(np.unique(domains.source_labels[rows])) < 2:  # A margin needs a second class, however rare.
        rows = np.append(rows, np.argmax(domains.source_labels != domains.source_labels[rows[0]]))
    source, target = (
        Outputs(outputs_of(model, domains.source_inputs[rows]), domains.source_labels[rows]),
        None,
    )
    metrics: dict[str, Any] = {
        **accuracies(outputs.argmax(axis=1), labels),
        "source_accuracy": float((source.values.argmax(axis=1) == source.labels).mean()),
        "margin": probabilistic_margin(source),
    }
    if len(known := np.flatnonzero(labels != UNLABELLED)):
        rows = known[spread_over(labels[known], MOST_MEASURED)]
        target = Outputs(outputs[rows], labels[rows])
        metrics |= {
            "gradual_share": gradual_share(source, target),
            "unweighted_bound": asdict(risk_bound(source, target, weighted=False)),
            "weighted_bound": asdict(risk_bound(source, target, weighted=True)),
        }
    best_two = np.sort(outputs, axis=1)[:, -2:]
    return Outcome(outputs.argmax(axis=1), best_two[:, 1] - best_two[:, 0], source, target, metrics)
