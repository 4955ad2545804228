"""The tuned options, and `livepaper train mipo`, which makes the shipped adapter."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from backend.installation import WEIGHTS
from backend.methods.mipo.study import Options, Study
from backend.methods.mipo.tasks import Name, generated_task
from backend.models.language import DEFAULT_MODEL, LocalModel, shared_model
from backend.training.preferences import Policy
from backend.work import part, relay

SHIPPED = WEIGHTS / "mipo"
PAIRS = 64
# Chosen on validation users and questions: see docs/methods/mipo.md.
TUNED: dict[Name, Options] = {
    "users": Options(),
    "maths": Options(learning_rate=3e-4, max_tokens=16),
    "choice": Options(max_tokens=6),
}
CHOICE_MODEL = "google/flan-t5-small"  # the default model picks options no better than chance


@lru_cache(maxsize=1)
def shipped_policy(base: LocalModel) -> Policy:
    """Shared by all runs, so train a `copy` of it."""
    return Policy.open(base, SHIPPED)


def run(out: Path, folder: Path, steps: int | None, seed: int) -> Iterator[tuple[float | None, str]]:
    """The MIPO arm of the default experiment. It takes a minute, so it keeps nothing in `folder`."""
    yield 0, "Loading the model"
    options = TUNED["users"]
    task = generated_task("users", steps * options.batch if steps else PAIRS, 1, seed)
    study = Study(shared_model(DEFAULT_MODEL), task, options, seed)
    yield from relay(part(study.make_pairs(), 0, 0.25), lambda done: (done, "Writing the pairs"))
    yield from relay(part(study.train("mipo"), 0.25, 1), lambda done: (done, "Training"))
    study.policies["mipo"].save(out, half=True)
