"""Reads `--grid SETTING=A,B,C`."""

import difflib
import json
import os
from collections.abc import Sequence
from typing import Any

from apps.workbench.controls import Control, form_controls
from apps.workbench.tab import Experiment
from backend.errors import InputError

Grid = dict[str, list[Any]]  # each swept setting's values, not yet validated


def read_grid(experiment: Experiment, assignments: Sequence[str]) -> Grid:
    controls = {control.name: control for control in form_controls(experiment.settings)}
    grid: Grid = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        name = name.strip().replace("-", "_")
        if not equals:
            raise InputError(f"--grid {name[:60]} has no values. Give SETTING=A,B,C.")
        if name not in controls:
            close = difflib.get_close_matches(name, controls, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"The settings are: {', '.join(controls)}."
            raise InputError(f"--grid names {name!r}, and there is no such setting. {remedy}")
        if name in grid:
            raise InputError(f"--grid names {name} twice. Give all its values at once: {name}=A,B,C.")
        grid[name] = _values(controls[name], text)
    return grid


def _values(control: Control, text: str) -> list[Any]:
    if text.lstrip().startswith("["):
        return _json_values(control, text)
    values = [value.strip() for value in text.split(",")]
    if control.kind in ("choices", "columns"):
        return [[part.strip() for part in value.split("+") if part.strip()] for value in values]
    if control.kind == "upload":
        return list(map(os.path.expanduser, values))  # a shell leaves a ~ in the middle of a word
    return values


def _json_values(control: Control, text: str) -> list[Any]:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = None
    if not values:
        raise InputError(
            f"--grid {control.name} starts with [ and is not a JSON list of one or more values. "
            f'Write it as in: --grid \'{control.name}=["a, b", "c"]\''
        )
    return values
