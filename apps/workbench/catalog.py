"""What the workbench offers, as JSON: the output of `list`, `describe` and `claims`."""

from typing import Any

from apps.workbench.controls import Control, controls_of
from apps.workbench.examples import examples_of
from apps.workbench.links import command_for
from apps.workbench.registry import Registry
from apps.workbench.runs import Run
from apps.workbench.tab import Tab


def listing(registry: Registry) -> list[dict[str, Any]]:
    return [
        {"id": tab.id, "title": tab.title, "experiments": [experiment.id for experiment in tab.experiments]}
        for tab in registry
    ]


def describe(tab: Tab) -> dict[str, Any]:
    experiments = [
        {
            "id": experiment.id,
            "title": experiment.title,
            "summary": experiment.summary,
            "settings": {control.name: _setting(control) for control in controls_of(experiment.settings)},
            "metrics": dict(experiment.metrics),
        }
        for experiment in tab.experiments
    ]
    return {"id": tab.id, "title": tab.title, "paper": tab.paper.url, "experiments": experiments}


def _setting(control: Control) -> dict[str, Any]:
    extras = {
        "minimum": control.minimum,
        "maximum": control.maximum,
        "choices": list(control.choices) or None,
    }
    return {
        "type": control.kind,
        "flag": "--from" if control.kind == "artifact" else control.flag,
        "title": control.title,
        "help": control.help,
        "default": control.default,
        **{key: value for key, value in extras.items() if value is not None},
    }


def claims_of(tab: Tab) -> list[dict[str, Any]]:
    """The verdicts of the tab's stored full check, the headline first."""
    run = examples_of(tab)["check"].load()
    if run is None:
        return []
    return claim_records(tab, run)


def claim_records(tab: Tab, stored_check: Run) -> list[dict[str, Any]]:
    command, reasons = command_for(tab, stored_check), tab.reasons
    return [
        {
            "method": tab.id,
            **claim.model_dump(mode="json"),
            "command": command,
            "reason": reasons.get(claim.id, ""),
        }
        for claim in stored_check.claims
    ]
