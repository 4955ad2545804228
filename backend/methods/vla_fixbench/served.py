"""A judge behind a chat endpoint. It answers with the whole diagnosis, as JSON."""

from typing import Any

from backend.methods.vla_fixbench.diagnosis import (
    SEVERITIES,
    SUBTASKS,
    Clip,
    Diagnosis,
    Invalid,
    Repair,
    checked,
)
from backend.methods.vla_fixbench.faults import GROUPS
from backend.methods.vla_fixbench.prompts import DIRECTIONS, briefing, contact_sheet
from backend.models.language import Conversational, json_object, picture_part, text_part

_AXES = "; ".join(f"{axis} is positive {way[1]}" for axis, way in zip("xyz", DIRECTIONS, strict=True))
_REQUEST = f"""Diagnose the run. Reply with one JSON object, which has these keys.
"fault": one of {"; ".join(f'"{group}" ({meaning})' for group, meaning in GROUPS.items())}.
"severity": {"; ".join(f"{level} ({meaning})" for level, meaning in enumerate(SEVERITIES))}.
"subtasks": three of true or false. Did it {", ".join(SUBTASKS)}?
"repair": null if the robot needs no help, else {{"stop": frame, "rollback": frame, "offset": [x, y, z]}}.
The robot is stopped at "stop", returns to the earlier frame "rollback", and adds the offset to its next move.
Each offset is a whole number from -2 to 2, in steps of 2 cm: {_AXES}."""


class EndpointJudge:
    def __init__(self, model: Conversational) -> None:
        self.model = model

    def diagnose(self, clip: Clip) -> Diagnosis | Invalid:
        content = [picture_part(contact_sheet(clip)), text_part(f"{briefing(clip)}\n{_REQUEST}")]
        return parse_reply(self.model.converse([{"role": "user", "content": content}]).text, len(clip))


def parse_reply(reply: str, frames: int) -> Diagnosis | Invalid:
    """Nothing is clamped or filled in: a missing key or a value out of range makes it invalid."""
    if (found := json_object(reply)) is None:
        return Invalid("the reply holds no JSON object")
    try:
        fault, severity, subtasks, repair = _values(found, "fault", "severity", "subtasks", "repair")
        if repair is not None:
            repair = Repair(*_values(repair, "stop", "rollback", "offset"))
    except KeyError as error:
        return Invalid(f"the reply has no {error.args[0]}")
    fault = next((group for group in GROUPS if group.lower() == str(fault).strip().lower()), fault)
    return checked(Diagnosis(fault, severity, subtasks, repair), frames)


def _values(found: Any, *keys: str) -> list[Any]:
    lowered = {key.lower(): value for key, value in found.items()} if isinstance(found, dict) else {}
    return [tuple(lowered[key]) if isinstance(lowered[key], list) else lowered[key] for key in keys]
