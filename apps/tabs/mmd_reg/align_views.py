"""The words, tables and curves that report an alignment."""

from typing import Any

import numpy as np

from apps.tabs.mmd_reg.arms import ARMS
from apps.tabs.mmd_reg.auto_views import trust_stat, winner_stat
from apps.tabs.mmd_reg.landscape import WRONG_DEGREES
from apps.tabs.shared.traces import axis
from apps.workbench import NEUTRAL, Figure, Stat, Table, translucent
from backend.methods.mmd_reg import Iterate, Plan, Registration
from backend.methods.mmd_reg.auto import Search, Trust
from backend.methods.mmd_reg.diagnostics import match_distance, measure_fit
from backend.methods.mmd_reg.poses import rotation_error

Scores = dict[str, float]

_COLUMNS = {
    "rotation_error": "Rotation error (°)",
    "translation_error": "Shift error",
    "overlap": "Overlap",
    "median_distance": "Median gap",
    "seconds": "Seconds",
}


def summary(result: Registration, arms: dict[str, Scores], pose: np.ndarray, trust: Trust) -> str:
    """For the first of `arms`, which found `pose`."""
    (arm, own), *others = arms.items()
    name = "Auto mode" if arm == "auto" else "MMD-Reg"
    if "rotation_error" in own:
        error = own["rotation_error"]
        text = (
            f"{name} failed: it stopped {error:.0f}° from the true pose."
            if error > WRONG_DEGREES
            else f"{name} came within {error:.2f}° of the true pose"
            + ("." if arm == "auto" else ", without pairing any points.")
        )
        if others:
            best, scores = min(others, key=lambda other: other[1]["rotation_error"])
            text += (
                f" The best of the others, {ARMS.labels[best]}, ended {scores['rotation_error']:.2f}° away."
            )
    else:
        before = measure_fit(result.plan, np.eye(4)).overlap
        text = (
            f"{name} turned the source by {rotation_error(pose, np.eye(4)):.1f}°. "
            f"Now {own['overlap']:.0%} of its points lie on the target, against {before:.0%} as given."
        )
    if arm != "auto" and not result.converged:
        text += " Its last stage ran out of iterations."
    if trust.trusted:
        return f"{text} The pose can be trusted: it passed the {len(trust.evidence)} tests below."
    advice = " Try auto mode." if arm != "auto" and trust.search_does_better else ""
    reasons = f"{result.plan.unit_warning} {trust.reason}".strip()
    return f"{text} Do not trust this pose. {reasons}{advice}"


def stats(result: Registration, arms: dict[str, Scores], trust: Trust, search: Search | None) -> list[Stat]:
    own, stages = next(iter(arms.values())), len(result.stages)
    errors = []
    if "rotation_error" in own:
        errors = [
            Stat(label="Rotation error", value=f"{own['rotation_error']:.2f}°", detail="from the truth")
        ]
    iterations = Stat(
        label="Iterations", value=str(result.iterations), detail=f"in {stages} stage{'s' * (stages > 1)}"
    )
    return [
        *errors,
        trust_stat(trust),
        Stat(label="Overlap", value=f"{own['overlap']:.0%}", detail="of the source is on the target"),
        winner_stat(search) if search else iterations,
        Stat(label="Time", value=f"{1000 * own['seconds']:,.0f} ms", detail="from arrays to the pose"),
    ]


def arms_table(plan: Plan, arms: dict[str, Scores]) -> Table:
    keys = [key for key in _COLUMNS if key in arms["mmd_reg"]]
    return Table(
        id="arms",
        title="Side by side, from the same start",
        caption=f"Overlap is the share of source points within {match_distance(plan):.2g} of a target "
        "point, and the gap is that distance's median. Lengths are in the clouds' units.",
        columns=["Method", *(_COLUMNS[key] for key in keys)],
        rows=[[ARMS.labels[arm], *(scores[key] for key in keys)] for arm, scores in arms.items()],
        row_colors=[ARMS.colors[arm] for arm in arms],
    )


def transform_table(pose: np.ndarray) -> Table:
    return Table(
        id="transform",
        title="The transform",
        caption="Source onto target, in the clouds' units. It is rounded here: transform.txt has every "
        "digit, and aligned.ply is the whole source after the move.",
        columns=["x", "y", "z", "shift"],
        rows=pose.tolist(),
    )


def loss_figure(result: Registration) -> Figure:
    lines = []
    for index, stage in enumerate(result.stages):
        own = [(at, iterate) for at, iterate in _numbered(result) if iterate.stage == index]
        lines.append(
            {
                **_line([at for at, _ in own], [iterate.loss for _, iterate in own]),
                "customdata": [iterate.damping for _, iterate in own],
                "hovertemplate": f"ℓ = {stage.scale / result.plan.frame.radius:.2g} radii, "
                f"D = {len(stage.frequencies)}<br>F = %{{y:.3g}}<br>μ = %{{customdata:.2g}}<extra></extra>",
            }
        )
    return Figure(
        id="loss",
        title="MMD-Reg's loss",
        caption="Each band is a stage with a smaller ℓ and fresh frequencies, so the loss jumps between "
        "bands. Within one, it never rises.",
        figure={"data": lines, "layout": _layout(result, "F = ½‖r‖²", tickformat=".0e", dtick="D2")},
    )


def error_figure(result: Registration, truth: np.ndarray | None) -> Figure:
    goal, name = (result.pose, "its final pose") if truth is None else (truth, "the truth")
    points = [(at, rotation_error(iterate.pose, goal)) for at, iterate in _numbered(result)]
    points = [(at, error) for at, error in points if error > 1e-9]  # zero has no place on a log axis
    line = _line([at for at, _ in points], [error for _, error in points])
    return Figure(
        id="error",
        title=f"MMD-Reg's angle to {name}",
        caption="When all goes well, the first stage does most of the turning and the others refine it.",
        figure={
            "data": [{**line, "hovertemplate": "%{y:.3g}°<extra></extra>"}],
            "layout": _layout(result, "Degrees", tickformat="~g"),
        },
    )


def _numbered(result: Registration) -> list[tuple[int, Iterate]]:
    """Each iterate with the number of iterations before it. A stage starts where the last one ended."""
    return [(index - iterate.stage, iterate) for index, iterate in enumerate(result.iterates)]


def _line(x: list[int], y: list[float]) -> dict[str, Any]:
    return {
        "x": x,
        "y": y,
        "mode": "lines+markers",
        "marker": {"size": 4},
        "line": {"color": ARMS.colors["mmd_reg"]},
    }


def _layout(result: Registration, y_title: str, **ticks: str) -> dict[str, Any]:
    ends = {iterate.stage: at for at, iterate in _numbered(result)}
    band = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": {"width": 0}}
    return {
        "xaxis": axis("Iteration", showgrid=False, zeroline=False),
        "yaxis": axis(y_title, type="log", **ticks),
        "showlegend": False,
        "shapes": [
            {**band, "x0": ends.get(stage - 1, 0), "x1": end, "fillcolor": translucent(NEUTRAL, 0.13)}
            for stage, end in ends.items()
            if stage % 2 == 0
        ],
    }
