"""What scheduling adds to a sweep's cells, here and on Ray, beside the same cells in a plain loop.

A cell computes for a fixed time of CPU. One runs at a time, so only scheduling separates the rows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from apps.workbench import Context, Events, Experiment, Paper, Progress, Report, Settings, Tab, setting
from apps.workbench.execution import execute
from apps.workbench.terminal import table
from backend.installation import ROOT

_STEPS = 50
_PROGRAM = (
    "import sys; from apps.cli import main; from apps.workbench.registry import Registry;"
    "sys.exit(main(registry=Registry({'busy': 'benchmarks.sweep'})))"
)


class Busy(Settings):
    work: float = setting(5.0, "Work", "Seconds of CPU.", ge=0)


def busy(settings: Busy, _: Context) -> Events:
    started = time.thread_time()
    for step in range(1, _STEPS + 1):
        while time.thread_time() - started < settings.work * step / _STEPS:
            sum(range(10_000))
        yield Progress(step / _STEPS, "Busy")
    yield Report(metrics={"value": settings.seed})


TAB = Tab(
    id="busy",
    title="Busy",
    tagline="",
    group="Start here",
    paper=Paper(title="", authors="", url=""),
    folder=Path(__file__).parent,
    equation="benchmarks.sweep:busy",
    experiments=(
        Experiment(
            id="busy", title="Busy", summary="", settings=Busy, run="benchmarks.sweep:busy", metrics={}
        ),
    ),
    presets=(),
)


def bare_seconds(cells: int, work: float) -> float:
    started = time.perf_counter()
    for seed in range(cells):
        list(execute(TAB, TAB.experiment(), {"work": work, "seed": seed}))
    return time.perf_counter() - started


def sweep_seconds(
    cells: int, work: float, flags: Sequence[str], environment: Mapping[str, str]
) -> tuple[float, float]:
    """The whole command's time, and the mean time from one finished cell to the next."""
    with tempfile.TemporaryDirectory() as folder:
        words = ["sweep", "busy", f"--work={work}", f"--seeds={cells}", "--jobs=1", "--out", folder, *flags]
        started = time.perf_counter()
        ended = subprocess.run(
            [sys.executable, "-c", _PROGRAM, *words],
            cwd=ROOT,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
        )
        whole = time.perf_counter() - started
        if ended.returncode:
            raise RuntimeError(ended.stderr)
        written = sorted(path.stat().st_mtime for path in Path(folder, "cells").iterdir())
    return whole, (written[-1] - written[0]) / (cells - 1)


def main() -> None:
    from benchmarks.ray_nodes import two_nodes

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=40, help="2 or more")
    parser.add_argument("--seconds", type=float, default=5.0, help="of each cell")
    options = parser.parse_args()
    cells, work = max(2, options.cells), options.seconds
    bare = bare_seconds(cells, work)
    times = {"This machine": sweep_seconds(cells, work, [], {})}
    with two_nodes() as nodes:
        times["Ray, two running nodes"] = sweep_seconds(
            cells, work, ["--ray", nodes.address], nodes.environment
        )
    times["--ray local, with Ray's start"] = sweep_seconds(cells, work, ["--ray", "local"], {})
    print(
        f"{cells} cells of {work:g} s took {bare:.1f} s in a plain loop. The target is a ratio under 1.05.\n"
    )
    rows = [
        [name, f"{whole / bare:.3f}", f"{each * cells / bare:.3f}", f"{whole - each * cells:.1f}"]
        for name, (whole, each) in times.items()
    ]
    print(table(["Sweep", "Whole command ÷ bare", "Cell to cell ÷ bare", "Start and end (s)"], rows))


if __name__ == "__main__":
    main()
