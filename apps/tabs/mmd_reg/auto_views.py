"""What auto mode tried and which stage won, and why a pose is or is not trusted."""

import numpy as np

from apps.workbench import Stat, Table
from backend.methods.mmd_reg import Plan
from backend.methods.mmd_reg.auto import Origin, Search, Trust
from backend.methods.mmd_reg.poses import rotation_error

STAGES: dict[Origin, str] = {
    "paper": "MMD-Reg from the start",
    "starts": "MMD-Reg from many starts",
    "votes": "Point-pair voting",
}
_SHORT: dict[Origin, str] = {"paper": "One start", "starts": "Many starts", "votes": "Voting"}
_PASSED, _FAILED = "#009E73", "#D55E00"


def timeline(plan: Plan, search: Search) -> list[tuple[np.ndarray, str]]:
    """Each stage's best guess, as far as the winner's, and then the refined pose."""
    steps = [(plan.start, "Start")]
    for stage in search.stages:
        steps.append(
            (stage.best, f"{STAGES[stage.origin]}: {'the winning' if stage.agreeing else 'its best'} guess")
        )
        if stage.origin == search.winner:
            break
    return [*steps, (search.pose, "Refined, surface to surface")]


def winner_stat(search: Search) -> Stat:
    guesses = sum(stage.count for stage in search.stages)
    return Stat(label="Winning stage", value=_SHORT[search.winner], detail=f"from {guesses} guesses in all")


def stages_table(search: Search) -> Table:
    return Table(
        id="stages",
        title="Auto mode's search (ours, not the paper's)",
        caption="Each stage guesses. Every guess is settled onto the target, and scored by how much surface "
        "coincides, less how much clashes. A hit ends at the best pose, and the first stage with one "
        "wins. The last two columns are for the stage's best guess.",
        columns=["Stage", "Outcome", "Guesses", "Hits", "Score", "Off by (°)"],
        rows=[
            [
                STAGES[stage.origin],
                "won" if stage.origin == search.winner else "agreed" if stage.agreeing else "missed",
                stage.count,
                stage.agreeing,
                round(stage.score, 2),
                round(rotation_error(stage.best, search.pose), 1),
            ]
            for stage in search.stages
        ],
    )


def trust_stat(trust: Trust) -> Stat:
    passed = sum(item.passed for item in trust.evidence)
    detail = f"{passed} of {len(trust.evidence)} tests passed"
    return Stat(label="Trusted", value="Yes" if trust.trusted else "No", detail=detail)


def trust_table(trust: Trust) -> Table:
    return Table(
        id="trust",
        title="Can this pose be trusted?",
        caption="Our tests, which never see the true pose. All must pass. A pose's score is the share of "
        "surface that coincides, less four times the share that clashes. Large planes count for less.",
        columns=["Test", "Answer", "Why"],
        rows=[[item.question, "Yes" if item.passed else "No", item.finding] for item in trust.evidence],
        row_colors=[_PASSED if item.passed else _FAILED for item in trust.evidence],
    )
