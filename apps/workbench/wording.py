"""Sentences that every front end words the same way."""

from collections.abc import Mapping
from typing import Any

from apps.workbench.encoding import readable
from apps.workbench.shelf import Shelved
from apps.workbench.tab import Tab
from backend.evaluation import Estimate, verdict


def evidence(claim: Mapping[str, Any]) -> str:
    """A claim's effect and interval, and what they had to be for it to hold."""
    low, high = (f"{end:.3g}" for end in claim["interval"])
    margin = readable(float(claim["margin"]))
    negative = f"−{margin}" if claim["margin"] else "0"
    needs = {
        "higher": f"above {margin}",
        "lower": f"below {negative}",
        "not_lower": f"above {negative}",
        "not_higher": f"below {margin}",
        "equivalent": f"within ±{margin}",
    }[claim["direction"]]
    own = verdict(
        Estimate(claim["effect"], claim["interval"][0], claim["interval"][1], claim["n"]),
        claim["direction"],
        claim["margin"],
    )
    rest = (
        ""
        if own == claim["verdict"]
        else f" The verdict is that of its other condition, which is {claim['verdict']}."
    )
    return (
        f"{claim['measure']}: {claim['effect']:.3g} (95% interval {low} to {high}, n = {claim['n']}). "
        f"The claim needs the interval {needs}.{rest}"
    )


def likely(reason: str) -> str:
    return f"Likely reason: {reason}"


def reasons_for(tab: Tab, shown: Shelved | None) -> dict[str, str]:
    """By claim id. They explain the stored check, and say nothing of a visitor's run or an opened file."""
    is_ours = shown and shown.run.stored and not shown.opened and shown.run.experiment == "check"
    return {id: likely(reason) for id, reason in tab.reasons.items()} if is_ours else {}


def badge(shown: Shelved) -> str:
    return "Opened file" if shown.opened else "Stored" if shown.run.stored else "Your run"


def origin(shown: Shelved) -> str:
    """Where a run came from, and what it cost."""
    run = shown.run
    took = f"{run.seconds / 60:.1f} min" if run.seconds >= 120 else f"{run.seconds:.1f} s"
    if shown.opened:
        return f"Shown as the file has it, unchecked. It records {took} with seed {run.seed}."
    if run.stored:
        return f"Stored run, made by this code in {took}. Run remakes it."
    return f"Computed in {took} with seed {run.seed}."
