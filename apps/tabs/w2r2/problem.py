"""From the settings to the data, the schedule and the first model; and a model's scores."""

import numpy as np

from apps.tabs.w2r2.settings import ProblemSettings
from apps.workbench import has_header
from backend.data.domains import UNLABELLED, Domains
from backend.methods.w2r2 import Schedule, SourceOnly, Trainer
from backend.methods.w2r2.models import mlp
from backend.models.hardware import best_device

_SCHEDULE = {"pretraining_steps", "steps", "batch_size", "learning_rate", "loss", "alignment_rate"}


def own_domains(settings: ProblemSettings) -> Domains | None:
    """The user's two files, if they gave any."""
    if settings.source is None or settings.target is None:
        return None
    from backend.data.domain_files import read_domains

    return read_domains(
        settings.source,
        settings.target,
        label=settings.label,
        target_label=settings.target_label,
        header=has_header(settings.header),
        scaling=settings.scaling,
    )


def schedule_of(settings: ProblemSettings) -> Schedule:
    return Schedule(**settings.model_dump(include=_SCHEDULE))


def pretrainer(settings: ProblemSettings, domains: Domains, seed: int) -> Trainer:
    model = mlp(domains.source_inputs.shape[1], len(domains.classes), settings.hidden, seed).to(best_device())
    return Trainer(model, *domains.training, SourceOnly(), schedule_of(settings).pretraining(), seed)


def accuracies(predicted: np.ndarray, labels: np.ndarray) -> dict[str, float | None]:
    """Over the rows that have a label. With no such row, both are None."""
    known = labels != UNLABELLED
    if not known.any():
        return {"accuracy": None, "balanced_accuracy": None}
    right, labels = (predicted == labels)[known], labels[known]
    by_class = [right[labels == label].mean() for label in np.unique(labels)]
    return {"accuracy": float(right.mean()), "balanced_accuracy": float(np.mean(by_class))}


def spread_over(keys: np.ndarray, most: int) -> np.ndarray:
    """The indices of at most `most` rows, in which each key keeps its share."""
    order = np.argsort(keys, kind="stable")
    count = min(most, len(order))
    return order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]
