"""Align one pair with the network alone, the solver alone, both, and the learned baseline."""

import io

import numpy as np

from apps.tabs.mmd_reg.neural import align_views, protocol
from apps.tabs.mmd_reg.neural.arms import ARMS
from apps.tabs.mmd_reg.neural.problem import Cutter
from apps.tabs.mmd_reg.neural.settings import NeuralSettings
from apps.tabs.mmd_reg.problem import read_upload
from apps.workbench import Context, Events, Progress, Report, Stat
from backend.methods.mmd_reg.neural import Guess, Prepared, predict, prepare
from backend.methods.mmd_reg.neural.inference import POINTS
from backend.methods.mmd_reg.neural.trials import measure_errors, run_arms, true_overlap
from backend.methods.mmd_reg.pairs import Pair

_ARMS = {
    "supervised": ("both", "network", "solver", "baseline", "baseline_solver"),
    "unsupervised": ("unsupervised", "unsupervised_network", "solver", "baseline", "baseline_solver"),
}
_POOR_FIT = 0.5  # of the source on the target


def align(settings: NeuralSettings, context: Context) -> Events:
    yield Progress(0.05, "Loading the clouds")
    pair, notes, rows = _load(settings)
    known = not (settings.source and settings.target)
    yield Progress(0.3, "Running the networks and the solver")
    prepared = prepare(pair.source, pair.target, seed=settings.seed)
    guess = predict(prepared, settings.form, model=settings.model)
    paths = run_arms(pair, prepared, _ARMS[settings.form], model=settings.model, seed=settings.seed)
    truth = pair.truth if known else None
    arms = {arm: _score(path[-1], truth, prepared) for arm, path in paths.items()}
    pose, scale = next(iter(paths.values()))[-1], guess.scale / prepared.frame.radius

    metrics = {"transform": pose, "scale": scale, "arms": arms, **rows}
    views = [align_views.viewer(prepared, paths, truth), align_views.table(arms)]
    if settings.form == "supervised":
        views.insert(1, align_views.overlap_figure(prepared, guess, pose if truth is None else truth, known))
        if known:
            metrics["mask_accuracy"] = _mask_accuracy(prepared, guess, pair.truth)
    if max(len(pair.source), len(pair.target)) > POINTS:
        notes.append(f"Every method works on the same {POINTS:,} random points of each cloud.")
    matrix = io.BytesIO()
    np.savetxt(matrix, pose, fmt="%.17g")
    yield Report(
        summary=_summary(arms),
        stats=_stats(arms, scale, learned=settings.form == "supervised"),
        metrics=metrics,
        views=views,
        notes=notes,
        files={"transform.txt": matrix.getvalue()},
    )


def _load(settings: NeuralSettings) -> tuple[Pair, list[str], dict[str, int]]:
    """The pair, notes on it, and the metric `rows`. Two files have no true pose: theirs is NaN."""
    if settings.source and settings.target:
        (source, source_notes), (target, target_notes) = map(read_upload, (settings.source, settings.target))
        notes = [
            "The two files are aligned as they are: family, angle, overlap and noise do not apply.",
            "The networks learned from evenly sampled objects, and have never seen a room or a street.",
        ]
        pair = Pair(source, target, np.full((4, 4), np.nan))
        return pair, notes + source_notes + target_notes, {"rows": len(source) + len(target)}
    cutter = Cutter.of((settings.family,), settings.source or settings.target)
    rng = np.random.default_rng([settings.seed, 2])
    pair = cutter.cut(0, rng, angle=settings.angle, overlap=settings.overlap, noise=settings.noise)
    return pair, list(cutter.notes), cutter.rows


def _score(pose: np.ndarray, truth: np.ndarray | None, prepared: Prepared) -> dict[str, float]:
    scores = {"overlap": float(true_overlap(prepared, pose)[0].mean())}
    if truth is not None:
        errors = measure_errors(pose, truth, prepared)
        scores |= {"rotation_error": errors.rotation, "translation_error": errors.translation}
    return scores


def _mask_accuracy(prepared: Prepared, guess: Guess, truth: np.ndarray) -> float:
    predicted = np.concatenate([guess.source_overlap, guess.target_overlap]) > 0.5
    return float((predicted == np.concatenate(true_overlap(prepared, truth))).mean())


def _summary(arms: dict[str, dict[str, float]]) -> str:
    both, network, solver, *_ = arms.values()
    if "rotation_error" not in both:
        text = (
            f"With the network, {both['overlap']:.0%} of the source lands on the target; with the solver "
            f"alone, {solver['overlap']:.0%}. No true pose is known, so look at the viewer."
        )
        return text + " That is little: the pose may be wrong." * (both["overlap"] < _POOR_FIT)
    text = (
        f"The network's guess is {network['rotation_error']:.1f}° from the truth, and from there the solver "
        f"ends {both['rotation_error']:.1f}° off. Alone, it ends {solver['rotation_error']:.1f}° off."
    )
    failed = not protocol.solved(both["rotation_error"], both["translation_error"])
    return text + " This pair is not solved: the solver needs a roughly right guess and mask." * failed


def _stats(arms: dict[str, dict[str, float]], scale: float, *, learned: bool) -> list[Stat]:
    stats = [
        Stat(label=ARMS.labels[arm], value=f"{scores['rotation_error']:.1f}°", detail="from the truth")
        if "rotation_error" in scores
        else Stat(label=ARMS.labels[arm], value=f"{scores['overlap']:.0%}", detail="on the target")
        for arm, scores in list(arms.items())[:3]
    ]
    return [
        *stats,
        Stat(
            label="Length scale", value=f"{scale:.2f}", detail=f"radii, {'predicted' if learned else 'fixed'}"
        ),
    ]
