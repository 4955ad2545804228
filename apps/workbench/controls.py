"""Reads a settings model as a list of controls, and validates values against it."""

import difflib
import types
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from apps.workbench.encoding import to_json_value
from apps.workbench.settings import Hints, Settings
from backend.errors import InputError

Kind = Literal[
    "integer", "number", "switch", "text", "choice", "choices", "upload", "column", "columns", "artifact"
]  # fmt: skip
_IN_WORDS = {
    "switch": "true or false",
    "upload": "a file",
    "column": "a column's name or number",
    "columns": "a column's name or number, once for each",
}
_SIMPLE_KINDS: dict[Any, Kind] = {int: "integer", float: "number", bool: "switch", str: "text"}


@dataclass(frozen=True)
class Control:
    """One setting, in terms that any front end can draw."""

    name: str
    kind: Kind
    title: str
    help: str
    default: Any
    optional: bool
    minimum: float | None
    maximum: float | None
    choices: tuple[Any, ...]
    hints: Hints

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def is_slider(self) -> bool:
        bounded = self.minimum is not None and self.maximum is not None
        return bounded and not self.optional and (self.hints.log or self.hints.step is not None)

    @property
    def about_own_data(self) -> bool:
        return self.kind in ("upload", "column", "columns")

    @property
    def travels(self) -> bool:
        """Whether a link or a run file can set it."""
        return not self.about_own_data and not self.hints.private

    def label(self, choice: Any) -> str:
        return self.hints.labels.get(choice, str(choice))

    @property
    def allowed(self) -> str:
        """The accepted values, in words."""
        if self.choices:
            return ("one of " if self.kind == "choice" else "one or more of ") + ", ".join(
                map(str, self.choices)
            )
        if self.hints.folders:
            return "a file or a folder"
        if self.kind not in ("integer", "number"):
            return _IN_WORDS.get(self.kind, "text")
        noun = "a whole number" if self.kind == "integer" else "a number"
        low = "" if self.minimum is None else f" from {self.minimum:.10g}"
        high = "" if self.maximum is None else f" up to {self.maximum:.10g}"
        return noun + low + high


@cache
def controls_of(model: type[Settings]) -> tuple[Control, ...]:
    """The model's settings in the order declared, with the seed last."""
    controls = [_control(name, info) for name, info in model.model_fields.items()]
    return tuple(sorted(controls, key=lambda control: control.name == "seed"))


def form_controls(model: type[Settings]) -> list[Control]:
    """The settings that a visitor fills in: all but the artifacts."""
    return [control for control in controls_of(model) if control.kind != "artifact"]


def _control(name: str, info: FieldInfo) -> Control:
    hints = next((item for item in info.metadata if isinstance(item, Hints)), Hints())
    annotation: Any = info.annotation
    optional = get_origin(annotation) in (Union, types.UnionType)
    if optional:
        (annotation,) = (option for option in get_args(annotation) if option is not type(None))
    kind, choices = _kind(annotation, hints)
    minimum, maximum = (
        next((getattr(item, bound) for item in info.metadata if hasattr(item, bound)), None)
        for bound in ("ge", "le")
    )
    default = None if kind == "artifact" else to_json_value(info.default)
    title, help = info.title or name, info.description or ""
    return Control(name, kind, title, help, default, optional, minimum, maximum, choices, hints)


def _kind(annotation: Any, hints: Hints) -> tuple[Kind, tuple[Any, ...]]:
    if hints.artifact_file:
        return "artifact", ()
    if hints.suffixes:
        return "upload", ()
    if hints.column_of:
        return "columns" if get_origin(annotation) is tuple else "column", ()
    if get_origin(annotation) is Literal:
        return "choice", get_args(annotation)
    if get_origin(annotation) in (tuple, list):
        return "choices", get_args(get_args(annotation)[0])
    return _SIMPLE_KINDS[annotation], ()


def validate(model: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Build the settings from typed values or from text, as flags and links give it."""
    controls = {control.name: control for control in form_controls(model)}
    for name in values:
        if name not in controls:
            close = difflib.get_close_matches(name, controls, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"The settings are: {', '.join(controls)}."
            raise InputError(f"There is no setting {name!r}. {remedy}")
    try:
        return model(**{name: _coerce(controls[name], value) for name, value in values.items()})
    except ValidationError as error:
        raise InputError(" ".join(_explain(problem, controls) for problem in error.errors())) from None


def _coerce(control: Control, value: Any) -> Any:
    if control.optional and value == "":
        return None
    if control.kind == "columns" and not isinstance(value, list | tuple):
        return () if value in (None, "") else (value,)
    if control.kind == "choices" and isinstance(value, str | list | tuple):
        items = value.split(",") if isinstance(value, str) else value
        picked = [_matching_choice(control, item) for item in items if item != ""]
        return [item for index, item in enumerate(picked) if item not in picked[:index]]
    return _matching_choice(control, value) if control.kind == "choice" else value


def _matching_choice(control: Control, value: Any) -> Any:
    typed = str(value).strip().lower()
    return next((choice for choice in control.choices if str(choice).lower() == typed), value)


def _explain(problem: Mapping[str, Any], controls: Mapping[str, Control]) -> str:
    if problem["type"] == "value_error":  # a model's own validator has worded it
        return str(problem["ctx"]["error"])
    control = controls[problem["loc"][0]]
    subject = f"{control.title} ({control.name})"
    if problem["type"] in ("string_too_long", "too_long"):
        return f"{subject} is longer than {problem['ctx']['max_length']:,}. Shorten it."
    given = "empty" if problem["input"] in (None, "") else str(problem["input"])[:60]
    return f"{subject} is {given}. Give {control.allowed}."


def recorded_values(settings: Settings) -> dict[str, Any]:
    """The settings as a run file keeps them: JSON values, an upload's base name, and no private value."""
    values = {control.name: getattr(settings, control.name) for control in form_controls(type(settings))}
    uploads = {value for value in values.values() if isinstance(value, Path)}
    for control in form_controls(type(settings)):
        if control.hints.private and values[control.name] != control.default:
            values[control.name] = control.name.upper()
    for name, value in values.items():
        if isinstance(value, Path):
            has_namesake = sum(other.name == value.name for other in uploads) > 1
            values[name] = f"{name}/{value.name}" if has_namesake else value.name or "."
    return to_json_value(values)
