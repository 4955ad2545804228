"""Turns a request into cells, each validated, and named by all that decides its result."""

import hashlib
import itertools
import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from apps.sweeps.grid import Grid
from apps.sweeps.sources import FROM_RUN, Source, code_version
from apps.workbench.controls import form_controls, recorded_values, validate
from apps.workbench.execution import with_inputs
from apps.workbench.runs import Input
from apps.workbench.settings import Settings
from apps.workbench.tab import Experiment, Tab
from apps.workbench.worker import Task
from backend.errors import InputError
from backend.limits import Limit

SWEEP_CELLS = Limit("LIVEPAPER_MAX_SWEEP_CELLS", 10_000, "cells")


@dataclass(frozen=True)
class Cell:
    """One run: a point of the grid, with a seed."""

    id: str
    point: dict[str, Any]  # the swept settings, as tables show them
    seed: int
    settings: dict[str, Any]  # as a run file records them
    inputs: dict[str, Input]
    task: Task
    sources: dict[str, Source]  # by setting, or under FROM_RUN
    private: dict[str, str]  # the values that may not be written, by setting

    @property
    def label(self) -> str:
        return in_words({**self.point, "seed": self.seed})


@dataclass(frozen=True)
class Plan:
    tab: Tab
    experiment: Experiment
    swept: list[str]  # the grid's settings in the order given, less the seed
    cells: list[Cell]
    code: str


def in_words(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={as_text(value)}" for name, value in point.items())


def as_text(value: Any) -> str:
    if value is None or value == "":
        return "(empty)"
    return str(value).lower() if isinstance(value, bool) else str(value)


def make_plan(
    tab: Tab,
    experiment: Experiment,
    fixed: Mapping[str, Any],
    grid: Grid,
    seeds: int | None = None,
    from_run: Path | None = None,
) -> Plan:
    """Raises `InputError` if any cell's settings or files cannot be used."""
    if both := fixed.keys() & grid.keys():
        raise InputError(f"{min(both)} is given both as a flag and in --grid. Leave out one of them.")
    if seeds is not None and "seed" in grid:
        raise InputError("Both --seeds and --grid seed=... choose the seeds. Leave out one of them.")
    swept = {name: values for name, values in grid.items() if name != "seed"}
    count = math.prod(map(len, grid.values())) * (seeds or 1)
    SWEEP_CELLS.check(min(count, 10**18), "The sweep", "Use fewer values or seeds")
    maker = _CellMaker(tab, experiment, swept, from_run)
    cells: dict[str, Cell] = {}
    for offset, given in itertools.product(range(seeds or 1), grid.get("seed", [fixed.get("seed", 0)])):
        # A seed at a time, so that an unfinished sweep already covers the grid.
        for values in itertools.product(*swept.values()):
            point = dict(zip(swept, values, strict=True))
            settings = _validated(experiment, fixed, point, given)
            if offset:
                settings = _validated(experiment, fixed, point, settings.seed + offset)
            cell = maker.cell(settings)
            cells.setdefault(cell.id, cell)  # 0.1 and 0.10 are one value
    return Plan(tab, experiment, list(swept), list(cells.values()), code_version(tab, experiment))


def _validated(
    experiment: Experiment, fixed: Mapping[str, Any], point: Mapping[str, Any], seed: Any
) -> Settings:
    try:
        return validate(experiment.settings, {**fixed, **point, "seed": seed})
    except InputError as error:
        private = {control.name for control in form_controls(experiment.settings) if control.hints.private}
        where = in_words({name: value for name, value in point.items() if name not in private})
        raise InputError(f"{error} No cell was run." + f" The cell is {where[:200]}." * bool(where)) from None


class _CellMaker:
    """Hashes each file once, however many cells read it."""

    def __init__(self, tab: Tab, experiment: Experiment, swept: Grid, from_run: Path | None) -> None:
        self._tab, self._experiment, self._swept, self._from_run = tab, experiment, swept, from_run
        self._controls = {control.name: control for control in form_controls(experiment.settings)}
        self._inputs: dict[tuple[Any, ...], dict[str, Input]] = {}
        self._private_values: dict[str, list[Any]] = {}
        self._read = cache(Source.read)

    def cell(self, settings: Settings) -> Cell:
        values = {name: getattr(settings, name) for name in self._controls}
        uploads = tuple(values[name] for name, item in self._controls.items() if item.kind == "upload")
        if uploads not in self._inputs:
            self._inputs[uploads] = with_inputs(self._tab, settings, self._from_run)[1]
        inputs, recorded = self._inputs[uploads], recorded_values(settings)
        sources = self._sources(values, inputs)
        private = {
            name: str(values[name])
            for name, control in self._controls.items()
            if control.hints.private and values[name] != control.default
        }
        hashes = {name: source.sha256 for name, source in sources.items() if source.is_model}
        hashes |= {name: item.sha256 for name, item in inputs.items()}
        # A default may be written 40, and the same value from a flag is 40.0.
        numbers = {name: float(value) for name, value in recorded.items() if type(value) is int}
        identity = json.dumps(
            [self._tab.id, self._experiment.id, recorded | numbers, hashes, private], sort_keys=True
        )
        return Cell(
            id=f"seed{settings.seed}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}",
            point={name: self._shown(name, values[name], name in private) for name in self._swept},
            seed=settings.seed,
            settings=recorded,
            inputs=inputs,
            task=Task(self._tab.id, self._experiment.id, values, self._from_run),
            sources=sources,
            private=private,
        )

    def _sources(self, values: Mapping[str, Any], inputs: Mapping[str, Input]) -> dict[str, Source]:
        sources = {FROM_RUN: self._read(self._from_run)} if self._from_run else {}
        for name, control in self._controls.items():
            if name in inputs:
                sources[name] = Source(values[name], inputs[name].sha256, control.hints.suffixes)
            elif (
                control.kind == "text"
                and control.hints.operator
                and values[name] != control.default
                and os.path.exists(values[name] or "")  # noqa: PTH110 (which never raises)
            ):
                sources[name] = self._read(Path(values[name]), is_model=True)
        return sources

    def _shown(self, name: str, value: Any, is_private: bool) -> Any:
        """One table cell that tells this value from the setting's others."""
        if is_private:
            seen = self._private_values.setdefault(name, [])
            seen += [value] * (value not in seen)
            return f"{name.upper()}-{seen.index(value) + 1}"
        if isinstance(value, Path):
            namesakes = {Path(other) for other in self._swept[name] if isinstance(other, str)}
            is_unique = sum(other.name == value.name for other in namesakes) < 2
            return value.name if value.name and is_unique else str(value)
        return "+".join(map(str, value)) if isinstance(value, list | tuple) else value
