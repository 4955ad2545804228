"""A sweep's folder. A cell is finished exactly when its run file is there. docs/scaling.md has the layout."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from apps.sweeps.plan import Cell, Plan
from apps.workbench.runs import Input, Run
from apps.workbench.storage import write_atomically
from backend.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "sweep.json"
RESULTS, INTERVALS, PLOTS, SUMMARY = "results.csv", "intervals.csv", "plots.html", "summary.zip"
_OURS = ("cells", "failed", RESULTS, INTERVALS, PLOTS, SUMMARY)


class Manifest(BaseModel):
    """The latest plan that ran in the folder."""

    format_version: int
    method: str
    experiment: str
    code: str
    settings: dict[str, Any]  # those that all the cells share
    grid: dict[str, list[Any]]
    seeds: list[int]
    inputs: list[Input]
    cells: list[str]


@dataclass(frozen=True)
class Outcome:
    """What the folder holds of one cell."""

    cell: Cell
    status: Literal["finished", "failed", "pending"]
    message: str = ""
    metrics: dict[str, Any] = field(default_factory=dict)
    claims: list[dict[str, Any]] = field(default_factory=list)
    seconds: float | None = None
    code: str | None = None

    @property
    def file(self) -> str | None:
        return f"cells/{self.cell.id}.zip" if self.status == "finished" else None


class Folder:
    def __init__(self, path: Path, plan: Plan, *, accept_new_code: bool = False) -> None:
        """Reads only. Raises `InputError` if the plan cannot go on in this folder."""
        self.path, self._plan = path, plan
        earlier = self._earlier_manifest()
        self.found = [self.outcome(cell) for cell in plan.cells]  # before anything runs
        self.notes = []
        if old := sum(item.status == "finished" and item.code != plan.code for item in self.found):
            if not accept_new_code:
                raise InputError(
                    f"The code or the weights have changed since {old} of the cells in {path} were made. "
                    "Give --accept-new-code to keep those cells, or another --out to make them again."
                )
            self.notes.append(f"Another version of the code made {old} of the cells.")
        made = {file.stem for file in (path / "cells").glob("*.zip")}
        if others := len(made - {cell.id for cell in plan.cells}):
            self.notes.append(
                f"{others} of the folder's finished cells have other settings, seeds or input files. "
                "They are kept, and left out of the results."
            )
        then, now = earlier.inputs if earlier else [], self._inputs()
        for name in sorted({item.name for item in now if item not in then} & {item.name for item in then}):
            self.notes.append(f"{name} has changed since the last sweep here, so its cells are new ones.")

    def _earlier_manifest(self) -> Manifest | None:
        path = self.path / MANIFEST
        if not path.exists():
            if taken := [name for name in _OURS if (self.path / name).exists()]:
                raise InputError(f"{self.path} holds {taken[0]} and no {MANIFEST}. Give another --out.")
            return None
        try:
            record = json.loads(path.read_bytes())
            if record["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has sweep format {record['format_version']}, and this Livepaper reads up to "
                    f"{FORMAT_VERSION}. Update Livepaper to go on with it."
                )
            manifest = Manifest.model_validate(record)
        except InputError:
            raise
        except (OSError, ValidationError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is not a sweep's manifest. Restore it, or give another --out."
            ) from None
        if (manifest.method, manifest.experiment) != (self._plan.tab.id, self._plan.experiment.id):
            raise InputError(
                f"{self.path} holds a sweep of {manifest.method} {manifest.experiment}. Give another --out."
            )
        return manifest

    def _inputs(self) -> list[Input]:
        named = {(item.name, item.sha256): item for cell in self._plan.cells for item in cell.inputs.values()}
        return list(named.values())

    def begin(self) -> None:
        """Record the plan, and drop what a killed sweep had half written."""
        plan, cells = self._plan, self._plan.cells
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            method=plan.tab.id,
            experiment=plan.experiment.id,
            code=plan.code,
            settings={
                key: value for key, value in cells[0].settings.items() if key not in [*plan.swept, "seed"]
            },
            grid={name: list(dict.fromkeys(cell.point[name] for cell in cells)) for name in plan.swept},
            seeds=list(dict.fromkeys(cell.seed for cell in cells)),
            inputs=self._inputs(),
            cells=[cell.id for cell in cells],
        )
        self.write(MANIFEST, manifest.model_dump_json(indent=1).encode())
        for partial in (self.path / "cells").glob(".*.partial"):
            partial.unlink(missing_ok=True)

    def write(self, name: str, data: bytes) -> None:
        try:
            write_atomically(self.path / name, data)
        except OSError as error:
            raise InputError(f"Cannot write {self.path / name}: {error.strerror}. Make room.") from None

    def keep(self, cell: Cell, run: Run) -> None:
        # A node knows its copies of the files by other paths.
        planned = {"settings": cell.settings, "inputs": cell.inputs}
        versions = {**run.versions, "code": self._plan.code}
        run.model_copy(update={**planned, "versions": versions}).save(self.path / "cells" / f"{cell.id}.zip")
        (self.path / "failed" / f"{cell.id}.txt").unlink(missing_ok=True)

    def record_failure(self, cell: Cell, message: str) -> None:
        self.write(f"failed/{cell.id}.txt", message.encode(errors="replace"))

    def outcome(self, cell: Cell) -> Outcome:
        """A run file that a power cut has damaged counts as absent."""
        try:
            with zipfile.ZipFile(self.path / "cells" / f"{cell.id}.zip") as archive:
                record = json.loads(archive.read("run.json"))
            results = {key: record[key] for key in ("metrics", "claims", "seconds")}
            return Outcome(cell, "finished", **results, code=record["versions"].get("code"))
        except (OSError, zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError):
            failure = self.path / "failed" / f"{cell.id}.txt"
        if failure.is_file():
            return Outcome(cell, "failed", failure.read_text(encoding="utf-8", errors="replace"))
        return Outcome(cell, "pending")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Make the folder, and hold it. The system frees the lock when the process ends, however it ends."""
    lock = FileLock(path / ".lock")
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another sweep is running in {path}. Wait for it, or give another --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. Give --out a writable folder.") from None
    try:
        yield
    finally:
        lock.release()
