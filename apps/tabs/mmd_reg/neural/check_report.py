"""From the neural check's errors to its verdicts, figures and table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from apps.tabs.mmd_reg.neural import protocol
from apps.tabs.mmd_reg.neural.arms import ARMS
from apps.tabs.shared.traces import axis
from apps.workbench import Claim, Figure, Report, Stat, Table
from backend.evaluation import Estimate, paired_interval

_CLAIMS = {
    "angle": ("neural-basin", "The network widens the basin: with it, MMD-Reg succeeds from more starts."),
    "overlap": ("neural-overlap", "From a good start, the network helps MMD-Reg under partial overlap."),
    "whole": ("neural-unsupervised", "A network trained without any true pose widens the basin too."),
}
_TITLES = {
    "angle": "Success against start angle",
    "overlap": "Success against overlap",
    "whole": "Trained without labels",
}
_REMARKS = {
    "angle": "Our networks read inputs that no turn changes, so their lines are level but for chance.",
    "overlap": "The networks cannot see that the start is good. The solver alone can use it.",
    "whole": "With our inputs, even an untrained network starts the solver near enough here. "
    "What training adds shows in the dotted line.",
}
_AXES = {
    "angle": axis("Start angle", ticksuffix="°"),
    "overlap": axis("Overlap", tickformat=".0%", autorange="reversed"),
}
_WITHOUT_SOLVER = ("network", "baseline", "unsupervised_network")


@dataclass(frozen=True)
class Outcomes:
    levels: tuple[float, ...]
    errors: np.ndarray  # (trials, levels, the sweep's arms, 2): rotation in degrees, translation in radii


def neural_report(outcomes: dict[str, Outcomes], shapes: str) -> Report:
    """`shapes` says what the pairs were cut from."""
    solved = {name: _solved(name, outcome) for name, outcome in outcomes.items()}
    rates = {name: {arm: float(wins.mean()) for arm, wins in arms.items()} for name, arms in solved.items()}
    claims = [
        Claim.test(
            *_CLAIMS[name],
            measure="Success rate, minus that of the solver alone",
            estimate=_lead(solved[name], "solver"),
            direction="higher",
            margin=protocol.MARGIN,
        )
        for name in outcomes
    ]
    angle, near = rates["angle"], ""
    if partial := rates.get("overlap"):
        near = f" From a good start at partial overlap, the solver alone solves {partial['solver']:.0%}, and "
        near += f"with the network {partial['both']:.0%}."
    return Report(
        summary=f"Over all start angles on {shapes}, the solver alone solves {angle['solver']:.0%} of "
        f"the pairs, the network alone {angle['network']:.0%}, and the two together {angle['both']:.0%}. "
        f"The learned baseline solves {angle['baseline']:.0%}, or {angle['baseline_solver']:.0%} with the "
        f"solver after it.{near}",
        stats=[
            Stat(
                label="Solved with the network",
                value=f"{angle['both']:.0%}",
                detail=f"{angle['solver']:.0%} without it",
            )
        ],
        metrics={"neural": rates},
        views=[
            *(_figure(name, outcomes[name].levels, solved[name], shapes) for name in outcomes),
            _table(outcomes, solved),
        ],
        claims=claims,
    )


def _solved(name: str, outcomes: Outcomes) -> dict[str, np.ndarray]:
    """Whether each arm solved each pair, shape (trials, levels)."""
    wins = np.vectorize(protocol.solved)(outcomes.errors[..., 0], outcomes.errors[..., 1])
    return dict(zip(protocol.SWEEPS[name].arms, np.moveaxis(wins, 2, 0), strict=True))


def _lead(solved: dict[str, np.ndarray], rival: str) -> Estimate:
    """How much more often the sweep's first arm succeeds than `rival`."""
    return paired_interval(next(iter(solved.values())).mean(axis=1), solved[rival].mean(axis=1))


def _condition(name: str) -> str:
    fixed = protocol.SWEEPS[name].fixed
    return f"{fixed['overlap']:.0%} overlap" if "overlap" in fixed else f"a start of {fixed['angle']:.0f}°"


def _figure(name: str, levels: tuple[float, ...], solved: dict[str, np.ndarray], shapes: str) -> Figure:
    lines = [
        {
            "x": levels,
            "y": wins.mean(axis=0),
            "name": ARMS.labels[arm],
            "mode": "lines+markers",
            "line": {
                "color": ARMS.colors[arm],
                "width": 2 if index else 4,
                "dash": "dot" if arm in _WITHOUT_SOLVER else "solid",
            },
        }
        for index, (arm, wins) in enumerate(solved.items())
        if arm not in protocol.ABLATIONS
    ]
    layout = {
        "xaxis": {**_AXES[protocol.SWEEPS[name].varies], "tickvals": levels},
        "yaxis": axis("Pairs solved", tickformat=".0%", range=[-0.04, 1.04]),
    }
    return Figure(
        id=f"neural-{name}",
        title=_TITLES[name],
        caption=f"{len(solved['solver'])} pairs a point, from {shapes}, with {_condition(name)}. "
        f"Solved is within {protocol.ROTATION:.0f}° and {protocol.TRANSLATION} radii. "
        f"Dotted lines use no solver. {_REMARKS[name]}",
        figure={"data": lines, "layout": layout},
        height=380,
        wide=True,
    )


def _table(outcomes: dict[str, Outcomes], solved: dict[str, dict[str, np.ndarray]]) -> Table:
    rows: list[list[Any]] = []
    for name, arms in solved.items():
        for index, (arm, wins) in enumerate(arms.items()):
            lead = _lead(arms, arm)
            bounds = [round(value, 2) if index else None for value in (lead.mean, lead.low, lead.high)]
            error = float(np.median(outcomes[name].errors[:, :, index, 0]))
            rows.append([ARMS.labels[arm], _condition(name), round(wins.mean(), 2), round(error, 2), *bounds])
    return Table(
        id="neural-arms",
        title="Neural MMD-Reg against every arm",
        caption="The lead is the success rate of a group's first row minus this row's, with its paired 95% "
        "interval. Above 0 favours Neural MMD-Reg.",
        columns=["Method", "With", "Solved", "Median error (°)", "Lead", "From", "To"],
        rows=rows,
        row_colors=[ARMS.colors[arm] for arms in solved.values() for arm in arms],
    )
