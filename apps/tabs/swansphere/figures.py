"""The default experiment's figures of direction and of time."""

from typing import Any

import numpy as np

from apps.tabs.swansphere.settings import ARMS
from apps.tabs.swansphere.takes import Take
from apps.workbench import NEUTRAL, PALETTE, Figure, Mark
from backend.methods.swansphere.clock import PATCH_SECONDS
from backend.methods.swansphere.spatial.ambisonics import angles

SOURCE_COLORS = (PALETTE[4], PALETTE[3], PALETTE[2], PALETTE[5], PALETTE[6], PALETTE[7])
_SIDES = ("front", "left", "behind", "right")
_PARTS = {"conditions": "reading the input", "planner": "planner", "dit": "DiT", "codec": "codec"}


def directions(takes: dict[str, Take]) -> Figure:
    """Each azimuth is drawn on the turn of the circle nearest to what was asked, so that no line jumps."""
    request = next(iter(takes.values())).request
    times = np.array(request.times)
    asked = [angles(source.directions(times)) for source in request.scene.sources] if request.scene else []
    anchors = [np.unwrap(azimuth, period=360) for azimuth, _ in asked]
    traces = []

    def add(name: str, first: bool, azimuth: np.ndarray, elevation: np.ndarray, **style: Any) -> None:
        for axis, values in (("y", azimuth), ("y2", elevation)):
            legend = {"name": name, "legendgroup": name, "showlegend": first and axis == "y"}
            traces.append({"x": times, "y": values.round(1), "yaxis": axis, **legend, **style})

    for index, (_, elevation) in enumerate(asked):
        line = {"color": NEUTRAL, "dash": "dash"}
        add("Asked", index == 0, anchors[index], elevation, mode="lines", line=line)
    for rank, (arm, take) in enumerate(takes.items()):
        marker = {"color": ARMS.colors[arm], "size": 7, "symbol": "circle-open" if rank else "circle"}
        for index, track in enumerate(take.directions):
            azimuth, elevation = angles(track)
            anchor = anchors[index] if anchors else 0
            nearest = anchor + (azimuth - anchor + 180) % 360 - 180
            add(ARMS.labels[arm], index == 0, nearest, elevation, mode="markers", marker=marker)
    drawn = np.concatenate([trace["y"] for trace in traces if trace["yaxis"] == "y"])
    low, high = (np.nanmin(drawn), np.nanmax(drawn)) if np.isfinite(drawn).any() else (0, 0)
    ticks = np.arange(-4, 9)
    layout = {
        "xaxis": {"title": {"text": "Seconds"}, "anchor": "y2", "range": [0, request.seconds]},
        "yaxis": {
            "domain": [0.38, 1],
            "range": [90 * np.floor((low + 20) / 90) - 40, 90 * np.ceil((high - 20) / 90) + 40],
            "tickvals": 90 * ticks,
            "ticktext": [_SIDES[tick % 4] for tick in ticks],
            "zeroline": False,
        },
        "yaxis2": {
            "domain": [0, 0.3],
            "range": [-105, 105],
            "tickvals": [-90, 0, 90],
            "ticktext": ["below", "level", "above"],
        },
    }
    return Figure(
        id="directions",
        title="Asked and generated direction" if asked else "Generated direction",
        caption="A dot for each quarter second that sounds, measured from the four channels.",
        figure={"data": traces, "layout": layout},
    )


def timeline(takes: dict[str, Take]) -> Figure:
    first = next(iter(takes.values()))
    end = 1.05 * max(take.ready[-1] for take in takes.values())
    traces: list[dict[str, Any]] = [
        {
            "name": ARMS.labels[arm],
            "x": [0, *take.ready.round(4)],
            "y": np.minimum(PATCH_SECONDS * np.arange(len(take.pieces) + 1), take.request.seconds),
            "mode": "lines",
            "line": {"color": ARMS.colors[arm], "shape": "hv"},
        }
        for arm, take in takes.items()
    ]
    played = {"x": [first.ready[0], end], "y": [0, end - first.ready[0]], "mode": "lines"}
    traces.append({"name": "Played", **played, "line": {"color": NEUTRAL, "dash": "dash"}})
    spent = first.pieces[0].seconds
    parts = ", ".join(f"{name} {1000 * spent[key]:.0f} ms" for key, name in _PARTS.items() if key in spent)
    layout = {
        "xaxis": {"title": {"text": "Seconds of computing"}, "range": [0, end]},
        "yaxis": {"title": {"text": "Seconds of audio ready"}, "rangemode": "tozero"},
    }
    return Figure(
        id="timeline",
        title="When each chunk was ready",
        caption=f"Each stair is a chunk. There is no gap while they stay above the dashed line. "
        f"The first took: {parts}.",
        figure={"data": traces, "layout": layout},
    )


def cover(take: Take) -> list[Mark]:
    """From above: the listener, and the sound's path. Beside them, its waveform."""
    turn = np.linspace(0, 2 * np.pi, 40)
    marks = [
        Mark(kind="line", x=radius * np.cos(turn), y=radius * np.sin(turn), color=NEUTRAL)
        for radius in (0.13, 1)
    ]
    marks.append(Mark(kind="line", x=[-0.05, 0, 0.05], y=[0.12, 0.21, 0.12], color=NEUTRAL))
    for track, color in zip(take.directions, PALETTE, strict=False):
        x, y, _ = track[np.isfinite(track[:, 0])][:64].T
        marks.append(Mark(kind="dots", x=-y, y=x, color=color))
    wave = take.ambix[0, : take.ambix.shape[1] // 200 * 200].reshape(200, -1)
    envelope = np.abs(wave).max(1) / max(np.abs(wave).max(), 1e-6) * 0.7 * (-1) ** np.arange(200)
    return [*marks, Mark(kind="line", x=np.linspace(1.3, 3.2, 200), y=envelope, color=PALETTE[0])]
