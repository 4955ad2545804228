"""Chooses every method's settings on the validation digits: `python -m backend.methods.sateen.tuning`.

Each method and each ablation gets the same search. Its candidates are points of a Halton sequence.
The better ones go on to more streams, and the best mean accuracy wins. On the group-norm network a
collapse makes that winner partly a lucky one, so it then races seven neighbours on fresh streams.
Last, an ablation's winner races SaTeen's own settings less that term, so that a luckier search
cannot pass for the term's effect. The result goes to `tuned.json`.
"""

import json
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import qmc

from backend.methods.sateen.adapter import Adapter, DivergenceError
from backend.methods.sateen.digits import Norm, digits, load_network
from backend.methods.sateen.streams import Stream
from backend.methods.sateen.study import TUNED, Trace, build, follow

Rounds = Sequence[tuple[int, int]]
Choice = dict[str, Any]

CORRUPTIONS = ("noise", "blur", "fog", "impulse", "contrast", "stripes")
LENGTH, SEVERITY, BATCH_SIZE, WARM_UP = 1000, 3, 32, 10
# Each round is (candidates, streams that each has then seen). The claim check uses the group-norm network.
ROUNDS: dict[Norm, Rounds] = {"group": ((18, 1), (6, 2), (3, 5)), "batch": ((8, 1),)}
SECOND_ROUNDS, STREAMS = ((8, 2), (3, 5)), 5
SEARCHED = ("sateen", "no_intra", "no_inter", "tent", "eata", "sar", "deyo")


def candidate(name: str, point: Sequence[float]) -> Choice:
    """The settings at a point of the unit cube in five dimensions."""

    def between(axis: int, low: float, high: float) -> float:
        return float(f"{low * (high / low) ** point[axis]:.2g}")

    settings: Choice = {"learning_rate": between(0, 0.002, 0.08)}
    limit = between(1, 0.1, 0.6)  # the highest entropy that can pass, as a share of ln C
    if name == "eata":
        settings |= {
            "threshold": limit,
            "redundancy": between(2, 0.25, 0.6),
            "fisher_weight": between(3, 0.1, 2000),
        }
    elif name == "sar":
        settings |= {"threshold": limit, "reset_below": between(2, 0.005, 0.2)}
    elif name == "deyo":
        settings |= {"threshold": limit, "least_drop": between(2, 0.1, 0.7)}
    elif name != "tent":
        intra = 0.0 if name == "no_intra" else between(2, 0.2, 0.8)
        settings |= {
            "threshold": round(limit - intra, 2),  # D is at most ln C
            "intra_weight": intra,
            "inter_weight": 0.0 if name == "no_inter" else between(3, 0.02, 0.3),
            "components": 6 + int(4 * point[4]),
            "warm_up": WARM_UP,
        }
    return settings


def neighbours(name: str, best: Choice) -> list[Choice]:
    """Four rates, each with the method's safeguard as it is and made stronger. Tent gets eight rates."""
    safeguard = {"eata": "fisher_weight", "sar": "reset_below", "deyo": "least_drop"}.get(
        name, "inter_weight"
    )
    if name == "tent":
        other = {"learning_rate": 1.4 * best["learning_rate"]}
    elif name == "no_inter":
        other = {"threshold": round(best["threshold"] - 0.1, 2)}
    else:
        other = {safeguard: round(3 * best[safeguard], 4)}
    return [
        settings | {"learning_rate": float(f"{factor * settings['learning_rate']:.2g}")}
        for settings in (best, best | other)
        for factor in (0.25, 0.5, 1, 2)
    ]


def race(name: str, norm: Norm, candidates: Sequence[Choice], rounds: Rounds, first_seed: int) -> Choice:
    (pictures, labels), clean = digits("validation"), digits("train")[0]
    entries: list[tuple[Choice, list[float]]] = [(settings, []) for settings in candidates]
    for count, seen in rounds:
        entries = entries[:count]
        for settings, accuracies in entries:
            for seed in range(first_seed + len(accuracies), first_seed + seen):
                stream = Stream(pictures, labels, CORRUPTIONS, LENGTH, SEVERITY, BATCH_SIZE, seed=seed)
                adapter = build(name, load_network(norm), clean, BATCH_SIZE, seed=seed, **settings)
                accuracies.append(_accuracy(adapter, stream))
        entries.sort(key=lambda entry: -np.mean(entry[1]))
    print(f"{norm} {name}: {np.mean(entries[0][1]):.3f} with {entries[0][0]}", flush=True)
    return entries[0][0]


def _accuracy(adapter: Adapter, stream: Stream) -> float:
    trace = Trace()
    try:
        deque(follow(stream, {"": adapter}, {"": trace}), maxlen=0)
    except DivergenceError:
        return 0.0
    return trace.scores()["accuracy"]


def search(name: str, norm: Norm) -> Choice:
    points = qmc.Halton(5, scramble=False).random(ROUNDS[norm][0][0] + 1)[1:]
    best = race(name, norm, [candidate(name, point) for point in points], ROUNDS[norm], 0)
    return race(name, norm, neighbours(name, best), SECOND_ROUNDS, STREAMS) if norm == "group" else best


def without_term(name: str, full: Choice) -> Choice:
    """SaTeen's settings with one term removed. The highest entropy that can pass stays the same."""
    if name == "no_inter":
        return full | {"inter_weight": 0.0}
    return full | {"intra_weight": 0.0, "threshold": round(full["threshold"] + full["intra_weight"], 2)}


if __name__ == "__main__":
    chosen = {norm: {name: search(name, norm) for name in SEARCHED} for norm in ROUNDS}
    group = chosen["group"]
    for ablation in ("no_intra", "no_inter"):
        finalists = [group[ablation], without_term(ablation, group["sateen"])]
        group[ablation] = race(ablation, "group", finalists, ((2, 3),), 0)
    TUNED.write_text(json.dumps(chosen, indent=2) + "\n", encoding="utf-8")
