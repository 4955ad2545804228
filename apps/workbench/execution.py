"""Runs one experiment in this process."""

import hashlib
import json
import os
import pkgutil
import platform
import shutil
import sys
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from apps.workbench.context import Context
from apps.workbench.controls import controls_of, recorded_values, validate
from apps.workbench.encoding import to_json_value
from apps.workbench.examples import examples_of
from apps.workbench.locations import ROOT
from apps.workbench.report import Checkpoint, Chunk, Progress, Report
from apps.workbench.runs import Input, Run, open_run
from apps.workbench.settings import Artifact, Settings
from apps.workbench.storage import sha256_of
from apps.workbench.tab import Experiment, Tab
from apps.workbench.views import Widget
from backend.cache import cache_folder
from backend.data.folders import files_in
from backend.errors import InputError
from backend.limits import FILE_MEGABYTES

_LIBRARIES = ("numpy", "scipy", "pandas", "torch", "open3d", "transformers", "diffusers", "peft")
_CACHED_RUN_BYTES = 1_000_000
_UNFINISHED_SECONDS = 7 * 24 * 3600
_UNFINISHED = "The run ended early. This is its last finished checkpoint."


@dataclass(frozen=True)
class Kept:
    """The run file of a checkpoint."""

    run: Any  # a `Run`, or on a server its `Shelved`


def execute(
    tab: Tab, experiment: Experiment, values: Mapping[str, Any], from_run: Path | None = None
) -> Generator[Progress | Chunk | Report | Kept, None, None]:
    """Yield the experiment's events, then its `Run`. Closing this generator stops the experiment."""
    started = time.perf_counter()
    settings, inputs = with_inputs(tab, validate(experiment.settings, values), from_run)
    recorded = recorded_values(settings)
    identity = [tab.id, experiment.id, recorded, {name: item.sha256 for name, item in inputs.items()}]
    context = Context(lambda: _resume_folder(tab, identity))

    def as_run(report: Report, notes: list[str]) -> Run:
        return Run(
            **{**dict(report), "notes": notes},
            method=tab.id,
            experiment=experiment.id,
            settings=recorded,
            seed=settings.seed,
            seconds=round(time.perf_counter() - started, 3),
            versions=_versions(),
            inputs=inputs,
        )

    report = None
    run = pkgutil.resolve_name(experiment.run)
    with _torch_threads(experiment), closing(run(settings, context)) as events:
        for event in events:
            if isinstance(event, Chunk):
                event = Chunk(event.view, to_json_value(event.data), event.direct)
            report = absorb(report, event)
            if report and isinstance(event, Checkpoint):
                yield Kept(as_run(report, [_UNFINISHED, *report.notes]))
                event = Report(**{**dict(event), "files": {}})
            yield event
    if report is None:
        raise RuntimeError(f"{experiment.run} ended without a report")
    context.forget()
    resumed = [f"Resumed with {context.resumed_parts} finished parts."] if context.resumed_parts else []
    yield as_run(report, report.notes + resumed)


def absorb(report: Report | None, event: Progress | Chunk | Report) -> Report | None:
    """The report so far, after `event`. A widget keeps its chunks for as long as its data is the same."""
    if isinstance(event, Progress):
        return report
    widgets = {view.id: view for view in report.views if isinstance(view, Widget)} if report else {}
    if isinstance(event, Chunk):
        if report is None or event.view not in widgets:
            raise RuntimeError(f"a chunk names the widget view {event.view!r}, which no report has shown")
        return _with_chunks(report, {event.view: [*widgets[event.view].chunks, event.data]})
    kept = {
        view.id: widgets[view.id].chunks
        for view in event.views
        if isinstance(view, Widget)
        and not view.chunks
        and view.id in widgets
        and widgets[view.id].data == view.data
    }
    return _with_chunks(event, kept)


def _with_chunks(report: Report, chunks: Mapping[str, list[dict[str, Any]]]) -> Report:
    views = [
        view.model_copy(update={"chunks": chunks[view.id]}) if view.id in chunks else view
        for view in report.views
    ]
    return report.model_copy(update={"views": views})


@contextmanager
def _torch_threads(experiment: Experiment) -> Iterator[None]:
    torch = sys.modules.get("torch")
    if torch is None or not experiment.single_threaded:
        yield
        return
    budget = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(budget)


def with_inputs(tab: Tab, settings: Settings, from_run: Path | None) -> tuple[Settings, dict[str, Input]]:
    """Check and hash the uploads, and load the artifacts."""
    inputs, artifacts = {}, {}
    for control in controls_of(type(settings)):
        if control.kind == "upload" and (path := getattr(settings, control.name)):
            is_folder = control.hints.folders and os.path.isdir(path)  # noqa: PTH112 (which never raises)
            inputs[control.name] = (
                _checked_folder(path, control.hints.suffixes)
                if is_folder
                else _checked_upload(control.name, path)
            )
        elif (file := control.hints.artifact_file) and control.hints.made_by:
            data = _artifact_bytes(tab, file, control.hints.made_by, from_run)
            artifacts[control.name] = Artifact(data=data)
            if from_run:
                inputs[control.name] = Input(name=file, sha256=hashlib.sha256(data).hexdigest())
    if from_run and not artifacts:
        raise InputError("This experiment takes nothing from an earlier run. Leave out --from.")
    return settings.model_copy(update=artifacts), inputs


def _checked_upload(name: str, path: Path) -> Input:
    try:
        if not path.is_file():
            cause = (
                "is a folder"
                if path.is_dir()
                else "is not a regular file"
                if path.exists()
                else "does not exist"
            )
            raise InputError(f"{path} ({name}) {cause}. Give the path of a file.")
        if any("\ud800" <= letter <= "\udfff" for letter in path.name):
            raise InputError(f"The name {path.name!a} ({name}) is not valid UTF-8. Rename the file.")
        FILE_MEGABYTES.check(path.stat().st_size / 1e6, path.name, "Use a smaller file")
        return Input(name=path.name, sha256=sha256_of(path))
    except OSError as error:
        raise InputError(f"{path.name} ({name}) cannot be read: {error.strerror}. Check the file.") from None


def _checked_folder(folder: Path, suffixes: tuple[str, ...]) -> Input:
    """One hash of the files' names and contents. The experiment reports a file that cannot be read."""
    if any("\ud800" <= letter <= "\udfff" for letter in folder.name):
        raise InputError(f"The name {folder.name!a} is not valid UTF-8. Rename the folder.")
    digest = hashlib.sha256()
    for path in files_in(folder, suffixes):
        digest.update(os.fsencode(path.relative_to(folder).as_posix()) + b"\0")
        with suppress(OSError):
            digest.update(sha256_of(path).encode() if path.is_file() else b"")
    return Input(name=folder.name or ".", sha256=digest.hexdigest())


def _artifact_bytes(tab: Tab, file: str, made_by: str, from_run: Path | None) -> bytes:
    if not from_run and file in tab.experiment(made_by).unstored:
        return b""  # too large for a stored run: the tab has it among its weights
    source = from_run or examples_of(tab)[made_by].path
    run = _opened(source)
    if run.method != tab.id or file not in run.files:
        raise InputError(
            f"{source.name} is a run of {run.method} {run.experiment} and holds no {file} for {tab.id}. "
            f"Make one with: livepaper run {tab.id} {made_by} --out RUN.zip"
        )
    return run.files[file]


def _opened(path: Path) -> Run:
    """Checking a run file takes longer than a live experiment, which asks for the same one at every move."""
    try:
        status = path.stat()
    except OSError:
        return open_run(path)  # which words the error
    is_small = status.st_size < _CACHED_RUN_BYTES
    return _open_once(path, status.st_mtime_ns, status.st_size) if is_small else open_run(path)


@lru_cache(maxsize=16)
def _open_once(path: Path, *_version: int) -> Run:
    return open_run(path)


def _resume_folder(tab: Tab, identity: list[Any]) -> Path:
    """A folder that only the same settings, inputs and code share."""
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode())
    for source in sorted([*(ROOT / "backend").rglob("*.py"), *tab.folder.rglob("*.py")]):
        digest.update(source.read_bytes())
    unfinished = cache_folder() / "unfinished"
    for folder in unfinished.glob("*"):
        with suppress(OSError):  # another worker may be deleting it
            if time.time() - folder.stat().st_mtime > _UNFINISHED_SECONDS:
                shutil.rmtree(folder)
    return unfinished / digest.hexdigest()[:24]


def _versions() -> dict[str, str]:
    try:
        own = metadata.version("livepaper")
    except metadata.PackageNotFoundError:
        own = "checkout"
    loaded = {
        name: str(getattr(sys.modules[name], "__version__", "")) for name in _LIBRARIES if name in sys.modules
    }
    return {"livepaper": own, "python": platform.python_version(), **loaded}
