"""The layer's implicit gradient, beside finite differences that solve the problem afresh."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from apps.tabs.mmd_reg.settings import GradientSettings
from apps.tabs.shared.traces import axis
from apps.workbench import NEUTRAL, PALETTE, Context, Events, Figure, Progress, Report, Stat, Table
from backend.data.shapes import sample_shape
from backend.errors import InputError
from backend.methods.mmd_reg import draw_frequencies, mmd_layer
from backend.methods.mmd_reg.clouds import Extent
from backend.methods.mmd_reg.pairs import cut_pair

_POINTS = 200
_PROBES = 8  # entries of each input
_STEP = 1e-5
_INPUTS = {
    "source": "Source points",
    "target": "Target points",
    "source_weights": "Point weights",
    "frequencies": "Frequencies",
    "scale": "Length scale",
}


def gradient(settings: GradientSettings, context: Context) -> Events:
    yield Progress(0.05, "Solving, and differentiating the solution")
    rng = np.random.default_rng(settings.seed)
    shape = sample_shape("blocks", 2 * _POINTS, rng)
    pair = cut_pair(shape / Extent.of(shape).radius, rng, angle=20, shift=0.1, noise=settings.noise)
    frequencies = draw_frequencies(settings.features, "gaussian", rng)
    arrays = (pair.source, pair.target, np.ones(_POINTS), frequencies, np.array(settings.scale))
    inputs: dict[str, Any] = {
        name: torch.tensor(array, requires_grad=True) for name, array in zip(_INPUTS, arrays, strict=True)
    }
    solution = mmd_layer(**inputs)
    if not solution.valid:
        raise InputError(
            "The solver reached no strict minimum, so its answer has no gradient. "
            "Raise the length scale or the frequencies, or try another seed."
        )

    def pose_error(pose: Tensor) -> Tensor:
        return (pose - torch.tensor(pair.truth)).square().sum()

    @torch.no_grad()
    def nudged_error(name: str, entry: int, step: float) -> float:
        nudged = inputs[name].clone()
        nudged.view(-1)[entry] += step
        return float(pose_error(mmd_layer(**{**inputs, name: nudged}, start=solution.pose).pose))

    pose_error(solution.pose).backward()
    slopes = {}  # for each input, shape (2, probes): implicit, then finite differences
    for index, (name, value) in enumerate(inputs.items()):
        yield Progress(0.2 + 0.8 * index / len(inputs), f"Nudging: {_INPUTS[name].lower()}")
        entries = rng.permutation(value.numel())[:_PROBES]
        rises = np.array([nudged_error(name, at, _STEP) - nudged_error(name, at, -_STEP) for at in entries])
        slopes[name] = np.stack([value.grad.reshape(-1).numpy()[entries], rises / (2 * _STEP)])
    yield _report(slopes, numbers=sum(value.numel() for value in inputs.values()))


def _report(slopes: dict[str, np.ndarray], numbers: int) -> Report:
    scaled = {name: both / np.abs(both).max() for name, both in slopes.items()}
    gaps = {name: float(np.abs(implicit - finite).max()) for name, (implicit, finite) in scaled.items()}
    probes = sum(both.shape[1] for both in slopes.values())
    diagonal = {"x": [-1, 1], "y": [-1, 1], "mode": "lines", "line": {"color": NEUTRAL, "width": 1}}
    dots = [
        {
            "x": finite,
            "y": implicit,
            "name": _INPUTS[name],
            "mode": "markers",
            "marker": {"color": color, "size": 9},
        }
        for (name, (implicit, finite)), color in zip(scaled.items(), PALETTE, strict=False)
    ]
    axes = {
        "xaxis": axis("Finite differences"),
        "yaxis": axis("Implicit gradient"),
    }
    return Report(
        summary=f"One backward pass gave the pose error's gradient for all {numbers:,} input numbers. "
        f"Nudging {probes} of them, with two more solves each, agrees to within {max(gaps.values()):.0e}.",
        stats=[
            Stat(label="Largest gap", value=f"{max(gaps.values()):.0e}", detail="relative"),
            Stat(label="Solves, implicit", value="1", detail=f"for {numbers:,} slopes"),
            Stat(label="Solves, by nudging", value=str(2 * probes), detail=f"for {probes} slopes"),
        ],
        metrics={"gap": max(gaps.values()), "inputs": {name: {"gap": gap} for name, gap in gaps.items()}},
        views=[
            Figure(
                id="slopes",
                title="Two routes to the same gradient",
                caption="Each dot is the slope of the solved pose's error along one input number, divided "
                "by the largest of its kind. On the line, the routes agree. This gradient lets a network "
                "learn through the solver.",
                figure={"data": [{**diagonal, "showlegend": False}, *dots], "layout": axes},
                height=400,
                wide=True,
            ),
            Table(
                id="gaps",
                title="By input",
                columns=["Input", "Numbers nudged", "Largest slope", "Largest relative gap"],
                rows=[
                    [_INPUTS[name], both.shape[1], np.abs(both).max(), gaps[name]]
                    for name, both in slopes.items()
                ],
                row_colors=list(PALETTE[: len(slopes)]),
            ),
        ],
    )
