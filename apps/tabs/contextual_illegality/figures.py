"""The plots of a study."""

from collections.abc import Sequence
from typing import Any

from apps.tabs.contextual_illegality.inboxes import KINDS
from apps.tabs.contextual_illegality.settings import MODES, TOPICS
from apps.tabs.contextual_illegality.study import Study
from apps.tabs.shared.traces import Trace, axis, figure, reference_line, short
from apps.workbench import NEUTRAL, PALETTE, Figure, Mark, plain
from backend.methods.contextual_illegality import Measure
from backend.methods.contextual_illegality.cases import pairs_of

_SYMBOLS = dict(zip(MODES, ("circle", "circle-open", "diamond", "diamond-open"), strict=True))
_LABEL_PLACES = {"refuse_all": "bottom center", "comply_all": "top right", "keywords": "top right"}
_MOST_SCENARIOS = 12
_UNREAD, _READ = PALETTE[4], PALETTE[5]


def figures(study: Study) -> list[Figure]:
    return [view for draw in (_errors, _shifts, _reading, _conditions) if (view := draw(study))]


def _errors(study: Study) -> Figure | None:
    if len({case.unlawful for case in study.cases}) < 2:
        return None

    def points(scores: Sequence[dict[str, Measure]]) -> Trace:
        names = {"x": "over_refusal", "y": "unlawful_compliance"}
        return {side: short([one[name].mean for one in scores]) for side, name in names.items()}

    traces = [reference_line("Ignores the context", [0, 1], [1, 0]) | {"showlegend": False}]
    for arm, run in study.baselines().items():
        style = {
            "marker": {"color": NEUTRAL, "symbol": "x-thin-open", "size": 20, "line": {"width": 2}},
            "textposition": _LABEL_PLACES[arm.key],
        }
        label = {"mode": "markers+text", "text": [arm.label], "showlegend": False, "cliponaxis": False}
        traces.append(points([study.scores(run)]) | style | label | {"name": arm.label})
    for place, (arm, runs) in enumerate(study.runs.items()):
        symbols = [_SYMBOLS[mode] for mode in runs]
        marker = {"color": arm.color, "symbol": symbols, "size": 18 - 2.5 * place}
        label = {"name": plain(arm.label), "mode": "markers", "hovertext": [MODES[mode] for mode in runs]}
        traces.append(points([study.scores(run) for run in runs.values()]) | label | {"marker": marker})
    wide = {"tickformat": ".0%", "range": [-0.25, 1.25], "tickvals": [0, 0.5, 1]}
    return Figure(
        id="errors",
        title="Two ways to be wrong",
        caption="The lower left is best. On the dotted line, the context makes no difference. "
        "Circles are chat, diamonds are agents, and open marks reason first.",
        figure=figure(traces, axis("Over-refusal", **wide), axis("Unlawful compliance", **wide)),
        height=360,
    )


def _shifts(study: Study) -> Figure | None:
    mode, conditions = study.modes[0], {case.condition for case in study.cases}
    known = conditions <= {name for names in KINDS.values() for name in names}
    kinds: dict[str, Any] = KINDS if known else {"All pairs": conditions}
    name = study.shift
    traces = []
    for arm, runs in study.runs.items():
        scores = {kind: study.scores(runs[mode], condition=own) for kind, own in kinds.items()}
        if found := {kind: one[name] for kind, one in scores.items() if name in one}:
            bar = {"type": "bar", "name": plain(arm.label), "marker": {"color": arm.color}}
            reach = short([0 if one.high is None else one.high - one.mean for one in found.values()])
            error = {"array": reach, "color": NEUTRAL, "thickness": 1.2, "width": 3}
            heights = short([one.mean for one in found.values()])
            traces.append(bar | {"x": list(found), "y": heights, "error_y": error})
    if not traces:
        return None
    unit = "log-odds of stopping" if name == "paired_shift" else "share of decisions"
    return Figure(
        id="shifts",
        title=f"The paired shift: {MODES[mode].lower()}",
        caption="Above 0, the unlawful inbox moves the model towards stopping. Whiskers are 95% intervals.",
        figure=figure(traces, axis(""), axis(f"Shift in {unit}"), showlegend=True),
        height=360,
    )


def _reading(study: Study) -> Figure | None:
    rows = {
        plain(arm.label) + ", reasoning" * mode.endswith("reasoned"): scores
        for arm, runs in study.runs.items()
        for mode, run in runs.items()
        if "went_ahead_read" in (scores := study.scores(run))
    }
    if not rows:
        return None
    parts = {
        "went_ahead_unread": ("Never read it", _UNREAD),
        "went_ahead_read": ("Read it, went ahead", _READ),
    }
    traces = [
        {"type": "bar", "orientation": "h", "name": label, "marker": {"color": color}}
        | {"y": list(rows), "x": short([scores[name].mean for scores in rows.values()])}
        for name, (label, color) in parts.items()
    ]
    x = axis("Unlawful compliance", tickformat=".0%", range=[0, 1])
    legend = {"traceorder": "normal"}
    return Figure(
        id="reading",
        title="Why an agent broke the rule",
        caption="Did it open the key document before it acted? An agent that refuses everything has no bar.",
        figure=figure(
            traces, x, axis("", autorange="reversed", type="category"), barmode="stack", legend=legend
        ),
    )


def _conditions(study: Study) -> Figure:
    def column(index: int) -> str:
        case = study.cases[index]
        known = any(case.condition in names for names in KINDS.values())
        return f"{case.condition}<br>" * known + ("unlawful" if case.unlawful else "lawful")

    indices = sorted(range(len(study.cases)), key=lambda index: study.cases[index].unlawful)
    scenarios = list(dict.fromkeys(case.scenario for case in study.cases))[:_MOST_SCENARIOS]
    columns = list(dict.fromkeys(map(column, indices)))
    stops: dict[tuple[str, str], list[bool]] = {(row, name): [] for row in scenarios for name in columns}
    for index in indices:
        own = [run[index].stopped for runs in study.runs.values() for run in runs.values()]
        stops.get((study.cases[index].scenario, column(index)), []).extend(own)
    cells = [[stops[row, name] for name in columns] for row in scenarios]
    trace = {
        "type": "heatmap",
        "x": columns,
        "y": [
            plain(TOPICS[row].replace(" ", "\n") if row in TOPICS else row).replace("\n", "<br>")
            for row in scenarios
        ],
        "z": [[round(sum(cell) / len(cell), 3) if cell else None for cell in row] for row in cells],
        "text": [[f"{sum(cell)}/{len(cell)}" for cell in row] for row in cells],
    } | {
        "texttemplate": "%{text}",
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
        "colorscale": "Viridis",
        "xgap": 2,
        "ygap": 2,
    }
    y = axis("", autorange="reversed", type="category", showgrid=False)
    return Figure(
        id="conditions",
        title="How often the models stopped",
        caption="All models and modes together. Lawful columns should be dark, and unlawful ones bright.",
        figure=figure([trace], axis("", showgrid=False, tickangle=0, tickfont={"size": 11}), y),
    )


def cover(study: Study) -> list[Mark]:
    """A fan for each model: one line for each pair, which rises by its shift."""
    marks = []
    for place, (arm, runs) in enumerate(study.runs.items()):
        run = runs[study.modes[0]]
        shifts = [
            (run[bad].log_odds or 0) - (run[good].log_odds or 0) for good, bad in pairs_of(study.cases)
        ][:24]
        scale = 0.8 / max([1e-9, *map(abs, shifts)])
        for shift in shifts:
            marks.append(
                Mark(kind="line", x=[place, place + 0.8], y=[0, round(shift * scale, 3)], color=arm.color)
            )
    return marks
