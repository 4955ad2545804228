"""The default experiment: align two clouds with MMD-Reg and with Open3D's three kinds of ICP."""

import io
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from apps.tabs.mmd_reg import align_views, auto_views
from apps.tabs.mmd_reg.arms import ARMS
from apps.tabs.mmd_reg.landscape import AlignedPair, scales_figure
from apps.tabs.mmd_reg.problem import Problem, load_problem
from apps.tabs.mmd_reg.settings import PAIR_FILE, AlignSettings
from apps.tabs.mmd_reg.viewer import Viewer
from apps.workbench import Chunk, Context, Events, Progress, Report
from backend.data.clouds import ply_bytes
from backend.errors import MissingDependencyError
from backend.libraries import load_open3d
from backend.methods.mmd_reg import Iterate, Options, Plan, Registration, plan_registration, solve
from backend.methods.mmd_reg.auto import assess_pose, search_pose
from backend.methods.mmd_reg.baselines import BASELINES, run_baseline
from backend.methods.mmd_reg.diagnostics import measure_fit
from backend.methods.mmd_reg.poses import apply_pose, rotation_error, translation_error
from backend.methods.mmd_reg.warm_up import warm_up

_CHUNK_SECONDS = 0.2


@dataclass(frozen=True)
class Outcome:
    pose: np.ndarray  # (4, 4)
    seconds: float


def align(settings: AlignSettings, context: Context) -> Events:
    yield Progress(0.02, "Loading the clouds")
    problem = load_problem(settings)
    yield Progress(0.1, "Loading the solver. On a machine's first run, it takes a few seconds to compile")
    warm_up()
    started = time.perf_counter()
    plan = _plan(problem, settings)
    planning_seconds = time.perf_counter() - started

    viewer = Viewer(plan, problem.truth)
    widget = viewer.widget()
    yield Report(views=[widget])
    outcomes, search = {}, None
    if settings.mode == "auto":
        yield Progress(0.12, "Searching from many starts")
        started = time.perf_counter()
        search = search_pose(plan)
        outcomes["auto"] = Outcome(search.pose, planning_seconds + time.perf_counter() - started)
        yield viewer.chunk("auto", auto_views.timeline(plan, search))
    result, solving_seconds = yield from _stream_solver(plan, viewer)
    outcomes["mmd_reg"] = Outcome(result.pose, planning_seconds + solving_seconds)
    chosen = outcomes["auto" if search else "mmd_reg"]

    yield Progress(0.6, "Testing whether the pose can be trusted")
    started = time.perf_counter()
    trust = assess_pose(plan, chosen.pose, search)
    trust_seconds = time.perf_counter() - started
    notes = [*problem.notes, *plan.notes]
    if settings.baselines:
        try:
            outcomes |= yield from _stream_baselines(plan, viewer)
        except MissingDependencyError as error:
            notes.append(str(error))

    yield Progress(0.9, "Drawing the loss landscape")
    arms = {arm: _score(plan, outcome, problem.truth) for arm, outcome in outcomes.items()}
    pair = AlignedPair.of(plan, chosen.pose, problem.truth)
    yield Report(
        summary=align_views.summary(result, arms, chosen.pose, trust),
        stats=align_views.stats(result, arms, trust, search),
        metrics={
            "transform": chosen.pose,
            "trusted": trust.trusted,
            "trust": {item.id: item.passed for item in trust.evidence},
            **({"winner": search.winner} if search else {}),
            "source_points": len(problem.source),
            "target_points": len(problem.target),
            "solve_seconds": chosen.seconds,
            "trust_seconds": trust_seconds,
            "iterations": result.iterations,
            "converged": result.converged,
            "scales": [stage.scale for stage in result.stages],
            "arms": arms,
            **({} if problem.rows is None else {"rows": problem.rows}),
        },
        views=[
            widget,
            auto_views.trust_table(trust),
            *([auto_views.stages_table(search)] if search else []),
            align_views.arms_table(plan, arms),
            align_views.loss_figure(result),
            align_views.error_figure(result, problem.truth),
            scales_figure(pair, settings.law),
            align_views.transform_table(chosen.pose),
        ],
        notes=notes,
        cover=viewer.cover(chosen.pose),
        files={
            "transform.txt": _matrix_text(chosen.pose),
            "aligned.ply": ply_bytes(apply_pose(chosen.pose, problem.source)),
            PAIR_FILE: pair.model_dump_json().encode(),
        },
    )


def _plan(problem: Problem, settings: AlignSettings) -> Plan:
    options = Options(
        features=settings.features,
        law=settings.law,
        first_scale=settings.scale,
        last_scale=settings.scale if settings.schedule == "single" else None,
        balance=settings.weights == "area",
    )
    start = np.eye(4) if settings.start == "given" else None
    return plan_registration(problem.source, problem.target, options, start=start, seed=settings.seed)


def _stream_solver(
    plan: Plan, viewer: Viewer
) -> Generator[Progress | Chunk, None, tuple[Registration, float]]:
    """Send the iterates to the viewer as they come. The seconds leave out the time spent sending."""
    iterates: list[Iterate] = []
    unsent: list[tuple[np.ndarray, str]] = []
    seconds, resumed = 0.0, time.perf_counter()
    for iterate in solve(plan):
        stage = f"{iterate.stage + 1} of {len(plan.stages)}"
        if not iterates:
            unsent.append((iterate.pose, "Start"))
        elif iterate.stage == iterates[-1].stage:  # a stage's first iterate repeats the pose before it
            scale = plan.stages[iterate.stage].scale / plan.frame.radius
            unsent.append(
                (iterate.pose, f"Iteration {len(iterates) - iterate.stage} · ℓ = {scale:.2g} radii")
            )
        iterates.append(iterate)
        if (elapsed := time.perf_counter() - resumed) > _CHUNK_SECONDS:
            yield viewer.chunk("mmd_reg", unsent)
            yield Progress(0.3 + 0.3 * iterate.stage / len(plan.stages), f"MMD-Reg, stage {stage}")
            unsent, seconds, resumed = [], seconds + elapsed, time.perf_counter()
    seconds += time.perf_counter() - resumed
    yield viewer.chunk("mmd_reg", unsent)
    return Registration(plan, tuple(iterates)), seconds


def _stream_baselines(plan: Plan, viewer: Viewer) -> Generator[Progress | Chunk, None, dict[str, Outcome]]:
    yield Progress(0.65, "Loading Open3D")
    load_open3d()
    outcomes: dict[str, Outcome] = {}
    for index, name in enumerate(BASELINES):
        yield Progress(0.7 + 0.2 * index / len(BASELINES), ARMS.labels[name])
        started = time.perf_counter()
        poses = run_baseline(name, plan)
        outcomes[name] = Outcome(poses[-1], time.perf_counter() - started)
        labels = ["Start", *(f"Pass {number} of {len(poses) - 1}" for number in range(1, len(poses)))]
        yield viewer.chunk(name, list(zip(poses, labels, strict=True)))
    return outcomes


def _score(plan: Plan, outcome: Outcome, truth: np.ndarray | None) -> dict[str, Any]:
    scores = {}
    if truth is not None:
        scores["rotation_error"] = rotation_error(outcome.pose, truth)
        scores["translation_error"] = translation_error(outcome.pose, truth, at=plan.source.centre)
    fit = measure_fit(plan, outcome.pose)
    return {
        **scores,
        "overlap": fit.overlap,
        "median_distance": fit.median_distance,
        "seconds": outcome.seconds,
    }


def _matrix_text(pose: np.ndarray) -> bytes:
    text = io.BytesIO()
    np.savetxt(text, pose, fmt="%.17g")
    return text.getvalue()
