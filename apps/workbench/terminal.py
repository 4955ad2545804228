"""Runs, tabs and claims as text for a terminal."""

import re
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from apps.workbench.controls import Control, controls_of
from apps.workbench.encoding import flatten, readable
from apps.workbench.jobs import Job
from apps.workbench.runs import Run
from apps.workbench.tab import Tab
from apps.workbench.wording import evidence, likely
from backend.installation import PROGRAM

_LOG_EVERY_SECONDS = 5.0


def printable(text: str) -> str:
    """Text from a user's file must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def follow(job: Job) -> Run:
    """Show the job's progress on standard error until it ends."""
    show_progress((snapshot.progress.fraction, snapshot.progress.message) for snapshot in job.watch())
    return job.result()


def show_progress(updates: Iterable[tuple[float | None, str]]) -> None:
    """On one line of a terminal, or as a line every few seconds in a log. One with no fraction stays."""
    interactive, logged = sys.stderr.isatty(), time.monotonic()
    for fraction, message in updates:
        if fraction is None:
            print("\r\x1b[K" * interactive + printable(message), file=sys.stderr, flush=True)
            continue
        line = printable(f"{fraction:4.0%} {message}")
        if interactive:
            print(f"\r\x1b[K{line[:79]}", end="", file=sys.stderr, flush=True)
        elif time.monotonic() - logged > _LOG_EVERY_SECONDS:
            print(line, file=sys.stderr, flush=True)
            logged = time.monotonic()
    if interactive:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, cells)) for cells in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def run_text(run: Run) -> str:
    origin = "stored run, took" if run.stored else "took"
    parts = [f"{run.method} {run.experiment} (seed {run.seed}, {origin} {run.seconds:.1f} s)", run.summary]
    metrics = dict(run.metrics)
    arms = metrics.get("arms")
    if isinstance(arms, dict) and all(isinstance(arm, dict) for arm in arms.values()):
        flat = {name: dict(flatten(arm)) for name, arm in metrics.pop("arms").items()}
        names = list({key: None for arm in flat.values() for key in arm if not isinstance(arm[key], list)})
        rows = [[name, *(readable(arm.get(key)) for key in names)] for name, arm in flat.items()]
        parts.append(table(["arm", *names], rows))
    parts.append("\n".join(f"{name}: {_metric_text(value)}" for name, value in flatten(metrics)))
    parts += [_claim_text(claim.model_dump()) for claim in run.claims]
    parts.append("\n".join(f"Note: {note}" for note in run.notes))
    return "\n\n".join(filter(None, parts))


def _metric_text(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(row, list) for row in value):
        # A matrix keeps its digits: a pose in map coordinates is useless without them.
        return "".join("\n  " + " ".join(f"{cell!s:>24}" for cell in row) for row in value)
    return readable(value)


def _claim_text(claim: Mapping[str, Any]) -> str:
    reason = f"\n  {likely(claim['reason'])}" if claim.get("reason") else ""
    return f"[{claim['verdict']}] {claim['claim']}\n  {evidence(claim)}{reason}"


def stored_claims_text(claims: Sequence[Mapping[str, Any]]) -> str:
    return "\n\n".join(
        f"{claim['method']} {_claim_text(claim)}\n  Stored run; remake it with: {claim['command']}"
        for claim in claims
    )


def control_text(control: Control) -> str:
    if control.kind == "artifact":
        return f"{control.help} A run file of {control.hints.made_by}; default: the stored one."
    shown = ",".join(map(str, control.default)) if isinstance(control.default, list) else control.default
    default = (
        "" if shown is None else f"; default: {str(shown).lower() if control.kind == 'switch' else shown}"
    )
    return f"{control.help} ({control.allowed}{default})"


def tab_text(tab: Tab) -> str:
    lines = [f"{tab.title}: {tab.tagline}", f"{tab.paper.title} <{tab.paper.url}>"]
    for experiment in tab.experiments:
        lines += ["", f"{PROGRAM} run {tab.id} {experiment.id}", f"  {experiment.summary}", "  Settings"]
        for control in controls_of(experiment.settings):
            flag = "--from" if control.kind == "artifact" else control.flag
            lines.append(f"    {flag:<22} {control_text(control)}")
        lines += ["  Metrics", *(f"    {name:<22} {meaning}" for name, meaning in experiment.metrics.items())]
    return "\n".join(lines)
