"""The data of the `plan` widget: one batch, and its transport plans from nearest-neighbour to balanced."""

import math
from collections.abc import Generator
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from apps.tabs.w2r2.problem import spread_over
from apps.tabs.w2r2.settings import ARMS, LEAST_PENALTY, MOST_PENALTY
from apps.workbench import NEUTRAL, Mark, Progress, Widget, pack
from backend.data.domains import UNLABELLED, Domains
from backend.methods.w2r2 import W2R2, transport_plan
from backend.methods.w2r2.batch import Loss, losses_of
from backend.methods.w2r2.diagnostics import wrong_class_share
from backend.methods.w2r2.models import outputs_of
from backend.methods.w2r2.transport import effective_share

POINTS = 80  # from each domain
PENALTIES = (0, LEAST_PENALTY, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10, 30, MOST_PENALTY, math.inf)
FAINTEST_EDGE = 0.05  # of a target point's mass. Fainter edges are counted, and not drawn.
SPACING = 0.075  # between points, where the classes stand on a circle of radius 1
RED = "#E5484D"


class PlanPicture:
    """The same points under each model that is added: before adaptation, and after it."""

    def __init__(self, domains: Domains, method: W2R2, loss: Loss, seed: int) -> None:
        self._domains, self._method, self._loss = domains, method, loss
        known = np.flatnonzero(domains.scored_labels != UNLABELLED)
        self._labelled = len(known) > 0
        self._source = spread_over(domains.source_labels, POINTS)
        self._target = (
            known[spread_over(domains.scored_labels[known], POINTS)]
            if self._labelled
            else np.random.default_rng(seed).permutation(len(domains.scored_labels))[:POINTS]
        )
        self._penalties = sorted({*PENALTIES, method.source_penalty})
        self._stages: list[dict[str, Any]] = []
        self.cover: list[Mark] = []

    def add(self, title: str, model: nn.Module, progress: Progress) -> Generator[Progress, None, None]:
        domains, method = self._domains, self._method
        source = outputs_of(model, domains.source_inputs[self._source])
        target = outputs_of(model, domains.scored_inputs[self._target])
        source_labels = domains.source_labels[self._source]
        target_labels = domains.scored_labels[self._target] if self._labelled else target.argmax(axis=1)
        losses = losses_of(torch.from_numpy(source), torch.from_numpy(source_labels), self._loss)
        cost = method.cost(torch.from_numpy(source), losses, torch.from_numpy(target)).numpy()
        places, plans = layout(np.concatenate([source, target])), []
        for penalty in self._penalties:
            yield progress
            plans.append(transport_plan(cost, penalty, method.target_penalty, method.solver))
        self._stages.append(
            {
                "title": title,
                "places": pack(places),
                "target_labels": target_labels,
                "predicted": np.concatenate([source, target]).argmax(axis=1),
                "plans": [_drawn(plan, source_labels, target_labels) for plan in plans],
            }
        )
        self.cover = self.cover or _cover(places, plans[-1], source_labels, target_labels)

    def view(self) -> Widget:
        domains, pictures = self._domains, None
        if domains.source_pictures is not None and domains.scored_pictures is not None:
            pixels = np.concatenate(
                [domains.source_pictures[self._source], domains.scored_pictures[self._target]]
            )
            pictures = pack((255 * pixels.clip(0, 1)).round(), "u1")
        return Widget(
            id="plan",
            widget="plan",
            title="The transport plan, from nearest-neighbour to balanced",
            caption="One batch of the model's outputs. A point lies near the class that the model gives it, "
            "or towards the middle if it is unsure. Training pulls the two ends of each edge together.",
            data={
                "classes": [name[:40] for name in domains.classes],
                "labelled": self._labelled,
                "source_labels": domains.source_labels[self._source],
                "penalties": self._penalties,  # ∞ travels as null
                "penalty": self._method.source_penalty,
                "pictures": pictures,
                "stages": self._stages,
            },
        )


def layout(outputs: np.ndarray) -> np.ndarray:
    """Places of shape (points, 2). The classes stand on a circle, clockwise from the top.

    A point starts at their mean under a softmax of its outputs. Then overlapping points move apart.
    """
    points, classes = outputs.shape
    angles = 2 * np.pi * np.arange(classes) / classes
    best_two = np.sort(outputs, axis=1)[:, -2:]
    typical_lead = max(float(np.median(best_two[:, 1] - best_two[:, 0])), 1e-6)
    places = softmax(4 * outputs / typical_lead, axis=1) @ np.column_stack([np.sin(angles), np.cos(angles)])
    places = 0.92 * places + np.random.default_rng(0).normal(0, 0.005, (points, 2))
    for _ in range(60):
        x, y = places[:, None, 0] - places[:, 0], places[:, None, 1] - places[:, 1]
        push = np.maximum(SPACING / np.maximum(np.sqrt(x * x + y * y), 1e-6) - 1, 0) * 0.3
        step = np.column_stack([(push * x).sum(axis=1), (push * y).sum(axis=1)])
        places += step.clip(-SPACING / 2, SPACING / 2)
    return places / max(1.0, np.linalg.norm(places, axis=1).max() / 1.1)


def _drawn(plan: np.ndarray, source_labels: np.ndarray, target_labels: np.ndarray) -> dict[str, Any]:
    masses = plan * plan.shape[1] / plan.sum()  # 1 is a whole target point
    rows, columns = np.nonzero(masses >= FAINTEST_EDGE)
    return {
        "edges": pack(
            np.column_stack([rows, columns, (100 * masses[rows, columns]).clip(0, 255).round()]), "u1"
        ),
        "weights": pack(plan.sum(axis=1) / plan.sum()),
        "wrong": round(wrong_class_share(plan, source_labels, target_labels), 4),
        "effective": round(effective_share(plan), 4),
    }


def _cover(
    places: np.ndarray, plan: np.ndarray, source_labels: np.ndarray, target_labels: np.ndarray
) -> list[Mark]:
    """The balanced plan's longest wrong edges, stretched to a card twice as wide as high."""
    source, target = np.split((places * (2, 1)).round(3), [len(source_labels)])
    wrong = np.argwhere((plan > 0) & (source_labels[:, None] != target_labels))
    ends = sorted((np.stack([source[i], target[j]]) for i, j in wrong), key=lambda e: -math.dist(*e))[:16]
    return [
        *(Mark(kind="line", x=end[:, 0], y=end[:, 1], color=RED) for end in ends),
        Mark(kind="dots", x=source[:, 0], y=source[:, 1], color=ARMS.colors["w2r2"]),
        Mark(kind="dots", x=target[:, 0], y=target[:, 1], color=NEUTRAL),
    ]
