"""Pieces of Plotly figures, as plain dicts, which are fast enough to build many times in a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from apps.workbench import NEUTRAL

Trace = dict[str, Any]


def short(values: ArrayLike) -> list[float]:
    """Four significant digits, which keeps stored runs small."""
    return [float(f"{value:.4g}") for value in np.asarray(values, dtype=float)]


def reference_line(name: str, x: ArrayLike, y: ArrayLike) -> Trace:
    line = {"color": NEUTRAL, "dash": "dot", "width": 1.5}
    return {"x": short(x), "y": short(y), "name": name, "mode": "lines", "line": line}


def axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": title}, **options}


def row_axis(labels: Sequence[str]) -> dict[str, Any]:
    """A y axis with a label at 0, 1, 2, …, from the top down."""
    ticks = {"tickvals": list(range(len(labels))), "ticktext": list(labels)}
    return ticks | {"range": [len(labels) - 0.5, -0.5], "zeroline": False}


def figure(traces: list[Trace], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> dict[str, Any]:
    return {"data": traces, "layout": {"xaxis": x, "yaxis": y, **layout}}
