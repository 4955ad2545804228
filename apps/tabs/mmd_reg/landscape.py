"""The loss along one turn of the source: exact MMD at several scales, and its random-feature estimate."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from apps.tabs.mmd_reg.arms import ARMS
from apps.tabs.mmd_reg.settings import PAIR_FILE, LandscapeSettings
from apps.workbench import NEUTRAL, Context, Events, Figure, Report, Stat
from backend.errors import InputError
from backend.methods.mmd_reg import Plan, draw_frequencies
from backend.methods.mmd_reg.diagnostics import estimated_slice, exact_slice
from backend.methods.mmd_reg.frequencies import Law
from backend.methods.mmd_reg.poses import apply_pose, rotation_error, rotation_vector

WRONG_DEGREES = 5.0  # a pose further than this from the truth has failed
_POINTS = 400
_STEPS = np.linspace(-1, 1, 81)
_DEGREES = 180 * np.sign(_STEPS) * np.abs(_STEPS) ** 1.5  # closest together near the found pose
_SCALE_COLORS = {1.0: "#5B5FC7", 0.4: "#2A8FA8", 0.15: "#4DAF6B", 0.05: "#B5A81E"}

_Number = Annotated[float, Field(ge=-1e4, le=1e4)]
_Vector = tuple[_Number, _Number, _Number]
_Cloud = Annotated[list[_Vector], Field(min_length=1, max_length=_POINTS)]


class AlignedPair(BaseModel):
    """The artifact: a sample of both clouds at the found pose, in radii from the source's centre."""

    source: _Cloud
    target: _Cloud
    turn: _Vector  # the rotation vector that leads from the found pose to the landmark's
    landmark: Literal["start", "truth"]

    @classmethod
    def of(cls, plan: Plan, pose: np.ndarray, truth: np.ndarray | None) -> Self:
        """After a failure the slice heads for the truth. Otherwise it heads back to the start."""
        rng = np.random.default_rng(0)
        source, target = (
            rng.choice(cloud.points, min(_POINTS, len(cloud.points)), replace=False, p=cloud.weights)
            for cloud in (plan.source, plan.target)
        )
        landmark = truth if truth is not None and rotation_error(pose, truth) > WRONG_DEGREES else plan.start
        centre, radius = apply_pose(pose, plan.source.centre), plan.frame.radius
        return cls(
            source=((apply_pose(pose, source) - centre) / radius).clip(-1e4, 1e4).round(4).tolist(),
            target=((target - centre) / radius).clip(-1e4, 1e4).round(4).tolist(),
            turn=rotation_vector(landmark @ np.linalg.inv(pose)).tolist(),
            landmark="truth" if landmark is truth else "start",
        )

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The source, the target, and the slice's rotation vectors, shape (angles, 3)."""
        angle = np.linalg.norm(self.turn)
        axis = np.array(self.turn) / angle if angle > 1e-9 else np.array([0.0, 0.0, 1.0])
        return np.array(self.source), np.array(self.target), np.radians(_DEGREES)[:, None] * axis


def landscape(settings: LandscapeSettings, context: Context) -> Events:
    try:
        pair = AlignedPair.model_validate_json(settings.pair.data)
    except ValidationError:
        raise InputError(f"{PAIR_FILE} in that run is damaged. Run the alignment again.") from None
    frequencies = draw_frequencies(settings.features, settings.law, np.random.default_rng(settings.seed))
    exact = exact_slice(*pair.arrays(), settings.scale, settings.law)
    estimate = estimated_slice(*pair.arrays(), frequencies / settings.scale)

    gap = float(np.linalg.norm(estimate - exact) / max(float(np.linalg.norm(exact)), 1e-12))
    valleys = {"exact": _count_valleys(exact), "features": _count_valleys(estimate)}
    lines = [
        _line(exact, "Exact MMD²", color=NEUTRAL, width=5),
        _line(estimate, f"{settings.features} frequencies", color=ARMS.colors["mmd_reg"], width=2),
    ]
    yield Report(
        summary=f"At ℓ = {settings.scale:.2g} radii, {settings.features} frequencies follow the exact loss "
        f"to within {gap:.0%}. The solver runs downhill on the blue curve, and any valley can trap it.",
        stats=[
            Stat(label="Gap to the exact curve", value=f"{gap:.0%}", detail="shrinks as 1/√D"),
            Stat(label="Valleys, exact", value=str(valleys["exact"])),
            Stat(label="Valleys, random features", value=str(valleys["features"])),
        ],
        metrics={"gap": gap, "arms": {arm: {"valleys": count} for arm, count in valleys.items()}},
        views=[
            Figure(
                id="slice",
                title="Random features against exact MMD",
                caption=f"The loss as the source turns about one axis, on {len(pair.source)} of its points. "
                "Shrink the length scale and the valley narrows. Add frequencies and the curves meet.",
                figure={"data": lines, "layout": _layout(pair, "MMD²")},
                height=420,
                wide=True,
            )
        ],
    )


def scales_figure(pair: AlignedPair, law: Law) -> Figure:
    lines = []
    for scale, color in _SCALE_COLORS.items():
        loss = exact_slice(*pair.arrays(), scale, law)
        lines.append(_line((loss - loss.min()) / (np.ptp(loss) or 1), f"ℓ = {scale:g}", color=color, width=2))
    return Figure(
        id="landscape",
        title="The loss landscape at four scales",
        caption="Exact MMD² as the source turns about one axis, with ℓ in radii. "
        "A large ℓ gives a wide valley, and a small one a sharp floor.",
        figure={"data": lines, "layout": _layout(pair, "MMD², scaled to 0–1")},
        wide=True,
    )


def _count_valleys(loss: np.ndarray) -> int:
    ring = loss[:-1]  # −180° and 180° are the same pose
    return int(np.sum((ring < np.roll(ring, 1)) & (ring <= np.roll(ring, -1))))


def _line(loss: np.ndarray, name: str, **style: Any) -> dict[str, Any]:
    return {
        "x": _DEGREES.round(2).tolist(),
        "y": loss.round(8).tolist(),
        "name": name,
        "mode": "lines",
        "line": style,
    }


def _layout(pair: AlignedPair, y_title: str) -> dict[str, Any]:
    angle = float(np.degrees(np.linalg.norm(pair.turn)))
    landmark = {"type": "line", "x0": angle, "x1": angle, "yref": "paper", "y0": 0, "y1": 1}
    label = {"text": pair.landmark, "x": angle, "yref": "paper", "y": 0.5, "showarrow": False}
    return {
        "xaxis": {
            "title": {"text": "Turn from the found pose"},
            "dtick": 90,
            "ticksuffix": "°",
            "range": [-182, 182],
        },
        "yaxis": {"title": {"text": y_title}, "rangemode": "tozero"},
        "shapes": [{**landmark, "line": {"dash": "dot", "width": 1.5}}],
        "annotations": [{**label, "xanchor": "right" if angle > 120 else "left"}],
    }
