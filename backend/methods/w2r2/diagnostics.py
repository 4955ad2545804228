"""What only target labels can tell: entanglement, the whole bound, and the paper's two assumptions.

Nothing here feeds back into training.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from backend.methods.w2r2.transport import transport_plan

MARGIN_QUANTILE = 0.1
SHARPNESS = 5  # The hinge asks for a lead of only 1, which a plain softmax would read as doubt.


@dataclass(frozen=True, eq=False)
class Outputs:
    """A model's outputs on some points of one domain."""

    values: np.ndarray  # (points, classes)
    labels: np.ndarray  # (points,) A target label may be `classes`, for a class that the source lacks.


@dataclass(frozen=True)
class Bound:
    """target_risk ≤ source_risk + transport + entanglement. Only the first two terms need no target label."""

    source_risk: float
    transport: float
    entanglement: float
    target_risk: float


def wrong_class_share(plan: np.ndarray, source_labels: np.ndarray, target_labels: np.ndarray) -> float:
    """The share of the plan's mass that joins different classes."""
    return float(plan[source_labels[:, None] != target_labels].sum() / plan.sum())


def risk_bound(source: Outputs, target: Outputs, *, weighted: bool) -> Bound:
    """The bound for p = softmax(5 · outputs) under the metric loss ‖p − onehot(y)‖.

    For any source point i, the triangle inequality gives

        ‖p'_j − y'_j‖ ≤ ‖p_i − y_i‖ + ‖p_i − p'_j‖ + ‖y_i − y'_j‖,

    and the bound is its mean under a plan G. G minimises the first two terms: among balanced plans,
    or if `weighted`, with any weights on the source.
    """
    corners = np.eye(source.values.shape[1] + 1)
    p, q = (np.pad(softmax(SHARPNESS * side.values, axis=1), ((0, 0), (0, 1))) for side in (source, target))
    losses, apart = np.linalg.norm(p - corners[source.labels], axis=1), cdist(p, q)
    plan = transport_plan(losses[:, None] + apart, 0 if weighted else np.inf)
    return Bound(
        source_risk=float(plan.sum(axis=1) @ losses),
        transport=float((plan * apart).sum()),
        entanglement=2**0.5 * wrong_class_share(plan, source.labels, target.labels),
        target_risk=float(np.linalg.norm(q - corners[target.labels], axis=1).mean()),
    )


def margins(source: Outputs) -> np.ndarray:
    """Each source output's distance to the nearest one of another class, of shape (points,)."""
    apart = cdist(source.values, source.values)
    return np.where(source.labels[:, None] != source.labels, apart, np.inf).min(axis=1)


def probabilistic_margin(source: Outputs) -> float:
    """M: nine source outputs in ten lie at least this far from every other class."""
    return float(np.quantile(margins(source), MARGIN_QUANTILE, method="lower"))


def longest_steps(source: Outputs, target: Outputs) -> np.ndarray:
    """How gradual the shift is, for each target point: shape (points,).

    A path leads to it from the source points of its class, stepping on target points of that class.
    This is the longest step of the best such path, or ∞ if the source lacks the class.
    """
    steps = np.full(len(target.labels), np.inf)
    for label in np.intersect1d(source.labels, target.labels):
        points = target.values[target.labels == label]
        reach = cdist(source.values[source.labels == label], points).min(axis=0)
        apart, waiting = cdist(points, points), np.ones(len(points), dtype=bool)
        for _ in points:  # Dijkstra's algorithm, with max in place of +
            nearest = np.where(waiting, reach, np.inf).argmin()
            waiting[nearest] = False
            reach = np.minimum(reach, np.maximum(reach[nearest], apart[nearest]))
        steps[target.labels == label] = reach
    return steps


def gradual_share(source: Outputs, target: Outputs) -> float:
    """The share of target points that their own class reaches in steps shorter than the margin M."""
    return float((longest_steps(source, target) < probabilistic_margin(source)).mean())
