"""What a cell's result depends on besides its settings: files, and the code."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from apps.workbench.controls import controls_of
from apps.workbench.examples import examples_of
from apps.workbench.storage import sha256_of
from apps.workbench.tab import Experiment, Tab
from backend.data.folders import files_in
from backend.errors import InputError
from backend.installation import ROOT

FROM_RUN = "--from"  # stands where a setting's name would
_SHARED_CODE = ("backend", "apps/workbench", "apps/tabs/shared", "apps/sweeps")
_BATCH_BYTES = 16_000_000

Piece = tuple[str, bytes]  # a file's place below the source, "" for the source itself, and its next bytes


@dataclass(frozen=True)
class Source:
    """A file or a folder that cells read."""

    path: Path
    sha256: str
    suffixes: tuple[str, ...] = ("",)  # of the files in a folder that count
    is_model: bool = False  # named in a text setting. It may be large, so a node's own copy will do

    @classmethod
    def read(cls, path: Path, *, is_model: bool = False) -> "Source":
        digest = hashlib.sha256()
        for place, file in cls(path, "").files():
            try:
                digest.update(os.fsencode(place) + b"\0" + sha256_of(file).encode())
            except OSError as error:
                raise InputError(f"{file} cannot be read: {error.strerror}. Check the file.") from None
        return cls(path, digest.hexdigest(), is_model=is_model)

    def files(self) -> list[tuple[str, Path]]:
        if not self.path.is_dir():
            return [("", self.path)]
        return [(file.relative_to(self.path).as_posix(), file) for file in files_in(self.path, self.suffixes)]

    def batches(self) -> Iterator[list[Piece]]:
        """Its contents in order, a few megabytes at a time. Raises `OSError`."""
        batch: list[Piece] = []
        size = 0
        for place, path in self.files():
            with path.open("rb") as file:
                while True:
                    batch.append((place, data := file.read(_BATCH_BYTES)))
                    if (size := size + len(data)) >= _BATCH_BYTES:
                        yield batch
                        batch, size = [], 0
                    if len(data) < _BATCH_BYTES:
                        break
        yield batch


def code_version(tab: Tab, experiment: Experiment) -> str:
    """A hash of the shared code, the tab's own, its weights, and the stored runs that supply artifacts."""
    makers = {control.hints.made_by for control in controls_of(experiment.settings)}
    folders = [*(ROOT / name for name in _SHARED_CODE), tab.folder]
    paths = [
        *(path for folder in folders for path in sorted(folder.rglob("*.py"))),
        *(tab.assets / "weights" / name for name in tab.weights),
        *(example.path for name, example in examples_of(tab).items() if name in makers),
    ]
    hashes = "".join(sha256_of(path) for path in paths if path.is_file())
    return hashlib.sha256(hashes.encode()).hexdigest()[:16]
