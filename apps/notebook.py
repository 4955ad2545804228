"""Experiments from Python. Each function returns a run, which displays itself in Jupyter."""

import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from apps.workbench import terminal
from apps.workbench.examples import examples_of
from apps.workbench.execution import execute
from apps.workbench.registry import Registry
from apps.workbench.report import Progress
from apps.workbench.runs import Run, open_run
from backend.errors import InputError

__all__ = ["Run", "open_run", "run", "stored"]


def run(
    tab: str, experiment: str | None = None, /, *, from_run: Run | Path | str | None = None, **settings: Any
) -> Run:
    """As `livepaper run`, in this process, so that models stay loaded. An upload is given by its path.

    Args:
        from_run: An earlier run, or its file, whose artifacts this one takes.
    """
    paper = Registry().tab(tab)
    chosen = paper.experiment(experiment)
    finished: list[Run] = []

    def progress(source: Path | None) -> Generator[tuple[float, str], None, None]:
        with closing(execute(paper, chosen, settings, source)) as events:
            for event in events:
                if isinstance(event, Progress):
                    yield event.fraction, event.message
                elif isinstance(event, Run):
                    finished.append(event)

    with _as_file(from_run) as source, closing(progress(source)) as updates:
        terminal.show_progress(updates)
    return finished[-1]


def stored(tab: str, name: str | None = None) -> Run:
    """The stored run of an experiment's defaults or of a preset. Nothing is computed."""
    paper = Registry().tab(tab)
    examples = examples_of(paper)
    if (example := examples.get(name or paper.experiment().id)) and (found := example.load()):
        return found
    raise InputError(f"{tab} has no stored run {name!r}. Choose one of: {', '.join(examples)}.")


@contextmanager
def _as_file(source: Run | Path | str | None) -> Iterator[Path | None]:
    if not isinstance(source, Run):
        yield None if source is None else Path(source)
        return
    with tempfile.TemporaryDirectory(prefix="livepaper-") as folder:
        source.save(path := Path(folder) / f"{source.method}-{source.experiment}.zip")
        yield path
