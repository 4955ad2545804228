"""How each method is drawn."""

from typing import Any

from apps.tabs.fedeba.settings import ARMS, LEADS
from apps.tabs.shared.traces import Trace

SYMBOLS = dict(
    zip(
        ARMS.labels,
        (
            "circle",
            "square",
            "diamond",
            "triangle-up",
            "cross",
            "x",
            "star",
            "circle-open",
            "square-open",
            "diamond-open",
        ),
        strict=True,
    )
)


def arm_trace(name: str, x: list[Any], y: list[Any], mode: str = "lines", **extra: Any) -> Trace:
    """One method's line or points. FedEBA+ and FedAvg stand out, and lie on top."""
    lead, color = name in LEADS, ARMS.colors[name]
    return {
        "x": x,
        "y": y,
        "name": ARMS.labels[name],
        "mode": mode,
        "line": {"color": color, "width": 2.6 if lead else 1.2},
        "marker": {
            "color": color,
            "symbol": SYMBOLS[name],
            "size": (12 if lead else 9) if mode == "markers" else 6,
        },
        "opacity": 1 if lead or mode == "markers" else 0.65,
        "zorder": 2 - LEADS.index(name) if lead else 0,
        **extra,
    }
