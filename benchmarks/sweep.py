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
from dataclasses import dataclass
from pathlib import Path

from apps.workbench import Context, Events, Experiment, Paper, Progress, Report, Settings, Tab, setting
from apps.workbench.execution import execute
from apps.workbench.runs import open_run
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


@dataclass(frozen=True)
class Timing:
    whole: float  # of the command, from its start to its exit
    in_cells: float  # as their run files record it. Other load on the machine moves this and `whole` alike
    between_cells: float  # the mean from one cell's end to the next one's start


def bare_seconds(cells: int, work: float) -> float:
    started = time.perf_counter()
    for seed in range(cells):
        list(execute(TAB, TAB.experiment(), {"work": work, "seed": seed}))
    return time.perf_counter() - started


def time_sweep(cells: int, work: float, flags: Sequence[str], environment: Mapping[str, str]) -> Timing:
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
        files = sorted(Path(folder, "cells").iterdir(), key=lambda path: path.stat().st_mtime)
        span = files[-1].stat().st_mtime - files[0].stat().st_mtime
        own = [open_run(path).seconds for path in files]
    return Timing(whole, sum(own), (span - sum(own[1:])) / (cells - 1))


def main() -> None:
    from benchmarks.ray_nodes import two_nodes

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=40, help="2 or more")
    parser.add_argument("--seconds", type=float, default=5.0, help="of each cell")
    options = parser.parse_args()
    cells, work = max(2, options.cells), options.seconds
    bare = bare_seconds(cells, work)
    times = {"This machine": time_sweep(cells, work, [], {})}
    with two_nodes() as nodes:
        times["Ray, two running nodes"] = time_sweep(cells, work, ["--ray", nodes.address], nodes.environment)
    times["--ray local, with Ray's start"] = time_sweep(cells, work, ["--ray", "local"], {})
    print(
        f"{cells} cells of {work:g} s took {bare:.1f} s in a plain loop. The target is a ratio under 1.05.\n"
    )
    rows = [
        [
            name,
            f"{timing.whole / bare:.3f}",
            f"{timing.whole / timing.in_cells:.3f}",
            f"{1000 * timing.between_cells:.0f}",
            f"{timing.whole - timing.in_cells - (cells - 1) * timing.between_cells:.1f}",
        ]
        for name, timing in times.items()
    ]
    print(table(["Sweep", "÷ the loop", "÷ its own cells", "Between cells (ms)", "Start and end (s)"], rows))


if __name__ == "__main__":
    main()
