"""Choose every method's learning rate on validation rows:  python -m backend.methods.decfus.tuning

All methods try the same rates on the same deals of the digits, and take the one with the best mean
accuracy. A run that diverges scores 0. DecFus's own settings stay at the authors' values.
"""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from backend.methods.decfus.graphs import PAPER_CLIENTS, Graph
from backend.methods.decfus.recipe import METHODS, SCHEDULE, TUNED_FILE, deep_model
from backend.methods.decfus.simulation import PeerSimulation
from backend.training.federated import Federation, Schedule, mnist_federation
from backend.training.federated.datasets import Split

RATES = (0.03, 0.06, 0.1, 0.15, 0.22, 0.33, 0.5)
SEEDS = (100, 101, 102)
SPLITS: dict[str, Split] = {"iid": "iid", "non_iid": "uneven"}
CONCENTRATION = 0.5


def validation_accuracies(
    name: str, tasks: Sequence[Federation], rates: Sequence[float] = RATES, schedule: Schedule = SCHEDULE
) -> np.ndarray:
    """Each rate's mean accuracy on rows held out of the tasks' training rows. Test rows are never read."""
    methods = {str(rate): METHODS[name](learning_rate=rate) for rate in rates}
    schedule, accuracies = replace(schedule, score_every=schedule.rounds), []
    for seed, task in enumerate(tasks):
        model, held_out = deep_model(task, seed=seed), task.for_validation(seed)
        arms = PeerSimulation(model, held_out, Graph.paper(), methods, schedule, seed=seed).run()
        accuracies.append([0.0 if arm.failure else arm.result.fused for arm in arms.values()])
    return np.mean(accuracies, axis=0)


def main() -> None:
    chosen: dict[str, dict[str, float]] = {}
    for kind, split in SPLITS.items():
        tasks = [
            mnist_federation(clients=PAPER_CLIENTS, split=split, concentration=CONCENTRATION, seed=seed)
            for seed in SEEDS
        ]
        rates = chosen[kind] = {}
        for name in METHODS:
            if name == "weighted" and split == "iid":  # With equal sizes it is plain averaging.
                rates[name] = rates["averaging"]
                continue
            accuracies = validation_accuracies(name, tasks)
            rates[name] = RATES[accuracies.argmax()]
            print(f"{kind:9}{name:11}{rates[name]:<6}", (100 * accuracies).round(1), flush=True)
    TUNED_FILE.write_text(json.dumps(chosen, indent=2) + "\n")


if __name__ == "__main__":
    main()
