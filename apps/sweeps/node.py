"""A slot's far end, on a node of a cluster: it takes in files, and runs cells on its copies of them."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from apps.sweeps.local import LocalSlot
from apps.sweeps.scheduling import Failure
from apps.sweeps.sources import FROM_RUN, Piece, Source, code_version
from apps.workbench.registry import Registry
from apps.workbench.runs import Run
from apps.workbench.worker import Task
from backend.errors import InputError


class Node:
    def __init__(self, modules: Mapping[str, str], threads: int, environment: Mapping[str, str]) -> None:
        os.environ.update(environment)  # this process serves one slot and nothing else
        self._registry = Registry(modules)
        self._slot = LocalSlot(modules, threads)
        self._scratch = tempfile.TemporaryDirectory(prefix="livepaper-", ignore_cleanup_errors=True)
        self._copies: dict[Source, Path] = {}

    def code_version(self, tab_id: str, experiment: str) -> str:
        tab = self._registry.tab(tab_id)
        return code_version(tab, tab.experiment(experiment))

    def lacks(self, source: Source, name: str, is_folder: bool) -> bool:
        """If so, make room for `receive`. Only a model is looked for on this node's own disk."""
        if source.is_model and _is_here(source):
            self._copies[source] = source.path
            return False
        copy = self._copies[source] = Path(tempfile.mkdtemp(dir=self._scratch.name)) / name
        if is_folder:
            copy.mkdir()
        return True

    def receive(self, source: Source, pieces: Sequence[Piece]) -> None:
        for place, data in pieces:
            path = self._copies[source] / place
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(data)

    def run(self, task: Task, sources: Mapping[str, Source]) -> Run | Failure:
        paths = {name: self._copies[source] for name, source in sources.items()}
        from_run = paths.pop(FROM_RUN, None)
        values = {**task.values, **{name: str(path) for name, path in paths.items()}}
        return self._slot.perform(replace(task, values=values, from_run=from_run))

    def close(self) -> None:
        self._slot.close()
        self._scratch.cleanup()


def _is_here(model: Source) -> bool:
    try:
        return Source.read(model.path).sha256 == model.sha256
    except (InputError, OSError):
        return False
