"""How an experiment declares its settings. Forms, flags, links and the API all derive from them."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from apps.workbench.previews import Preview


@dataclass(frozen=True)
class Hints:
    """What a front end needs to know about a setting beyond its type and bounds."""

    advanced: bool = False
    step: float | None = None
    log: bool = False
    multiline: bool = False
    private: bool = False
    operator: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    suffixes: tuple[str, ...] = ()
    preview: "Callable[[Path, bool | None], Preview] | None" = None
    column_of: str | None = None
    artifact_file: str | None = None
    made_by: str | None = None
    folders: bool = False


class Artifact(BaseModel):
    """A file that an earlier run made. It may come from an opened run file, so distrust it."""

    data: bytes = b""

    def open(self) -> io.BytesIO:
        return io.BytesIO(self.data)


def _field(default: Any, title: str, help: str, hints: Hints, **bounds: Any) -> Any:
    info = Field(default, title=title, description=help, **bounds)
    info.metadata.append(hints)
    return info


def setting(
    default: Any,
    title: str,
    help: str,
    *,
    ge: float | None = None,
    le: float | None = None,
    step: float | None = None,
    log: bool = False,
    labels: Mapping[str, str] | None = None,
    max_length: int | None = None,
    multiline: bool = False,
    private: bool = False,
    operator: bool = False,
    advanced: bool = False,
) -> Any:
    """A number, switch, text, choice (`Literal`) or several choices (`tuple[Literal, ...]`).

    A number with both bounds and a `step` or `log` is a slider. An optional number (`float | None`)
    is a box that may stay empty. `labels` gives choices their display names. `advanced` folds it away.
    A `private` one, such as an address that gets a key, is never in a link or a run file.
    An `operator` one names a model, a path or an address, so in public mode no visitor can set it.
    """
    hints = Hints(advanced, step, log, multiline, private, operator, labels or {})
    return _field(default, title, help, hints, ge=ge, le=le, max_length=max_length)


def upload(
    title: str,
    help: str,
    *,
    suffixes: Sequence[str],
    preview: "Callable[[Path, bool | None], Preview] | None" = None,
    folders: bool = False,
    operator: bool = False,
    advanced: bool = False,
) -> Any:
    """The user's own file, as `Path | None`. `preview(path, header)` runs in a worker when it arrives.

    With `folders`, the command line may name a folder, whose files with these suffixes are the input.
    Weights are the `operator`'s, so in public mode no visitor can give them.
    """
    hints = Hints(
        advanced=advanced, operator=operator, suffixes=tuple(suffixes), preview=preview, folders=folders
    )
    return _field(None, title, help, hints)


def column(title: str, help: str, *, of: str, advanced: bool = False) -> Any:
    """A column of the upload named `of`, by name or 1-based number, as `str | None`."""
    return _field(None, title, help, Hints(advanced=advanced, column_of=of))


def columns(title: str, help: str, *, of: str, advanced: bool = False) -> Any:
    """Several columns of that upload, as `tuple[str, ...]`. The flag is repeated for each."""
    return _field((), title, help, Hints(advanced=advanced, column_of=of))


HeaderRow = Literal["auto", "yes", "no"]


def header_row() -> Any:
    """`header: HeaderRow`, for a tab that reads tables. The upload's preview follows it too."""
    help = "Corrects a wrong guess about your table. Without names, give columns by number."
    return setting("auto", "First row holds names", help, advanced=True)


def has_header(choice: str) -> bool | None:
    """A `HeaderRow` as the table reader's `header` argument."""
    return {"yes": True, "no": False}.get(choice)


def artifact(title: str, help: str, *, file: str, made_by: str) -> Any:
    """The `Artifact` called `file` in the visitor's latest run of `made_by`, or in its stored run."""
    return _field(Artifact(), title, help, Hints(artifact_file=file, made_by=made_by))


class Settings(BaseModel):
    """The base of every experiment's settings."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    seed: int = setting(0, "Seed", "The same seed gives the same run.", ge=0, le=2**31 - 1, advanced=True)


class CheckSettings(Settings):
    """The base of a claim check's settings."""

    quick: bool = setting(False, "Quick", "A smaller check, with wider intervals.")
