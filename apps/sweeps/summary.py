"""What a sweep leaves beside its cells: two tables, the plots, and a run file that holds them."""

import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from apps.sweeps import plots
from apps.sweeps.folder import INTERVALS, PLOTS, RESULTS, SUMMARY, Folder, Outcome
from apps.sweeps.plan import Plan
from apps.sweeps.tables import Mean, failures_table, intervals_table, means_over_seeds, results_table
from apps.workbench import terminal
from apps.workbench.report import Stat
from apps.workbench.runs import Run

_ROWS_IN_A_VIEW = 2_000
_ROWS_PRINTED = 40
_OVERLAP = (
    "A check runs several trials of its own, and neighbouring seeds may share some, which makes these "
    "intervals too narrow. Give seeds that lie far apart: --grid seed=0,1000,2000."
)


@dataclass(frozen=True)
class Summary:
    plan: Plan
    outcomes: list[Outcome]
    means: list[Mean]
    notes: list[str]
    patterns: Sequence[str]  # of the metrics to plot and print

    @classmethod
    def of(cls, plan: Plan, folder: Folder, patterns: Sequence[str]) -> "Summary":
        outcomes = [folder.outcome(cell) for cell in plan.cells]
        means, notes = means_over_seeds(outcomes), list(folder.notes)
        seeds = {cell.seed for cell in plan.cells}
        if any(outcome.claims for outcome in outcomes) and any(seed + 1 in seeds for seed in seeds):
            notes.append(_OVERLAP)
        for pattern in patterns:
            if means and not plots.chosen(means, [pattern]):
                known = ", ".join(list(dict.fromkeys(mean.metric for mean in means))[:30])
                notes.append(f"--plot {pattern} matches no metric. The metrics are: {known}.")
        return cls(plan, outcomes, means, notes, patterns)

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(outcome.status for outcome in self.outcomes)
        return {status: counts[status] for status in ("finished", "failed", "pending")}

    @property
    def sentence(self) -> str:
        over = " × ".join([*self.plan.swept, "seed"])
        states = ", ".join(f"{count} {status}" for status, count in self.counts.items() if count)
        return f"A sweep over {over}. Cells: {states}."

    def write(self, folder: Folder) -> None:
        plan, first = self.plan, self.plan.cells[0]
        intervals = intervals_table(plan.swept, self.means)
        files = {RESULTS: results_table(plan.swept, self.outcomes).to_csv(), INTERVALS: intervals.to_csv()}
        for name, data in files.items():
            folder.write(name, data)
        figures, count = plots.figures(plan, plots.chosen(self.means, self.patterns))
        title = f"{plan.tab.title}: {plan.experiment.title}"
        folder.write(PLOTS, plots.page(title, self.sentence, figures))

        notes = [*self.notes, "The settings, the link and the command are those of the sweep's first cell."]
        if count > len(figures):
            notes.append(f"These are the first {len(figures)} of {count} plots. Choose others with --plot.")
        failed = failures_table(plan.swept, [item for item in self.outcomes if item.status == "failed"])
        tables = [table for table in (failed, intervals) if table.rows]
        if any(len(table.rows) > _ROWS_IN_A_VIEW for table in tables):
            notes.append(f"A table here ends at {_ROWS_IN_A_VIEW:,} rows. The CSV files have them all.")
        shortened = [table.model_copy(update={"rows": table.rows[:_ROWS_IN_A_VIEW]}) for table in tables]
        Run(
            method=plan.tab.id,
            experiment=plan.experiment.id,
            settings=first.settings,
            seed=first.seed,
            inputs=first.inputs,
            seconds=round(sum(outcome.seconds or 0 for outcome in self.outcomes), 3),
            versions={"code": plan.code, "python": platform.python_version()},
            summary=self.sentence,
            stats=[Stat(label=f"Cells {name}", value=f"{n:,}") for name, n in self.counts.items() if n],
            metrics={"cells": self.counts},
            views=[*figures, *shortened],
            notes=notes,
            files=files,
        ).save(folder.path / SUMMARY)

    def result(self) -> dict[str, Any]:
        """What `sweep --json` prints."""
        cells = [
            {
                "point": outcome.cell.point,
                "seed": outcome.cell.seed,
                "status": outcome.status,
                "message": outcome.message,
                "file": outcome.file,
                "metrics": outcome.metrics,
            }
            for outcome in self.outcomes
        ]
        return {
            "method": self.plan.tab.id,
            "experiment": self.plan.experiment.id,
            **self.counts,
            "cells": cells,
            "intervals": list(map(asdict, self.means)),
            "notes": self.notes,
        }

    def text(self) -> str:
        means = plots.chosen(self.means, self.patterns)
        metrics = {name: rank for rank, name in enumerate(dict.fromkeys(mean.metric for mean in means))}
        means.sort(key=lambda mean: metrics[mean.metric])
        table = intervals_table(self.plan.swept, means[:_ROWS_PRINTED])
        parts = [f"{self.plan.tab.id} {self.plan.experiment.id}: {self.sentence}"]
        if means:
            more = f"\n(the first {_ROWS_PRINTED} of {len(means):,} rows)" * (len(means) > _ROWS_PRINTED)
            parts.append(terminal.table(table.columns, table.readable_rows()) + more)
        parts.append("\n".join(f"Note: {note}" for note in self.notes))
        return "\n\n".join(filter(None, parts))
