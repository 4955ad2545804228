"""The neural part of the claim check: does the network widen the solver's basin?

Call it from the tab's `check`, and merge the `Report` that it returns:

    part = yield from neural_check(settings, context, progress=(0.7, 1.0))
    final = merged(report, part)

It yields only `Progress`, between the two fractions. Its metrics all lie under "neural": add `CHECK_METRICS`
to the experiment. Its claims' and views' ids all start with "neural-".
"""

from collections.abc import Generator
from functools import partial

import numpy as np

from apps.tabs.mmd_reg.neural import protocol
from apps.tabs.mmd_reg.neural.check_report import Outcomes, neural_report
from apps.tabs.mmd_reg.neural.problem import Cutter
from apps.tabs.mmd_reg.settings import ClaimSettings
from apps.workbench import Context, Progress, Report
from backend.methods.mmd_reg.neural import prepare
from backend.methods.mmd_reg.neural.families import FAMILIES
from backend.methods.mmd_reg.neural.inference import POINTS
from backend.methods.mmd_reg.neural.trials import measure_errors, run_arms


def neural_check(
    settings: ClaimSettings, context: Context, progress: tuple[float, float] = (0.0, 1.0)
) -> Generator[Progress, None, Report]:
    """Reads `seed`, `quick`, `trials`, `points` (up to 1,024 are used) and `source` from the settings."""
    trials = settings.trials or (protocol.QUICK_TRIALS if settings.quick else protocol.TRIALS)
    cutter = Cutter.of(tuple(FAMILIES[protocol.SPLIT]), settings.source)
    levels = {name: s.quick_levels if settings.quick else s.levels for name, s in protocol.SWEEPS.items()}

    def measure(name: str, trial: int, level: float) -> list[tuple[float, float]]:
        sweep = protocol.SWEEPS[name]
        key = [
            protocol.STREAM,
            settings.seed,
            list(protocol.SWEEPS).index(name),
            trial,
            sweep.levels.index(level),
        ]
        spoiling = {"noise": protocol.NOISE, sweep.varies: level, **sweep.fixed}
        pair = cutter.cut(trial, np.random.default_rng(key), min(settings.points, POINTS), **spoiling)
        prepared = prepare(pair.source, pair.target, seed=trial)
        paths = run_arms(pair, prepared, sweep.arms, seed=trial)
        errors = (measure_errors(path[-1], pair.truth, prepared) for path in paths.values())
        return [(error.rotation, error.translation) for error in errors]

    rows: dict[str, list[list[list[tuple[float, float]]]]] = {name: [] for name in levels}
    for trial in range(trials):
        done = float(np.interp(trial, (0, trials), progress))
        for name in levels:
            rows[name].append([])
            for level in levels[name]:
                yield Progress(done, f"Neural MMD-Reg, trial {trial + 1} of {trials}")
                compute = partial(measure, name, trial, level)
                rows[name][-1].append(context.remember(f"neural {name} {trial} {level}", compute))
    outcomes = {name: Outcomes(levels[name], np.array(rows[name])) for name in levels}
    return neural_report(outcomes, "your cloud" if settings.source else "unseen shape families")


def merged(report: Report, part: Report) -> Report:
    """`report`, followed by the neural part. Its headline claim stays first."""
    update = {
        "summary": f"{report.summary} {part.summary}".strip(),
        "metrics": {**report.metrics, **part.metrics},
        **{
            name: [*getattr(report, name), *getattr(part, name)]
            for name in ("stats", "views", "claims", "notes")
        },
    }
    return report.model_copy(update=update)
