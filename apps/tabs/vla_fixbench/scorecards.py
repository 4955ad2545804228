"""FaultEval's figures and tables."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from apps.tabs.shared.traces import axis, figure
from apps.tabs.vla_fixbench.settings import ARMS
from apps.workbench import Figure, Table
from backend.methods.vla_fixbench import Diagnosis, Evaluation
from backend.methods.vla_fixbench.faults import GROUPS

Scores = Mapping[str, Mapping[str, Any]]
_GEOMETRY = {"aa": "Axis (AA)", "dc": "Direction (DC)", "ma": "Size (MA)"}
_TRACKS = {
    "static": (
        "Static track: what went wrong?",
        "Accuracy from the whole recording. Severity is scored within each true level.",
        {
            "fault_type": "Fault type",
            **{f"severity.{n}": f"Level {n}" for n in range(4)},
            "subtasks": "Subtasks",
        }
        | {"invalid": "Invalid"},
    ),
    "dynamic": (
        "Dynamic track: when, and which way?",
        "On runs that a repair saves. A stop may be 1 frame early or 3 late, a rollback 2 early or 1 late.",
        {"stop": "Stop", "rollback": "Rollback", **{f"ma.{a}": f"MA {a}" for a in "xyz"}}
        | {"false_corrections": "False corrections", "success": "Success"},
    ),
    "realtime": (
        "Real-time track: asked once a second",
        "An alarm is right if the oracle would raise it. Each run allows two repairs.",
        {"recall": "Recall", "precision": "Precision", "f2": "F2", "false_positive_rate": "False positives"}
        | {"success": "Success", "spoiled": "Spoiled", "invalid": "Invalid", "loop_seconds": "Loop (s)"},
    ),
}


def confusion(result: Evaluation, arm: str) -> Figure:
    said = [
        answer.fault if isinstance(answer, Diagnosis) else "invalid" for answer in result.sheets[arm].answers
    ]
    pairs = Counter(zip((labels.fault for labels in result.labels), said, strict=True))
    columns = [*GROUPS, *["invalid"] * ("invalid" in said)]
    counts = [[pairs[truth, answer] or None for answer in columns] for truth in GROUPS]
    trace = {
        "type": "heatmap",
        "x": columns,
        "y": list(GROUPS),
        "z": counts,
        "zmin": 0,
        "colorscale": [[0, "#C6DFF0"], [1, "#005A8E"]],
        "texttemplate": "%{z}",
        "showscale": False,
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
        "hovertemplate": "True %{y}, said %{x}: %{z}<extra></extra>",
    }
    return Figure(
        id="confusion",
        title=f"Fault types: {ARMS.labels[arm].lower()}",
        caption="; ".join(f"{group}: {meaning}" for group, meaning in list(GROUPS.items())[1:]) + ".",
        figure=figure(
            [trace], axis("Said", showgrid=False), axis("True", autorange="reversed", showgrid=False)
        ),
        height=290,
    )


def geometry(scores: Scores) -> Figure:
    traces = [
        {
            "type": "bar",
            "name": ARMS.labels[arm],
            "x": list(_GEOMETRY.values()),
            "y": [tracks["dynamic"][name]["all"] for name in _GEOMETRY],
            "marker": {"color": ARMS.colors[arm]},
        }
        for arm, tracks in scores.items()
    ]
    has_cases = scores["oracle"]["dynamic"]["aa"]["all"] is not None
    lesson = "Always moving on every axis earns full marks for AA, and knows nothing."
    return Figure(
        id="geometry",
        title="Is the offset right?",
        caption=lesson
        if has_cases
        else "None of these episodes needs an offset, so there is nothing to score.",
        figure=figure(traces, {"type": "category"}, axis("Accuracy", range=[0, 1.02], tickformat=".0%")),
        height=290,
    )


def tables(scores: Scores) -> list[Table]:
    def cell(track: Mapping[str, Any], path: str) -> Any:
        name, _, part = path.partition(".")
        value = track[name][part] if part else track.get(name)
        return "n/a" if value is None else value

    return [
        Table(
            id=track,
            title=title,
            caption=caption,
            columns=["Judge", *columns.values()],
            rows=[
                [ARMS.labels[arm], *(cell(tracks[track], path) for path in columns)]
                for arm, tracks in scores.items()
            ],
            row_colors=[ARMS.colors[arm] for arm in scores],
        )
        for track, (title, caption, columns) in _TRACKS.items()
        if track in scores["oracle"]
    ]
