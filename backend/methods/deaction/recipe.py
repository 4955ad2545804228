"""`livepaper train deaction`, which makes the shipped calibration."""

from collections.abc import Iterator
from pathlib import Path

from backend.methods.deaction.benchmark import generate
from backend.methods.deaction.calibration import calibrate, save_calibration
from backend.methods.deaction.entailment import DEFAULT_JUDGE, shared_entailment
from backend.methods.deaction.memo import Memo
from backend.work import relay

STEPS = 216


def run(out: Path, folder: Path, steps: int | None, seed: int) -> Iterator[tuple[float | None, str]]:
    """`steps` counts labelled development steps. It takes two minutes, so it keeps nothing in `folder`."""
    yield 0, "Loading the model"
    work = calibrate(Memo(shared_entailment(DEFAULT_JUDGE)), generate("development", steps or STEPS, seed))
    calibration = yield from relay(work, lambda done: (done, "Scoring the development steps"))
    save_calibration(calibration, out)
    for name, rule in calibration.items():
        yield None, f"{name}: threshold {rule.threshold:.2f}, validation F1 {rule.validation_f1:.3f}"
