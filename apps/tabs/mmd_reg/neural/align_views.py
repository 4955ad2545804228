"""The pictures of one neural alignment. All are in the prepared clouds' unit coordinates."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from apps.tabs.mmd_reg.neural.arms import ARMS
from apps.workbench import NEUTRAL, PALETTE, Figure, Table, View, Widget, pack
from backend.methods.mmd_reg.neural import Guess, Prepared
from backend.methods.mmd_reg.poses import apply_pose, rotation_error

_FURTHEST_START = 2.0  # radii
_COLORS = [[0, PALETTE[5]], [0.45, PALETTE[1]], [0.55, PALETTE[4]], [1, PALETTE[0]]]


def viewer(prepared: Prepared, paths: dict[str, tuple[np.ndarray, ...]], truth: np.ndarray | None) -> View:
    """One timeline for each arm, in the format of `assets/widgets/registration.js`."""

    def frame(pose: np.ndarray, label: str) -> dict[str, Any]:
        unit = prepared.frame.to_unit(pose)
        if truth is not None:
            label += f" · {rotation_error(pose, truth):.1f}° from the truth"
        turn = Rotation.from_matrix(unit[:3, :3]).as_quat()
        return {"turn": turn.round(5), "shift": unit[:3, 3].round(4), "label": label}

    chunks = []
    for arm, path in paths.items():
        first = "Centres matched" if arm == "solver" else "The network's guess"
        frames = [frame(pose, f"Solver step {step}" if step else first) for step, pose in enumerate(path)]
        chunks.append({"arm": arm, "name": ARMS.labels[arm], "color": ARMS.colors[arm], "frames": frames})
    given = frame(np.eye(4), "As given")
    given["shift"] *= _FURTHEST_START / max(_FURTHEST_START, float(np.linalg.norm(given["shift"])))
    source, target = prepared.source[0].numpy(), prepared.target[0].numpy()
    step = float(max(np.abs(source).max(), np.abs(target).max())) / np.iinfo(np.int16).max
    return Widget(
        id="viewer",
        title="One jump, then small steps",
        caption="The coloured source moves onto the grey target. The network makes the jump, and the solver "
        "takes the steps. Switch to the solver alone to see where it gets without help.",
        widget="registration",
        data={
            "source": pack(np.round(source / step), "i2"),
            "target": pack(np.round(target / step), "i2"),
            "step": step,
            "extent": float(np.quantile(np.linalg.norm(target, axis=1), 0.99)),
            "target_color": NEUTRAL,
            "given": given,
        },
        chunks=chunks,
    )


def overlap_figure(prepared: Prepared, guess: Guess, pose: np.ndarray, is_truth: bool) -> Figure:
    """Each cloud over a faint copy of the other, both placed by `pose` and seen from their widest side."""
    source = apply_pose(prepared.frame.to_unit(pose), prepared.source[0].numpy())
    clouds = _flatten(source, prepared.target[0].numpy())
    pitch = 1.1 * np.ptp(np.concatenate(clouds)[:, 0])
    traces, labels = [], []
    for side, (name, overlap) in enumerate(
        (("Source", guess.source_overlap), ("Target", guess.target_overlap))
    ):
        own, partner = (cloud + np.array([side * pitch, 0]) for cloud in (clouds[side], clouds[1 - side]))
        faint = {"color": NEUTRAL, "size": 3, "opacity": 0.3}
        coloured = {"color": overlap.astype(float).round(2), "coloraxis": "coloraxis", "size": 4}
        traces.append({**_dots(partner), "marker": faint, "hoverinfo": "skip"})
        traces.append(
            {**_dots(own), "marker": coloured, "hovertemplate": "%{marker.color:.0%}<extra></extra>"}
        )
        top = max(own[:, 1].max(), partner[:, 1].max())
        labels.append({"text": name, "x": side * pitch, "y": top, "yanchor": "bottom", "showarrow": False})
    bar = {
        "orientation": "h", "thickness": 10, "len": 0.8, "y": 0, "yanchor": "top", "outlinewidth": 0,
        "tickvals": [0.1, 0.9], "ticktext": ["Only here", "In both"],
    }  # fmt: skip
    layout = {
        "xaxis": {"visible": False},
        "yaxis": {"visible": False, "scaleanchor": "x"},
        "coloraxis": {"cmin": 0, "cmax": 1, "colorscale": _COLORS, "colorbar": bar},
        "annotations": labels,
        "showlegend": False,
    }
    return Figure(
        id="overlap",
        title="What the network takes to overlap",
        caption=f"Each cloud is drawn over the other one, in grey, at the {'true' if is_truth else 'solved'} "
        "pose. Blue points should have grey among them, and orange ones none. The solver uses only points "
        "above 50%.",
        figure={"data": traces, "layout": layout},
        height=360,
        wide=True,
    )


def table(arms: dict[str, dict[str, float]]) -> Table:
    titles = {
        "rotation_error": "Rotation error (°)",
        "translation_error": "Shift error (radii)",
        "overlap": "Share on the target",
    }
    shown = [name for name in titles if name in next(iter(arms.values()))]
    return Table(
        id="arms",
        title="Side by side",
        caption="Soft matches is the learned baseline: the same network and training, with a head that pairs "
        "points. One pair proves little; the claim check runs hundreds.",
        columns=["Method", *(titles[name] for name in shown)],
        rows=[[ARMS.labels[arm], *(scores[name] for name in shown)] for arm, scores in arms.items()],
        row_colors=[ARMS.colors[arm] for arm in arms],
    )


def _flatten(source: np.ndarray, target: np.ndarray) -> list[np.ndarray]:
    """Both clouds as (N, 2), seen across their longest level axis and from a little above. z is up."""
    union = np.concatenate([source, target])
    (deep_x, wide_x), (deep_y, wide_y) = np.linalg.eigh(np.cov(union[:, :2].T))[1]
    axes = np.array([[wide_x, 0.5 * deep_x], [wide_y, 0.5 * deep_y], [0, 0.75**0.5]])
    return [(cloud - union.mean(axis=0)) @ axes for cloud in (source, target)]


def _dots(points: np.ndarray) -> dict[str, Any]:
    return {"x": points[:, 0].round(3), "y": points[:, 1].round(3), "mode": "markers"}
