"""From the check's measurements to its verdicts, figures and table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from apps.tabs.mmd_reg import protocol
from apps.tabs.mmd_reg.arms import ARMS
from apps.tabs.shared.traces import axis
from apps.workbench import NEUTRAL, Claim, Figure, Report, Stat, Table, View
from backend.evaluation import Estimate, mean_interval, paired_interval
from backend.methods.mmd_reg.baselines import BASELINES
from backend.methods.mmd_reg.trials import log_log_slope

Errors = dict[str, dict[str, np.ndarray]]
"""Rotation errors in degrees, by stress and arm, with shape (trials, levels)."""

_OTHER_COSTS = {
    "default": ("MMD-Reg on summaries (our default)", ARMS.colors["mmd_reg"]),
    "icp": ("ICP", ARMS.colors["icp"]),
}
_AXIS_TITLES = {"noise": "Noise, as a share of the radius", "outliers": "Share of outliers"}


@dataclass(frozen=True)
class Costs:
    solver_points: np.ndarray  # (sizes,)
    solver_seconds: np.ndarray  # (trials, sizes)
    iterations: np.ndarray  # (trials, sizes)
    exact_points: np.ndarray  # (exact sizes,)
    exact_seconds: np.ndarray  # (trials, exact sizes)
    others: dict[str, np.ndarray] = field(default_factory=dict)  # seconds, (trials, sizes), by `_OTHER_COSTS`


def check_report(costs: Costs, errors: Errors, notes: list[str], rows: int | None = None) -> Report:
    slopes = log_log_slope(costs.solver_points, costs.solver_seconds)
    slope, exact_slope = slopes.mean(), log_log_slope(costs.exact_points, costs.exact_seconds).mean()
    claims = [
        Claim.test(
            "linear-cost",
            "The cost of a solve is linear in the number of points.",
            measure="Log-log slope of CPU time against points, minus 1",
            estimate=mean_interval(slopes - 1),
            direction="equivalent",
            margin=protocol.SLOPE_MARGIN,
        )
    ]
    summary = f"Doubling the points multiplies MMD-Reg's time by {2**slope:.1f}, "
    summary += f"and exact MMD's by {2**exact_slope:.1f}."
    views: list[View] = [_cost_figure(costs)]
    arms: dict[str, dict[str, float]] = {}
    for stress, by_arm in errors.items():
        claims.append(
            Claim.test(
                stress,
                f"Under {stress}, MMD-Reg with the paper's equal weights errs less than point-to-point ICP.",
                measure="log₁₀ of the ratio of rotation errors",
                estimate=_log_ratio(by_arm, *protocol.CLAIM_ARMS),
                direction="lower",
            )
        )
        typical = {arm: 10 ** _log_errors(values).mean() for arm, values in by_arm.items()}
        for arm, error in typical.items():
            arms.setdefault(arm, {})[f"{stress}_error"] = error
        best = min(typical, key=lambda arm: typical[arm])
        summary += f" Under {stress}, the lowest error is that of {ARMS.labels[best]} ({typical[best]:.2f}°)."
        views.append(_error_figure(stress, by_arm))
    if errors:
        views.append(_ratio_table(errors))
    return Report(
        summary=summary,
        stats=[
            Stat(label="Slope, MMD-Reg", value=f"{slope:.2f}", detail="1 is linear"),
            Stat(label="Slope, exact MMD", value=f"{exact_slope:.2f}", detail="2 is quadratic"),
        ],
        metrics={
            "slope": slope,
            "exact_slope": exact_slope,
            "arms": arms,
            **({"rows": rows} if rows else {}),
        },
        views=views,
        claims=claims,
        notes=notes,
    )


def _log_errors(errors: np.ndarray) -> np.ndarray:
    """Each trial's mean log₁₀ error over the stressed levels, shape (trials,)."""
    return np.log10(np.maximum(errors[:, 1:], protocol.SMALLEST_ERROR)).mean(axis=1)


def _log_ratio(by_arm: dict[str, np.ndarray], arm: str, baseline: str) -> Estimate:
    return paired_interval(_log_errors(by_arm[arm]), _log_errors(by_arm[baseline]))


def _median_line(x: Any, values: np.ndarray, name: str, color: str) -> dict[str, Any]:
    return {
        "x": x,
        "y": np.median(values, axis=0),
        "name": name,
        "mode": "lines+markers",
        "line": {"color": color},
    }


def _cost_figure(costs: Costs) -> Figure:
    iterations = np.median(costs.iterations)
    exact = _median_line(costs.exact_points, costs.exact_seconds, "Exact MMD, a single value", NEUTRAL)
    ends = np.array([costs.exact_points[-1], costs.solver_points[-1]])
    lines = [
        _median_line(
            costs.solver_points, costs.solver_seconds, "MMD-Reg on every point", ARMS.colors["mmd_equal"]
        ),
        *(
            _median_line(costs.solver_points, seconds, *_OTHER_COSTS[key])
            for key, seconds in costs.others.items()
        ),
        exact,
        {
            "x": ends,
            "y": exact["y"][-1] * (ends / ends[0]) ** 2,
            "name": "Extrapolated",
            "mode": "lines",
            "line": {"color": NEUTRAL, "dash": "dot"},
            "showlegend": False,
        },
    ]
    layout = {
        "xaxis": {
            "title": {"text": "Points in each cloud"},
            "type": "log",
            "dtick": "D2",
            "tickformat": "~s",
        },
        "yaxis": axis("CPU seconds", type="log", dtick=1, tickformat="~g"),
    }
    return Figure(
        id="cost",
        title="Time against size",
        caption=f"Whole solves, as medians of {len(costs.solver_seconds)} trials; ICP has one. The claim is "
        f"judged on every point, with {protocol.COST_FEATURES} frequencies and about {iterations:.0f} "
        "iterations. ICP matches a sample of the source. The dotted line is not measured: it extends exact "
        "MMD as the square of the points.",
        height=420,
        figure={"data": lines, "layout": layout},
        wide=True,
    )


def _error_figure(stress: str, by_arm: dict[str, np.ndarray]) -> Figure:
    levels = protocol.LEVELS[stress]
    lines = [
        _median_line(levels, values, ARMS.labels[arm], ARMS.colors[arm]) for arm, values in by_arm.items()
    ]
    layout = {
        "xaxis": axis(_AXIS_TITLES[stress], tickvals=levels, tickformat=".0%"),
        "yaxis": axis("Rotation error (°)", type="log", dtick="D2", tickformat="~g"),
    }
    return Figure(
        id=stress,
        title=f"Error under {stress}",
        caption=f"Medians of {len(by_arm['icp'])} pairs, turned by {protocol.ANGLE:.0f}°. Lower is better.",
        figure={"data": lines, "layout": layout},
        wide=True,
    )


def _ratio_table(errors: Errors) -> Table:
    rows: list[list[Any]] = []
    for stress, by_arm in errors.items():
        for baseline in BASELINES:
            ratio = _log_ratio(by_arm, protocol.CLAIM_ARMS[0], baseline)
            winner = (
                "MMD-Reg"
                if ratio.high < 0
                else ARMS.labels[baseline]
                if ratio.low > 0
                else "too close to call"
            )
            bounds = [round(10**value, 2) for value in (ratio.mean, ratio.low, ratio.high)]
            rows.append([ARMS.labels[baseline], stress, *bounds, winner])
    return Table(
        id="ratios",
        title="Against every baseline",
        caption="MMD-Reg's error, with the paper's equal weights, divided by the baseline's: the "
        "geometric mean and its paired 95% interval. Below 1 favours MMD-Reg.",
        columns=["Baseline", "Under", "Error ratio", "From", "To", "More accurate"],
        rows=rows,
        row_colors=[ARMS.colors[baseline] for _ in errors for baseline in BASELINES],
    )
