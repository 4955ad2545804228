"""What the operator chooses for a server: who may come, and what they may not change."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from apps.workbench.controls import Control, form_controls, validate
from apps.workbench.ports import LOOPBACK, free_port
from apps.workbench.registry import Registry
from apps.workbench.tab import Experiment, Tab
from backend.errors import InputError

SPACE_PORT = 7860


def on_a_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


@dataclass(frozen=True, kw_only=True)
class Hosting:
    host: str | None = None
    port: int | None = None
    public: bool = False
    warm: tuple[str, ...] = ()  # tabs whose models stay loaded
    fixed: Mapping[tuple[str, str], str] = field(default_factory=dict)  # by tab and setting

    def address(self, usual_port: int, host: str | None = None, port: int | None = None) -> tuple[str, int]:
        """Where to listen. `host` and `port` are the front end's own variables, which the flags override."""
        host = self.host or host or ("0.0.0.0" if on_a_space() else LOOPBACK)
        chosen = self.port if self.port is not None else port or (SPACE_PORT if on_a_space() else None)
        return host, free_port(host, chosen, usual_port)

    def locked(self, tab: Tab, experiment: Experiment) -> dict[str, Any]:
        """The settings that no visitor can change, with the values that every run takes."""
        return {
            control.name: self.fixed.get((tab.id, control.name), control.default)
            for control in form_controls(experiment.settings)
            if control.hints.operator and (self.public or (tab.id, control.name) in self.fixed)
        }

    def open_controls(self, tab: Tab, experiment: Experiment) -> list[Control]:
        """The settings that a visitor's form has."""
        locked = self.locked(tab, experiment)
        return [control for control in form_controls(experiment.settings) if control.name not in locked]

    def enforce(self, tab: Tab, experiment: Experiment, values: Mapping[str, Any]) -> dict[str, Any]:
        """`values` with the operator's choices. Asking for any other value is refused."""
        locked = self.locked(tab, experiment)
        for control in form_controls(experiment.settings):
            if control.name in locked.keys() & values.keys():
                accepted = (None, control.default, locked[control.name])
                if values[control.name] not in accepted:
                    raise InputError(
                        f"On this server the operator chooses {control.title} ({control.name}). "
                        "To choose it yourself, run Livepaper on your own machine."
                    )
        return {**values, **locked}


def fixed_settings(registry: Registry, assignments: Sequence[str]) -> dict[tuple[str, str], str]:
    """Reads `--set TAB.SETTING=VALUE`. It applies to each of the tab's experiments with that setting."""
    fixed = {}
    for assignment in assignments:
        target, equals, value = assignment.partition("=")
        id, dot, name = target.partition(".")
        if not (equals and dot):
            raise InputError(f"--set is {target!r}. Give TAB.SETTING=VALUE.")
        tab, name = registry.tab(id), name.replace("-", "_")
        settable = {
            control.name: None
            for experiment in tab.experiments
            for control in form_controls(experiment.settings)
            if control.hints.operator
        }
        if name not in settable:
            choices = f"Choose one of: {', '.join(settable)}." if settable else "Leave it out."
            raise InputError(f"--set names a model, a path or an address, and {target} is none. {choices}")
        fixed[id, name] = value
    for tab in map(registry.tab, {id for id, _ in fixed}):
        for experiment in tab.experiments:
            validate(experiment.settings, Hosting(fixed=fixed).locked(tab, experiment))
    return fixed
