"""A length scale learned live through the layer, beside a sweep that tries every one."""

from typing import Any

import numpy as np

from apps.tabs.mmd_reg.neural.problem import Cutter
from apps.tabs.mmd_reg.neural.settings import ScaleSettings
from apps.tabs.shared.traces import axis
from apps.workbench import NEUTRAL, PALETTE, Context, Events, Figure, Progress, Report, Stat, View
from backend.errors import InputError
from backend.methods.mmd_reg.neural.losses import NEAR
from backend.methods.mmd_reg.neural.scale_learning import SCALE_RANGE, Lessons, ScaleStep, learn_scale

_SWEEP = np.geomspace(*SCALE_RANGE, 9)
_SCALE_AXIS = axis("Length scale ℓ (radii)", type="log", tickvals=[0.03, 0.1, 0.3, 1, 3])


def learn(settings: ScaleSettings, context: Context) -> Events:
    yield Progress(0.02, "Asking the network for starts and masks")
    cutter = Cutter.of((settings.family,), settings.source)
    rng = np.random.default_rng([settings.seed, 3])
    pairs = [
        cutter.cut(0, rng, overlap=settings.overlap, noise=settings.noise) for _ in range(settings.pairs)
    ]
    lessons = Lessons.of(pairs, masks=settings.masks).near_starts()
    notes, kept = list(cutter.notes), len(lessons.start)
    if kept == 0:
        raise InputError(
            f"The network's guess is over {NEAR:.0f}° off on every pair, so no length scale can help. "
            "Raise the overlap or the number of pairs, or lower the noise."
        )
    if kept < len(pairs):
        notes.append(
            f"Left out: {len(pairs) - kept} of {len(pairs)} pairs, whose start is over {NEAR:.0f}° off."
        )

    def score(scale: float) -> float:
        return lessons.loss(
            scale, np.random.default_rng([settings.seed, 4])
        )  # the same frequencies at every ℓ

    steps: list[ScaleStep] = []
    for step in learn_scale(lessons, settings.first, settings.steps + 1, rng):
        steps.append(step)
        yield Progress(0.1 + 0.6 * len(steps) / (settings.steps + 1), f"ℓ = {step.scale:.3f}")
        yield Report(views=_views(steps, [], settings.steps))
    sweep: list[float] = []
    for scale in _SWEEP:
        yield Progress(0.7 + 0.3 * len(sweep) / len(_SWEEP), f"For comparison, trying ℓ = {scale:.2f}")
        sweep.append(score(scale))

    learned, best = steps[-1].scale, float(_SWEEP[np.argmin(sweep)])
    losses = {"first": score(settings.first), "learned": score(learned), "sweep": min(sweep)}
    yield Report(
        summary=f"Gradients through the solver took ℓ from {settings.first:.2f} to {learned:.2f} radii, "
        f"and the pose error from {losses['first']:.3f} to {losses['learned']:.3f}. Trying {len(_SWEEP)} "
        f"scales in turn finds {best:.2f}, with an error of {losses['sweep']:.3f}.",
        stats=[
            Stat(label="Learned ℓ", value=f"{learned:.2f}", detail=f"from {settings.first:.2f}"),
            Stat(label="Pose error", value=f"{losses['learned']:.3f}", detail=f"from {losses['first']:.3f}"),
            Stat(label="The sweep's best ℓ", value=f"{best:.2f}", detail=f"error {losses['sweep']:.3f}"),
        ],
        metrics={
            "scale": learned,
            "best_scale": best,
            "arms": {arm: {"loss": loss} for arm, loss in losses.items()},
            **cutter.rows,
        },
        views=_views(steps, sweep, settings.steps),
        notes=notes,
    )


def _views(steps: list[ScaleStep], sweep: list[float], total: int) -> list[View]:
    scales = [step.scale for step in steps]
    scale_axis = {**_SCALE_AXIS, "range": np.log10(np.multiply(SCALE_RANGE, (0.85, 1.15))).tolist()}
    line = {"mode": "lines+markers", "line": {"color": PALETTE[0], "width": 1.5}, "marker": {"size": 5}}
    path: list[dict[str, Any]] = [{**line, "y": scales, "name": "Learned"}]
    valley: list[dict[str, Any]] = [
        {**line, "x": scales, "y": [step.loss for step in steps], "name": "Steps"}
    ]
    if sweep:
        grey = {"mode": "lines", "line": {"color": NEUTRAL, "dash": "dash"}}
        path.append(
            {**grey, "x": [0, total], "y": [_SWEEP[np.argmin(sweep)]] * 2, "name": "The sweep's best"}
        )
        valley.append({**grey, "x": _SWEEP, "y": sweep, "name": "Sweep"})
    error_axis = axis("Pose error", type="log", dtick="D2", tickformat="~g")
    return [
        Figure(
            id="path",
            title="ℓ, step by step",
            caption="Each step solves every pair, compares the poses with the true ones, and sends the error "
            "back through the solver to ℓ. The supervised network learns its ℓ in the same way.",
            figure={
                "data": path,
                "layout": {
                    "xaxis": axis("Step", range=[-0.5, total + 0.5]),
                    "yaxis": scale_axis,
                },
            },
        ),
        Figure(
            id="valley",
            title="The valley that it walks down",
            caption="A long ℓ blurs the shape, and feels the parts that only one cloud has. A short one sees "
            "single points. The error is the angle in radians plus the squared shift.",
            figure={"data": valley, "layout": {"xaxis": scale_axis, "yaxis": error_axis}},
        ),
    ]
