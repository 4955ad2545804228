"""Recognises identical requests, and remembers their recent results."""

import hashlib
import json
import threading
import time
from collections import OrderedDict
from functools import lru_cache
from pathlib import Path

from apps.workbench.shelf import Shelved
from apps.workbench.storage import sha256_of
from apps.workbench.worker import Task
from backend.errors import InputError

KEPT_SECONDS = 3600.0
MOST_RUNS = 100
MOST_BYTES = 200_000_000


def identity_of(task: Task) -> str:
    """A hash that only tasks with the same settings, and files of the same names and bytes, share."""
    record = [task.target, task.purpose, task.values, task.from_run and _file_identity(task.from_run)[1]]
    return hashlib.sha256(json.dumps(record, sort_keys=True, default=_file_identity).encode()).hexdigest()


def _file_identity(path: Path) -> tuple[str, str]:
    try:
        status = path.stat()
        return path.name, _hash(path, status.st_mtime_ns, status.st_size)
    except OSError:
        raise InputError(f"The server no longer has {path.name}. Upload it again.") from None


@lru_cache(maxsize=256)
def _hash(path: Path, *_version: int) -> str:
    return sha256_of(path)


class RecentResults:
    """The runs of the last hour, by identity. Past its bounds it drops the least recently used."""

    def __init__(self) -> None:
        self._runs: OrderedDict[str, tuple[Shelved, int, float]] = OrderedDict()  # with bytes and time made
        self._lock = threading.Lock()

    def get(self, identity: str) -> Shelved | None:
        with self._lock:
            if identity not in self._runs:
                return None
            self._runs.move_to_end(identity)
            return self._runs[identity][0]

    def put(self, identity: str, shelved: Shelved) -> None:
        with self._lock:
            self._runs[identity] = shelved, shelved.path.stat().st_size, time.monotonic()
            while len(self._runs) > MOST_RUNS or sum(size for _, size, _ in self._runs.values()) > MOST_BYTES:
                self._runs.popitem(last=False)

    def tidy(self, now: float) -> None:
        with self._lock:
            for identity in [key for key, (*_, made) in self._runs.items() if now - made > KEPT_SECONDS]:
                del self._runs[identity]
