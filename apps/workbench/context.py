"""What the workbench lends a running experiment."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from apps.workbench.encoding import to_json_value
from apps.workbench.storage import write_atomically


class Context:
    """Keeps the finished parts of a long run, so that the same run resumes after a Stop or a crash."""

    def __init__(self, find_folder: Callable[[], Path]) -> None:
        self._find_folder = find_folder
        self._folder: Path | None = None
        self.resumed_parts = 0

    def remember(self, key: str, compute: Callable[[], Any]) -> Any:
        """The result of `compute()` as JSON values (arrays become lists), computed once per run."""
        if (path := self._path(key)).is_file():
            return self.recall(key)
        result = to_json_value(compute())
        write_atomically(path, json.dumps(result).encode())
        return result

    def recall(self, key: str) -> Any:
        """What `remember` kept under `key`, or None. For a part that must yield while it computes."""
        if not (path := self._path(key)).is_file():
            return None
        self.resumed_parts += 1
        return json.loads(path.read_bytes())

    def forget(self) -> None:
        """Drop the kept parts. The workbench calls this when the run is complete."""
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, key: str) -> Path:
        if self._folder is None:
            self._folder = self._find_folder()
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
