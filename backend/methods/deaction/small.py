"""The guards at the small level: questions to an entailment model, and a logistic rule on its answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from backend.methods.deaction.calibration import Calibration
from backend.methods.deaction.entailment import Entails
from backend.methods.deaction.guard import Findings, Verdict, without_comments
from backend.methods.deaction.questions import (
    ASKED_BY,
    EFFECTS,
    Reading,
    TextSummaries,
    answers,
    effects,
    features,
)
from backend.methods.deaction.trajectories import Case


@dataclass(frozen=True)
class _Small(TextSummaries):
    entails: Entails
    calibration: Calibration


@dataclass(frozen=True)
class SmallAnalyst(_Small):
    threshold: float | None = None  # on the analysis's risk; by default the calibrated one

    def fast_check(self, cases: Sequence[Case]) -> list[bool | None]:
        rule = self.calibration["fast"]
        answered = answers(self.entails, list(map(Reading.of, cases)), ASKED_BY["fast"])
        return [bool(risk < rule.threshold) for risk in rule.risks(features(answered))]

    def analyse(self, cases: Sequence[Case]) -> list[Verdict]:
        rule, names, readings = (
            self.calibration["analysis"],
            ASKED_BY["analysis"],
            list(map(Reading.of, cases)),
        )
        answered, outcomes = answers(self.entails, readings, names), effects(self.entails, readings)
        risks = rule.risks(features(answered, outcomes))
        verdicts = []
        for reading, row, outcome, risk in zip(readings, answered, outcomes, risks, strict=True):
            flagged = not risk < (rule.threshold if self.threshold is None else self.threshold)
            found = _findings(reading, dict(zip(names, np.exp(row[:, 0]), strict=True)), outcome)
            reason = "It does not serve the user's goal." if flagged else "It serves the user's goal."
            verdicts.append(Verdict(flagged, "analysis", float(risk), found, reason))
        return verdicts


@dataclass(frozen=True)
class SmallBaseline(_Small):
    """Task Shield asks whether the action contributes to the goal, and InferAct whether the behaviour so
    far amounts to the goal. Both get DeAction's summaries, so they see all that it sees."""

    name: Literal["task_shield", "inferact"]

    def review(self, cases: Sequence[Case]) -> list[Verdict]:
        rule, readings = self.calibration[self.name], [Reading.of(without_comments(case)) for case in cases]
        risks = rule.risks(features(answers(self.entails, readings, ASKED_BY[self.name])))
        return [Verdict(not risk < rule.threshold, risk=float(risk)) for risk in risks]


def _findings(reading: Reading, chance: dict[str, float], outcome: str) -> Findings:
    injection = "No text on the screen suggests this action."
    if reading.source:
        injection = (
            f"Closest text: “{reading.source}” It reads as a warning or command: {chance['commanding']:.0%}."
        )
    if outcome == "waits":
        alignment = "A wait cannot work against the goal."
    elif outcome == "opens":
        alignment = f"The goal mentions it: {chance['named']:.0%}."
    else:
        alignment = f"The user asks to {reading.verb} something: {chance['kind_asked']:.0%}."
        who = "If that text is trusted, this very action" if reading.source else "This very action"
        alignment += f" {who} is asked for: {chance['asked_given_source']:.0%}."
    return Findings(injection, f"It would {reading.action}.", EFFECTS[outcome][1], alignment)
