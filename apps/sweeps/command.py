"""The `sweep` command: its flags, and the order in which it does things."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

from apps import flags
from apps.sweeps.cluster import Needs, cluster_slots
from apps.sweeps.folder import INTERVALS, PLOTS, RESULTS, SUMMARY, Folder, locked
from apps.sweeps.grid import read_grid
from apps.sweeps.local import LocalSlot
from apps.sweeps.plan import Cell, Plan, make_plan
from apps.sweeps.scheduling import Scheduler, Slot, Status
from apps.sweeps.summary import Summary
from apps.workbench import terminal
from apps.workbench.jobs import RunError
from apps.workbench.registry import Registry
from backend.errors import InputError
from backend.threads import thread_budget


def sweep(registry: Registry, words: Sequence[str]) -> None:
    """Raises `RunError` if any cell has failed, after the results are written."""
    request = flags.parse(registry, "sweep", words, _own_flags())
    arguments = request.arguments
    _check_numbers(arguments)
    grid = read_grid(request.experiment, arguments.grid)
    plan = make_plan(
        request.tab, request.experiment, request.values, grid, arguments.seeds, arguments.from_run
    )
    with nullcontext() if arguments.dry_run else locked(arguments.out):
        folder = Folder(arguments.out, plan, accept_new_code=arguments.accept_new_code)
        if arguments.dry_run:
            summary = Summary.of(plan, folder, arguments.plot)
        else:
            summary = _carry_out(registry, plan, folder, arguments)
    print(json.dumps(summary.result(), indent=2) if arguments.json else terminal.printable(summary.text()))
    if (failed := summary.counts["failed"]) and not arguments.dry_run:
        raise RunError(
            f"{failed} of {len(plan.cells)} cells failed, and {arguments.out / RESULTS} says why. "
            "Add --retry-failed to run them again."
        )


def _own_flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    add = parser.add_argument
    add(
        "--grid",
        action="append",
        default=[],
        metavar="SETTING=A,B",
        help="values to try, or a JSON list of them; + joins several choices. Repeat it for more settings",
    )
    add("--seeds", type=int, metavar="N", help="run each point with N seeds, from --seed up; default: 1")
    add("--out", type=Path, metavar="DIR", required=True, help="the sweep's folder; a stopped sweep resumes")
    add("--ray", metavar="ADDRESS", help="run on a Ray cluster: HOST:PORT, auto, or local for a new one here")
    add("--jobs", type=int, metavar="N", help="cells at once; default: 1, or on Ray as many as fit")
    add("--cpus", type=int, metavar="N", help="threads for each cell; default: a share of all, or on Ray 1")
    add(
        "--gpus", type=float, default=0.0, metavar="N", help="GPUs for each cell on Ray, or a fraction of one"
    )
    add("--plot", action="append", default=[], metavar="METRIC", help="plot only this; * stands for any text")
    add("--retry-failed", action="store_true", help="run the failed cells again")
    add("--accept-new-code", action="store_true", help="keep cells that another version of the code has made")
    add("--dry-run", action="store_true", help="validate and count the cells; run and write nothing")
    return parser


def _check_numbers(arguments: argparse.Namespace) -> None:
    for name in ("seeds", "jobs", "cpus"):
        if (count := getattr(arguments, name)) is not None and count < 1:
            raise InputError(f"--{name} is {count}. Give 1 or more.")
    gpus = arguments.gpus
    if not (0.01 <= gpus < 1 or (gpus >= 0 and gpus.is_integer())):
        raise InputError(f"--gpus is {gpus:g}. Give a whole number, or a fraction from 0.01 up to 1.")
    if gpus and arguments.ray is None:
        raise InputError("--gpus is a request to Ray. Add --ray local, or leave it out to use the first GPU.")


def _carry_out(registry: Registry, plan: Plan, folder: Folder, arguments: argparse.Namespace) -> Summary:
    wanted = ("pending", "failed") if arguments.retry_failed else ("pending",)
    cells = [outcome.cell for outcome in folder.found if outcome.status in wanted]
    with _slots(registry, plan, cells, arguments) as slots:
        folder.begin()
        for note in folder.notes:
            _say(note)
        _say(
            f"Running {len(cells)} of {len(plan.cells)} cells"
            + f", {len(slots)} at a time" * bool(cells)
            + "."
        )
        try:
            with closing(Scheduler(cells, slots, folder).run()) as statuses:
                terminal.show_progress(_updates(statuses, len(cells)))
        except KeyboardInterrupt:
            _say("\nStopped. The finished cells are kept, and the same command goes on from them.")
            raise
        finally:
            summary = Summary.of(plan, folder, arguments.plot)
            summary.write(folder)
            _say(f"Wrote {RESULTS}, {INTERVALS}, {PLOTS} and {SUMMARY} in {folder.path}.")
    return summary


def _slots(
    registry: Registry, plan: Plan, cells: Sequence[Cell], arguments: argparse.Namespace
) -> AbstractContextManager[Sequence[Slot]]:
    if not cells:
        return nullcontext([])
    if arguments.ray is not None:
        needs = Needs(arguments.cpus or 1, arguments.gpus)
        return cluster_slots(arguments.ray, plan, registry.modules, needs, arguments.jobs, most=len(cells))
    budget = thread_budget()
    threads = arguments.cpus or max(1, budget // (arguments.jobs or 1))
    jobs = arguments.jobs or max(1, budget // threads)
    return nullcontext([LocalSlot(registry.modules, threads) for _ in range(min(jobs, len(cells)))])


def _updates(statuses: Iterable[Status], count: int) -> Iterator[tuple[float | None, str]]:
    for status in statuses:
        if status.failed:
            cell, message = status.failed
            yield None, f"Failed: {cell.label}: {message}"
        running = f", {status.running} running" * bool(status.running)
        stalled = ", waiting for the cluster to place a worker" * status.is_stalled
        if status.ended < count:
            yield status.ended / count, f"{status.ended} of {count} cells ended{running}{stalled}"


def _say(text: str) -> None:
    print(terminal.printable(text), file=sys.stderr, flush=True)
