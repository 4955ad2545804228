"""Makes stored runs, and tells when the code has moved on from one."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from apps.workbench.controls import recorded_values, validate
from apps.workbench.encoding import flatten
from apps.workbench.examples import Example
from apps.workbench.runs import Fingerprint, Run
from apps.workbench.storage import sha256_of
from apps.workbench.tab import Experiment
from backend.errors import InputError
from backend.installation import IS_CHECKOUT, ROOT

RunExample = Callable[[Example, Mapping[str, Any]], Run]


def remake(example: Example, run: RunExample) -> None:
    """Run the example and its miniature, and store both results."""
    if not IS_CHECKOUT and example.path.is_relative_to(ROOT):
        raise InputError(
            "Stored runs are part of the installed package, which Livepaper never changes. "
            "Refresh them in a checkout, or keep a run of your own with `run --out`."
        )
    fingerprint = _fingerprint(example, run)
    full = run(example, example.settings)
    left_out = [name for name in full.files if name in example.experiment.unstored]
    files = {name: data for name, data in full.files.items() if name not in left_out}
    notes = [f"Press Run to get {' and '.join(left_out)}, which this stored run leaves out."] * bool(left_out)
    full.model_copy(update={"stored": fingerprint, "files": files, "notes": full.notes + notes}).save(
        example.path
    )


def why_stale(example: Example, run: RunExample) -> str | None:
    """The reason to remake the stored run, or None. Takes as long as its miniature."""
    try:
        stored = example.load()
    except InputError as error:
        return str(error)
    if stored is None or stored.stored is None:
        return "it has not been made"
    if stored.settings != recorded_values(validate(example.experiment.settings, example.settings)):
        return "its settings have changed"
    then, now = stored.stored, _fingerprint(example, run)
    if then.weights != now.weights:
        return "its weights have changed"
    if (
        then.miniature_views != now.miniature_views
        or then.miniature_metrics.keys() != now.miniature_metrics.keys()
    ):
        return "its views or metrics have changed"
    for name, value in now.miniature_metrics.items():
        if not is_close(then.miniature_metrics[name], value, example.experiment.tolerance):
            return f"its miniature gave {name} = {then.miniature_metrics[name]} and now gives {value}"
    return None


def _fingerprint(example: Example, run: RunExample) -> Fingerprint:
    tab, experiment = example.tab, example.experiment
    miniature = run(example, {**example.settings, **experiment.miniature})
    return Fingerprint(
        weights={name: sha256_of(tab.assets / "weights" / name) for name in tab.weights},
        miniature_metrics=repeatable_metrics(experiment, miniature.metrics),
        miniature_views=[f"{view.kind} {view.id}: {view.title}" for view in miniature.views],
    )


def repeatable_metrics(experiment: Experiment, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """The metrics by dotted name, less those that depend on the clock."""
    clocked = ("*seconds*", *experiment.timings)
    return {
        name: value
        for name, value in flatten(metrics)
        if not any(fnmatchcase(name, pattern) for pattern in clocked)
    }


def is_close(then: Any, now: Any, tolerance: float) -> bool:
    if isinstance(then, list) and isinstance(now, list):
        return len(then) == len(now) and all(
            is_close(a, b, tolerance) for a, b in zip(then, now, strict=True)
        )
    if isinstance(then, int | float) and isinstance(now, int | float):
        return abs(then - now) <= tolerance * max(1.0, abs(then))
    return bool(then == now)
