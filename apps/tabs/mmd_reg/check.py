"""The claim check: linear cost, accuracy against ICP under noise and outliers, then the neural basin."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from apps.tabs.mmd_reg import protocol
from apps.tabs.mmd_reg.check_report import Costs, Errors, check_report
from apps.tabs.mmd_reg.neural.check import merged, neural_check
from apps.tabs.mmd_reg.problem import read_upload
from apps.tabs.mmd_reg.settings import ClaimSettings
from apps.workbench import Context, Events, Progress, Report
from backend.data.shapes import sample_shape
from backend.errors import InputError, MissingDependencyError
from backend.libraries import load_open3d
from backend.methods.mmd_reg.clouds import Extent
from backend.methods.mmd_reg.pairs import Pair, cut_pair
from backend.methods.mmd_reg.trials import default_cost, exact_cost, icp_cost, rotation_errors, solve_cost
from backend.methods.mmd_reg.warm_up import warm_up

_COST_SHARE, _ACCURACY_SHARE = 0.3, 0.4  # of the progress bar; the neural part has the rest


@dataclass(frozen=True)
class _Pairs:
    """Each trial's pairs, cut from a new generated shape or from the user's cloud."""

    settings: ClaimSettings
    cloud: np.ndarray | None

    def cut(self, trial: int, count: int, *, repeat_points: bool = False, **spoiling: Any) -> Pair:
        shape_rng, cut_rng = np.random.default_rng([protocol.TEST_STREAM, self.settings.seed, trial]).spawn(2)
        if self.cloud is None:
            points = sample_shape("blocks", 2 * count, shape_rng)
        else:
            size = 2 * count if repeat_points else min(2 * count, len(self.cloud))
            points = shape_rng.choice(self.cloud, size, replace=repeat_points)
            if repeat_points:  # exact repeats would count once, and cost nothing
                points += shape_rng.normal(0, protocol.COST_NOISE * Extent.of(points).radius, points.shape)
        name = self.settings.source.name if self.settings.source else "The shape"
        return cut_pair(points, cut_rng, angle=protocol.ANGLE, name=name, **spoiling)


def check(settings: ClaimSettings, context: Context) -> Events:
    yield Progress(0, "Preparing")
    size = protocol.QUICK if settings.quick else protocol.FULL
    if settings.trials:
        size = replace(size, cost_trials=settings.trials, accuracy_trials=settings.trials)
    cloud, notes = read_upload(settings.source) if settings.source else (None, [])
    if cloud is not None:
        notes.append(
            "Every pair is cut from your cloud. The timings draw its points with repeats, and jitter them."
        )
    pairs = _Pairs(settings, cloud)
    pairs.cut(0, settings.points)  # refuses a cloud that is too small, before the long part

    try:
        load_open3d()
    except MissingDependencyError as error:
        notes.append(f"Accuracy was not checked. {error}")
        size = replace(size, icp_trials=0, accuracy_trials=0)
    costs = yield from _measure_costs(pairs, size, context)
    errors = yield from _measure_errors(pairs, size, context, costs)
    report = check_report(costs, errors, notes, rows=None if cloud is None else len(cloud))
    yield Report(views=report.views)
    try:
        part = yield from neural_check(settings, context, progress=(_COST_SHARE + _ACCURACY_SHARE, 1.0))
    except InputError as error:  # the networks need more points than the solver does
        part = Report(notes=[f"The neural form was not checked. {error}"])
    yield merged(report, part)


def _measure_costs(pairs: _Pairs, size: protocol.Size, context: Context) -> Generator[Progress, None, Costs]:
    def pair(trial: int, count: int) -> Pair:
        return pairs.cut(trial, count, repeat_points=True, noise=protocol.COST_NOISE)

    def time_solver(trial: int, count: int) -> tuple[float, int, float]:
        clouds = pair(trial, count)
        whole = solve_cost(clouds, scale=protocol.COST_SCALE, features=protocol.COST_FEATURES, seed=trial)
        return *whole, default_cost(clouds, seed=trial)

    def time_exact(trial: int, count: int) -> float:
        return exact_cost(pair(trial, count), scale=protocol.COST_SCALE)

    def time_icp(trial: int, count: int) -> float:
        return icp_cost(pair(trial, count))

    warm_up()
    time_exact(0, 1_000)
    solver = np.empty((size.cost_trials, len(size.solver_points), 3))
    exact = np.empty((size.cost_trials, len(size.exact_points)))
    icp = np.empty((size.icp_trials, len(size.solver_points)))
    for trial in range(size.cost_trials):
        for name, table, counts, measure in (
            ("MMD-Reg", solver, size.solver_points, time_solver),
            ("exact MMD", exact, size.exact_points, time_exact),
            ("ICP", icp, size.solver_points, time_icp),
        ):
            for column, count in enumerate(counts if trial < len(table) else ()):
                done = _COST_SHARE * trial / size.cost_trials
                yield Progress(
                    done, f"Trial {trial + 1} of {size.cost_trials}: timing {name} on {count:,} points"
                )
                table[trial, column] = context.remember(
                    f"{name} {trial} {count}", partial(measure, trial, count)
                )
    seconds, iterations, by_default = np.moveaxis(solver, -1, 0)
    others = {"default": by_default, "icp": icp} if len(icp) else {"default": by_default}
    return Costs(
        np.array(size.solver_points), seconds, iterations, np.array(size.exact_points), exact, others
    )


def _measure_errors(
    pairs: _Pairs, size: protocol.Size, context: Context, costs: Costs
) -> Generator[Progress | Report, None, Errors]:
    def measure(trial: int, stress: str, level: float) -> dict[str, float]:
        spoiling: dict[str, Any] = {"noise": protocol.NOISE_WITH_OUTLIERS, stress: level}
        return rotation_errors(pairs.cut(trial, pairs.settings.points, **spoiling), seed=trial)

    errors: Errors = {}
    rows: dict[str, list[list[dict[str, float]]]] = {stress: [] for stress in protocol.LEVELS}
    for trial in range(size.accuracy_trials):
        yield Report(views=check_report(costs, errors if trial > 1 else {}, []).views)
        done = _COST_SHARE + _ACCURACY_SHARE * trial / size.accuracy_trials
        for stress, levels in protocol.LEVELS.items():
            row = []
            for level in levels:
                yield Progress(done, f"Trial {trial + 1} of {size.accuracy_trials}: {stress} {level:.0%}")
                row.append(
                    context.remember(f"{stress} {trial} {level}", partial(measure, trial, stress, level))
                )
            rows[stress].append(row)
            errors[stress] = {
                arm: np.array([[cell[arm] for cell in row] for row in rows[stress]]) for arm in row[0]
            }
    return errors
