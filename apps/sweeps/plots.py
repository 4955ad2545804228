"""Each metric against the first swept setting, with its 95% interval over seeds."""

import html
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from apps.sweeps.plan import Plan, as_text, in_words
from apps.sweeps.tables import SECONDS, Mean
from apps.workbench.controls import form_controls
from apps.workbench.encoding import plain
from apps.workbench.style import NEUTRAL, PALETTE, plotly_template
from apps.workbench.views import Figure

MOST_FIGURES = 12
_COLORS = (*PALETTE, NEUTRAL)
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x")
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>body {{font: 15px system-ui, sans-serif; color: #2A3140; background: #FFF; margin: 1.5rem}}
main {{display: grid; gap: 2rem; grid-template-columns: repeat(auto-fill, minmax(min(100%, 30rem), 1fr))}}
figure {{margin: 0; min-width: 0}} h2 {{font-size: 1rem; margin: 0}}</style>
<script>{script}</script><h1>{title}</h1><p>{summary}</p><main>{figures}</main></html>"""


def chosen(means: Sequence[Mean], patterns: Sequence[str]) -> list[Mean]:
    """Those of the metrics that `--plot` names, in its order. Without it, all."""
    if not patterns:
        return list(means)
    ranks = [next((i for i, p in enumerate(patterns) if fnmatchcase(m.metric, p)), None) for m in means]
    return [means[index] for _, index in sorted((r, i) for i, r in enumerate(ranks) if r is not None)]


def figures(plan: Plan, means: Sequence[Mean]) -> tuple[list[Figure], int]:
    """The first figures, and the count of all. Colours tell the arms apart, or else the other settings."""
    values = {name: list(dict.fromkeys(cell.point[name] for cell in plan.cells)) for name in plan.swept}
    varied = [name for name in plan.swept if len(values[name]) > 1]
    panels: dict[tuple[bool, str, str], dict[str, list[Mean]]] = {}
    for mean in means:
        rest = in_words({name: mean.point[name] for name in varied[1:]})
        lines = panels.setdefault((bool(mean.arm), mean.metric, rest if mean.arm else ""), {})
        lines.setdefault(mean.arm or rest, []).append(mean)
    metrics = list(dict.fromkeys(key[:2] for key in panels))
    order = sorted(panels, key=lambda key: metrics.index(key[:2]))[:MOST_FIGURES]
    arms = list(dict.fromkeys(mean.arm for mean in means if mean.arm))
    along = varied[0] if varied else None
    axis = _axis(plan, along, values[along]) if along else {"type": "category"}
    made = []
    for number, key in enumerate(order, 1):
        has_arms, metric, rest = key
        lines = panels[key]
        names = arms if has_arms else list(lines)
        traces = [_trace(name, line, names.index(name), along, axis) for name, line in lines.items()]
        layout = {
            "xaxis": axis,
            "yaxis": {"title": {"text": plain(metric)}},
            "showlegend": bool(along) and any(lines),
            "scattermode": "group" if along and axis["type"] == "category" else "overlay",
            "scattergap": 0.5,
        }
        made.append(
            Figure(
                id=f"plot-{number}",
                title=f"{metric} at {rest}" if rest else metric,
                caption=_caption(plan, metric, has_arms, [mean for line in lines.values() for mean in line]),
                figure={"data": traces, "layout": layout},
                height=360,
            )
        )
    return made, len(panels)


def _axis(plan: Plan, name: str, values: Sequence[Any]) -> dict[str, Any]:
    control = next(control for control in form_controls(plan.experiment.settings) if control.name == name)
    title = {"text": plain(f"{control.title} ({name})")}
    if any(type(value) not in (int, float) for value in values):
        labels = [plain(as_text(value)) for value in values]
        return {"title": title, "type": "category", "categoryorder": "array", "categoryarray": labels}
    is_wide = min(values) > 0 and max(values) >= 20 * min(values)
    ticks = {"tickvals": sorted(values), "ticktext": [f"{value:g}" for value in sorted(values)]}
    return {"title": title, "type": "log" if is_wide else "linear", **(ticks if len(values) < 9 else {})}


def _trace(
    name: str, line: list[Mean], index: int, along: str | None, axis: dict[str, Any]
) -> dict[str, Any]:
    is_numeric = axis["type"] != "category"
    if along and is_numeric:
        line = sorted(line, key=lambda mean: mean.point[along])
    places = [mean.point[along] if along else name or "all" for mean in line]
    color = _COLORS[index % len(_COLORS)]
    return {
        "type": "scatter",
        "name": plain(name),
        "x": places if is_numeric else [plain(as_text(place)) for place in places],
        "y": [mean.mean for mean in line],
        "error_y": {
            "array": [None if mean.high is None else mean.high - mean.mean for mean in line],
            "thickness": 1.2,
            "color": color,
        },
        "mode": "lines+markers" if is_numeric else "markers",
        "marker": {"color": color, "size": 8, "symbol": _SYMBOLS[index // len(_COLORS) % len(_SYMBOLS)]},
        "line": {"color": color},
        "offsetgroup": str(index),
    }


def _caption(plan: Plan, metric: str, has_arms: bool, means: Sequence[Mean]) -> str:
    path = f"arms.{means[0].arm}.{metric}" if has_arms else metric
    meanings = {
        **plan.experiment.metrics,
        SECONDS: "The cell's time. A worker's first cell also loads libraries.",
    }
    meaning = next((text for pattern, text in meanings.items() if fnmatchcase(path, pattern)), "")
    fewest, most = min(mean.n for mean in means), max(mean.n for mean in means)
    seeds = f"{fewest} to {most}" if fewest < most else str(most)
    spread = f"Mean and 95% interval over {seeds} seeds." if most > 1 else "One seed, so no interval."
    return f"{meaning} {spread}".strip()


def page(title: str, summary: str, shown: Sequence[Figure]) -> bytes:
    """One HTML file that needs no network. Each plot's camera button saves it as SVG."""
    from plotly.io import to_html
    from plotly.offline import get_plotlyjs

    cards = []
    for view in shown:
        layout = {**view.figure["layout"], "template": plotly_template(dark=False)}
        plot = to_html(
            {"data": view.figure["data"], "layout": layout},
            config={"displaylogo": False, "toImageButtonOptions": {"format": "svg", "filename": view.id}},
            include_plotlyjs=False,
            full_html=False,
            default_height=f"{view.height}px",
            validate=False,
            div_id=view.id,
        )
        heading, caption = html.escape(view.title), html.escape(view.caption)
        cards.append(f"<figure><h2>{heading}</h2>{plot}<figcaption>{caption}</figcaption></figure>")
    return _PAGE.format(
        title=html.escape(title), summary=html.escape(summary), script=get_plotlyjs(), figures="".join(cards)
    ).encode()
