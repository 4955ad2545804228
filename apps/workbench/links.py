"""The link that restores a run's settings, and the command that repeats the run."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from apps.workbench.controls import Control, controls_of, form_controls, recorded_values, validate
from apps.workbench.runs import Run
from apps.workbench.tab import Experiment, Tab
from backend.errors import InputError
from backend.installation import PROGRAM


def query_for(tab: Tab, experiment: Experiment, values: Mapping[str, Any]) -> str:
    """ "tab=ID&..." with the settings that differ from the defaults. It carries no upload."""
    query = {"tab": tab.id} | ({} if experiment is tab.experiment() else {"experiment": experiment.id})
    for control, value in _changed(experiment, values):
        if control.travels:
            query[control.name] = _as_text(value)
    return urlencode(query, safe=",")


def command_for(tab: Tab, run: Run) -> str:
    experiment = tab.experiment(run.experiment)
    words = [PROGRAM, "run", tab.id] + ([] if experiment is tab.experiment() else [experiment.id])
    for control, value in _changed(experiment, run.settings):
        value = control.name.upper() if control.hints.private else value
        if value is True:
            words.append(control.flag)
            continue
        for text in map(_as_text, value if control.kind == "columns" else [value]):
            words += [f"{control.flag}={text}"] if text.startswith("-") else [control.flag, text]
    for control in controls_of(experiment.settings):
        if control.kind == "artifact" and control.name in run.inputs:
            words += ["--from", f"{tab.id}-{control.hints.made_by}.zip"]
            break
    return shlex.join(words)


@dataclass(frozen=True)
class Destination:
    """Where a link or a run file leads, with a value for every control."""

    tab: Tab
    experiment: Experiment
    values: dict[str, Any]
    problems: list[str]


def restore(
    tab: Tab, experiment: Experiment, given: Mapping[str, Any], locked: Mapping[str, Any] | None = None
) -> Destination:
    """Keep each usable value and default the rest. File names and `locked` settings are never followed."""
    values, problems = {}, []
    for control in form_controls(experiment.settings):
        for key in (control.name, control.flag[2:]):
            if key not in given or not control.travels:
                continue
            if not locked or control.name not in locked:
                values[control.name] = given[key]
            elif _as_text(given[key]) not in (_as_text(control.default), _as_text(locked[control.name])):
                problems.append(f"On this server the operator chooses {control.title} ({control.name}).")
    try:
        settings = validate(experiment.settings, values)
    except InputError:
        usable: dict[str, Any] = {}
        for name, value in values.items():
            try:
                validate(experiment.settings, {**usable, name: value})
                usable[name] = value
            except InputError as error:
                problems.append(f"{error} The default is used.")
        settings = validate(experiment.settings, usable)
    return Destination(tab, experiment, recorded_values(settings), problems)


def _changed(experiment: Experiment, values: Mapping[str, Any]) -> Iterator[tuple[Control, Any]]:
    for control in form_controls(experiment.settings):
        if (value := values.get(control.name, control.default)) != control.default:
            yield control, value


def _as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)
