"""The finished runs that a server can show, each under a key."""

import secrets
import tempfile
import weakref
import zipfile
from dataclasses import dataclass
from pathlib import Path

from apps.workbench.examples import Example, examples_of
from apps.workbench.registry import Registry
from apps.workbench.runs import Run
from backend.errors import InputError
from backend.limits import RECORD_MEGABYTES

_OPENED_RECORDS = 20  # of the largest size, among all visitors


@dataclass(frozen=True, eq=False)
class Shelved:
    """A run file on disk. `run` keeps its files' names and not their bytes."""

    key: str
    path: Path
    run: Run
    opened: bool = False  # came from a visitor's file, which can say anything about itself
    record_bytes: int = 0  # of an opened one

    @property
    def file_name(self) -> str:
        return f"{self.run.method}-{self.run.experiment}.zip"

    def file(self, name: str) -> bytes:
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(f"files/{name}")


class Shelf:
    """A visitor's run has a key that nobody can guess, and is deleted once no visit refers to it."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._folder = tempfile.TemporaryDirectory(prefix="livepaper-")
        self._visitors_runs: weakref.WeakValueDictionary[str, Shelved] = weakref.WeakValueDictionary()
        self._stored_runs: dict[str, Shelved] = {}

    def add(self, run: Run, *, opened: bool = False) -> Shelved:
        record_bytes = len(run.model_dump_json()) if opened else 0
        if opened:
            self._check_room(record_bytes)
        key = secrets.token_hex(16)
        path = Path(self._folder.name) / f"{key}.zip"
        run.save(path)
        shelved = self._visitors_runs[key] = Shelved(key, path, _without_bytes(run), opened, record_bytes)
        weakref.finalize(shelved, path.unlink, missing_ok=True)
        return shelved

    def _check_room(self, record_bytes: int) -> None:
        """Opened runs sit in the server's own memory, which no worker's limit guards."""
        held = sum(item.record_bytes for ref in self._visitors_runs.valuerefs() if (item := ref()))
        if held + record_bytes > _OPENED_RECORDS * RECORD_MEGABYTES.value * 10**6:
            raise InputError("The server has no room for another opened run file. Try again later.")

    def stored(self, example: Example) -> Shelved | None:
        key = stored_key(example)
        if key not in self._stored_runs and (run := example.load()):
            self._stored_runs[key] = Shelved(key, example.path, _without_bytes(run))
        return self._stored_runs.get(key)

    def find(self, key: str) -> Shelved | None:
        if "." not in key:
            return self._visitors_runs.get(key)
        tab, _, name = key.partition(".")
        try:
            return self.stored(examples_of(self._registry.tab(tab))[name])
        except (InputError, KeyError):
            return None

    def close(self) -> None:
        self._folder.cleanup()


def stored_key(example: Example) -> str:
    return f"{example.tab.id}.{example.name}"


def _without_bytes(run: Run) -> Run:
    return run.model_copy(update={"files": dict.fromkeys(run.files, b"")})
