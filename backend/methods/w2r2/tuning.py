"""Choose each method's settings on built-in validation data: `python -m backend.methods.w2r2.tuning`.

Every method gets five candidates. The winner has the best mean accuracy over all the shifts, with and
without label shift, because a user without target labels cannot know which of them they face.

`--tables` tries three candidates each on tasks that are more like a user's two files, and only prints.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np

from backend.data.domains import Domains
from backend.methods.w2r2.baselines import SourceOnly
from backend.methods.w2r2.models import mlp, outputs_of
from backend.methods.w2r2.recipe import METHODS, TUNED_FILE
from backend.methods.w2r2.shifts import DigitShifts, Shift, measurements, word_counts
from backend.methods.w2r2.training import Schedule, Trainer

LABEL_SHIFTS = (0.0, 0.8)
CANDIDATES: dict[str, list[dict[str, float]]] = {
    "w2r2": [
        {"strength": strength, "source_penalty": penalty}
        for strength, penalty in ((1, 1), (0.5, 1), (0.25, 1), (1, 0.3), (0.5, 0.3))
    ],
    "wrr": [{"strength": strength} for strength in (1, 0.5, 0.25, 0.1, 0.03)],
    "deepjdot": [
        {"feature_weight": features, "label_weight": labels}
        for features, labels in ((0.001, 0.001), (0.001, 0.1), (0.01, 0.01), (0.01, 0.1), (0.1, 0.1))
    ],
    "jumbot": [
        {"feature_weight": features, "label_weight": labels, "penalty": penalty}
        for features, labels, penalty in (
            (0.1, 0.1, 1), (0.01, 0.1, 1), (0.01, 0.5, 0.3), (0.03, 0.3, 1), (0.03, 0.1, 0.3),
        )
    ],
    "dann": [{"strength": strength} for strength in (3, 1, 0.3, 0.1, 0.03)],
}  # fmt: skip
# Places in CANDIDATES. The first is the winner on the built-in shifts.
TABLE_CANDIDATES = {
    "w2r2": (3, 0, 2), "wrr": (3, 2, 4), "deepjdot": (0, 2, 3), "jumbot": (2, 3, 4), "dann": (4, 3, 2),
}  # fmt: skip


def validation_tasks() -> Iterator[Domains]:
    digits, seeds = DigitShifts(), iter(range(100, 200))
    for label_shift in LABEL_SHIFTS:
        for shift in ("digits", "gradual") * 2:
            yield digits.domains(shift, label_shift=label_shift, split="validation", seed=next(seeds))
        yield word_counts(label_shift, next(seeds))


def table_tasks() -> Iterator[Domains]:
    """12 to 1,200 features, 200 to 2,500 source rows, and no, some or strong label shift."""
    digits, seeds = DigitShifts(), iter(range(200, 300))
    for label_shift, width, shift in ((0.0, 12, "digits"), (0.4, 100, "gradual"), (0.8, 40, "digits")):
        yield word_counts(label_shift, next(seeds), 1200, (1000, 250))
        yield word_counts(label_shift, next(seeds), 300, (250, 800))
        yield measurements(label_shift, next(seeds), width, (200, 300))
        yield digits.domains(
            cast(Shift, shift), label_shift=label_shift, split="validation", seed=next(seeds)
        )


def select(tasks: Iterable[Domains], offered: dict[str, list[dict[str, float]]]) -> dict[str, Any]:
    """Each method's best settings, and each candidate's mean accuracy."""
    schedule = Schedule()
    scores: dict[str, list[list[float]]] = {name: [[] for _ in tried] for name, tried in offered.items()}
    for seed, task in enumerate(tasks):
        model = mlp(task.source_inputs.shape[1], len(task.classes), seed=seed)
        model = Trainer(model, *task.training, SourceOnly(), schedule.pretraining(), seed).run()
        for name, candidates in offered.items():
            for settings, row in zip(candidates, scores[name], strict=True):
                method = SourceOnly() if name == "source_only" else METHODS[name](**settings)
                adapted = Trainer(model, *task.training, method, schedule, seed + 1).run()
                row.append((outputs_of(adapted, task.scored_inputs).argmax(1) == task.scored_labels).mean())
            print(f"task {seed + 1}, {name}:", *(f"{row[-1]:.3f}" for row in scores[name]), flush=True)
    means = {name: np.mean(rows, axis=1) for name, rows in scores.items()}
    return {
        name: {"settings": offered[name][mean.argmax()], "validation_accuracies": mean.round(4).tolist()}
        for name, mean in means.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", action="store_true")
    if parser.parse_args().tables:
        offered = {name: [CANDIDATES[name][i] for i in places] for name, places in TABLE_CANDIDATES.items()}
        print(json.dumps(select(table_tasks(), offered | {"source_only": [{}]}), indent=1))
    else:
        TUNED_FILE.write_text(json.dumps(select(validation_tasks(), CANDIDATES), indent=1) + "\n")


if __name__ == "__main__":
    main()
