"""Visitors' files on disk. One is deleted soon after no visit and no run holds it."""

import secrets
import tempfile
import threading
import time
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from backend.errors import InputError
from backend.limits import UPLOADS_MEGABYTES

UNCLAIMED_SECONDS = 120.0  # a file arrives before the event or the API call that claims it


@dataclass(frozen=True, eq=False)
class Upload:
    """While this object lives, its file stays."""

    path: Path


class Uploads:
    def __init__(self, parent: str | None = None) -> None:
        if parent:
            Path(parent).mkdir(parents=True, exist_ok=True)
        self._temporary = tempfile.TemporaryDirectory(prefix="livepaper-", dir=parent)
        self.folder = Path(self._temporary.name).resolve()
        self._held: weakref.WeakValueDictionary[Path, Upload] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    def contains(self, path: str | Path) -> bool:
        try:
            return Path(path).is_absolute() and self.folder in Path(path).resolve().parents
        except (OSError, ValueError):
            return False

    def hold(self, path: Path) -> Upload:
        with self._lock:
            return self._held.setdefault(path.resolve(), Upload(path.resolve()))

    def save(self, name: str, data: bytes) -> Path:
        """Keep `data` under its own name, in a folder that nobody can guess."""
        self.check_room(len(data))
        path = self.folder / secrets.token_hex(16) / (Path(name).name.strip(".") or "upload")
        try:
            path.parent.mkdir()
            path.write_bytes(data)
        except (OSError, ValueError):
            raise InputError(f"{name[:80]} cannot be saved. Give it a short, plain name.") from None
        return path

    def check_room(self, coming_bytes: int) -> None:
        used = coming_bytes
        for path in self.folder.rglob("*"):
            with suppress(OSError):
                used += path.stat().st_size
        UPLOADS_MEGABYTES.check(used / 1e6, "With this file, the server", "Try again later")

    def tidy(self) -> None:
        oldest = time.time() - UNCLAIMED_SECONDS
        for path in sorted(self.folder.rglob("*"), reverse=True):  # files before their folders
            with self._lock, suppress(OSError):  # a folder that is not empty stays
                if path not in self._held and path.stat().st_mtime < oldest:
                    path.rmdir() if path.is_dir() else path.unlink()

    def close(self) -> None:
        self._temporary.cleanup()
