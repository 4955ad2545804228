"""An experiment's settings as command-line flags, for `run` and `sweep`."""

import argparse
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apps.workbench import terminal
from apps.workbench.controls import form_controls
from apps.workbench.registry import Registry
from apps.workbench.tab import Experiment, Tab
from backend.errors import InputError
from backend.installation import PROGRAM

_SETTING = "setting:"  # keeps the settings apart from the command's own arguments


@dataclass(frozen=True)
class Request:
    tab: Tab
    experiment: Experiment
    values: dict[str, Any]  # the settings that were given, as text
    arguments: argparse.Namespace  # the command's own flags, with `from_run` and `json`


def parse(registry: Registry, command: str, words: Sequence[str], own: argparse.ArgumentParser) -> Request:
    """Read `ID [EXPERIMENT] [--SETTING VALUE]...`. `own` has the command's flags, which win a shared name.

    The flags depend on the experiment, so its ids are read before the parser is built.
    """
    words, ids = list(words), list[str]()
    leading_json = [words.pop(0)] if words[:1] == ["--json"] else []
    while words and len(ids) < 2 and not words[0].startswith("-"):
        ids.append(words.pop(0))
    own.add_argument(
        "--from", dest="from_run", type=Path, metavar="RUN.zip", help="take artifacts from a run"
    )
    own.add_argument("--json", action="store_true", help="print JSON")
    if not ids:
        usage = f"{PROGRAM} {command} ID [EXPERIMENT] [--SETTING VALUE]..."
        known = f"The ids are: {', '.join(registry.modules)}."
        if words[:1] in (["-h"], ["--help"]):
            argparse.ArgumentParser(usage=usage, description=known, parents=[own]).parse_args(words[:1])
        raise InputError(f"Name a tab: {usage} {known}")
    tab = registry.tab(ids[0])
    experiment = tab.experiment(ids[1] if len(ids) > 1 else None)
    parser = argparse.ArgumentParser(
        prog=f"{PROGRAM} {command} {tab.id} {experiment.id}",
        description=experiment.summary,
        allow_abbrev=False,
        parents=[own],
    )
    _add_settings(parser, experiment, taken=own._option_string_actions)
    arguments, unknown = parser.parse_known_args(leading_json + words)
    if unknown:
        flags = ", ".join(control.flag for control in form_controls(experiment.settings))
        raise InputError(f"{tab.id} {experiment.id} does not take {unknown[0]}. Its settings are: {flags}.")
    values = {
        name.removeprefix(_SETTING): value
        for name, value in vars(arguments).items()
        if name.startswith(_SETTING)
    }
    return Request(tab, experiment, values, arguments)


def _add_settings(parser: argparse.ArgumentParser, experiment: Experiment, taken: Collection[str]) -> None:
    group = parser.add_argument_group("settings")
    for control in form_controls(experiment.settings):
        if control.flag in taken:
            continue
        manner: dict[str, Any] = {"nargs": "?", "const": "true"} if control.kind == "switch" else {}
        manner |= {"action": "append"} if control.kind == "columns" else {}
        group.add_argument(
            *dict.fromkeys([control.flag, f"--{control.name}"]),
            dest=_SETTING + control.name,
            metavar=control.name.upper(),
            default=argparse.SUPPRESS,
            help=terminal.control_text(control).replace("%", "%%"),
            **manner,
        )
