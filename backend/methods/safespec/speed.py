"""Timings: arms that take turns on one task, and what a pass of the target costs."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from backend.methods.safespec.decoding import decode
from backend.methods.safespec.drafts import Draft
from backend.methods.safespec.options import Guard, Options
from backend.methods.safespec.reader import Reader
from backend.methods.safespec.steps import Decoded, Step
from backend.methods.safespec.verification import Sampling
from backend.methods.safespec.workloads import Task
from backend.models.language import LocalModel
from backend.work import Work, relay

_CONTEXT, _REPEATS = 16, 2


@dataclass(frozen=True)
class Arm:
    draft: Callable[[], Draft | None] = lambda: None  # a new one for each reply, so that no cache is warm
    guard: Guard | None = None


def greedy(task: Task, most: int | None = None) -> Options:
    """Every exact decoder then writes the same reply, so their times can be compared."""
    return Options(max_tokens=min(task.max_tokens, most or task.max_tokens), sampling=Sampling(0))


def measure(task: Task, found: Decoded) -> dict[str, float | None]:
    return {
        "seconds": found.seconds,
        "cpu_seconds": found.cpu_seconds,
        "tokens": len(found.tokens),
        "passes": found.passes,
        "drafted": found.count("drafted"),
        "accepted": found.count("accepted"),
        "flags": found.flags,
        "done": task.is_done(found.text),
    }


def race(
    model: LocalModel, task: Task, arms: Mapping[str, Arm], options: Options, turn: int
) -> Work[dict[str, Decoded]]:
    """Each arm answers once. `turn` rotates their order, so that none always goes first."""
    names, found = list(arms), {}
    for index in range(len(names)):
        arm = arms[name := names[(index + turn) % len(names)]]
        steps = decode(model, task.messages, draft=arm.draft(), guard=arm.guard, options=options, seed=turn)

        def fraction(step: Step, index: int = index) -> float:
            return (index + min(1, step.at / options.max_tokens)) / len(names)

        found[name] = yield from relay(steps, fraction)
    return {name: found[name] for name in names}


def pass_seconds(model: LocalModel, lengths: Sequence[int]) -> Work[list[float]]:
    """The better of two timings of a pass over each number of new tokens. It also warms the model up."""
    reader, best = Reader(model), [float("inf")] * len(lengths)
    reader.read([1] * _CONTEXT)
    for repeat in range(_REPEATS):
        for index, length in enumerate(lengths):
            started = time.perf_counter()
            float(reader.read([1] * (_CONTEXT + length), length)[0, 0])  # reading a value waits for a GPU
            best[index] = min(best[index], time.perf_counter() - started)
            yield (repeat + (index + 1) / len(lengths)) / _REPEATS
    return best
