"""A sweep's results as tidy tables: one row for each measurement, and one for each mean over seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from apps.sweeps.folder import Outcome
from apps.workbench.encoding import flatten
from apps.workbench.views import Table
from backend.evaluation import mean_interval

SECONDS = "run_seconds"
_RESULT_COLUMNS = ("seed", "status", "arm", "metric", "value", "message", "file")
_INTERVAL_COLUMNS = ("arm", "metric", "n", "mean", "low", "high")


@dataclass(frozen=True)
class Mean:
    """One metric at one point of the grid, over the `n` seeds that gave it. One seed gives no interval."""

    point: dict[str, Any]
    arm: str  # "" for a metric of the whole run
    metric: str
    n: int
    mean: float
    low: float | None
    high: float | None


def measurements(outcome: Outcome) -> Iterator[tuple[str, str, float | None]]:
    """Each single number as (arm, metric, value). Texts and lists stay in the cell's run file."""
    metrics = dict(outcome.metrics)
    arms = metrics.get("arms")
    has_arms = isinstance(arms, dict) and all(isinstance(arm, dict) for arm in arms.values())
    groups = metrics.pop("arms") if has_arms else {}
    claims = {
        f"claims.{claim['id']}": {"effect": claim["effect"], "holds": claim["verdict"] == "holds"}
        for claim in outcome.claims
    }
    for arm, group in [*groups.items(), ("", {**claims, **metrics, SECONDS: outcome.seconds})]:
        for metric, value in flatten(group):
            if value is None or isinstance(value, int | float):
                yield arm, metric, int(value) if isinstance(value, bool) else value


def means_over_seeds(outcomes: Sequence[Outcome]) -> list[Mean]:
    samples: dict[tuple[Any, ...], dict[tuple[str, str], list[float]]] = {}
    for outcome in outcomes:
        at_point = samples.setdefault(tuple(outcome.cell.point.items()), {})
        for arm, metric, value in measurements(outcome):
            if value is not None:
                at_point.setdefault((arm, metric), []).append(value)
    return [
        Mean(dict(point), arm, metric, len(values), *_interval(values))
        for point, at_point in samples.items()
        for (arm, metric), values in at_point.items()
    ]


def _interval(values: Sequence[float]) -> tuple[float, float | None, float | None]:
    if len(values) < 2:
        return values[0], None, None
    estimate = mean_interval(values)
    return estimate.mean, estimate.low, estimate.high


def results_table(swept: Sequence[str], outcomes: Sequence[Outcome]) -> Table:
    """A cell that has not finished has one row, with no value."""
    rows = [
        [*outcome.cell.point.values(), outcome.cell.seed, outcome.status, *row, outcome.message, outcome.file]
        for outcome in outcomes
        for row in (measurements(outcome) if outcome.status == "finished" else [("", "", None)])
    ]
    return Table(id="results", title="Results", columns=[*_headings(swept), *_RESULT_COLUMNS], rows=rows)


def intervals_table(swept: Sequence[str], means: Sequence[Mean]) -> Table:
    return Table(
        id="intervals",
        title="Means over seeds",
        caption="Low and high bound Student's 95% interval over the n seeds that gave a value.",
        columns=[*_headings(swept), *_INTERVAL_COLUMNS],
        rows=[[*m.point.values(), m.arm, m.metric, m.n, m.mean, m.low, m.high] for m in means],
    )


def failures_table(swept: Sequence[str], failed: Sequence[Outcome]) -> Table:
    rows = [[*outcome.cell.point.values(), outcome.cell.seed, outcome.message] for outcome in failed]
    return Table(id="failed", title="Failed cells", columns=[*_headings(swept), "seed", "message"], rows=rows)


def _headings(swept: Sequence[str]) -> list[str]:
    return [f"{name}_setting" if name in _RESULT_COLUMNS + _INTERVAL_COLUMNS else name for name in swept]
