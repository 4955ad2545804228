"""FaultEval: the same episodes for every judge, on the static, dynamic and real-time tracks."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from backend.methods.vla_fixbench import faulteval
from backend.methods.vla_fixbench.diagnosis import Diagnosis, Invalid, Judge, checked
from backend.methods.vla_fixbench.episodes import Episode, annotate
from backend.methods.vla_fixbench.faulteval import Outcome
from backend.methods.vla_fixbench.faults import Scenario
from backend.methods.vla_fixbench.loop import Check, carry_out, collaborate, supervise
from backend.methods.vla_fixbench.oracle import Oracle
from backend.methods.vla_fixbench.simulator import PUBLISHED, Rules, Simulator
from backend.methods.vla_fixbench.takes import Take
from backend.work import Work


@dataclass
class Sheet:
    """One judge's record. Outcomes and checks cover the episodes that have a scenario."""

    answers: list[Diagnosis | Invalid] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    live_outcomes: list[Outcome] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)


@dataclass
class Evaluation:
    labels: list[Diagnosis] = field(default_factory=list)
    alone: list[Outcome] = field(default_factory=list)
    sheets: dict[str, Sheet] = field(default_factory=lambda: defaultdict(Sheet))

    def scores(self, judge: str) -> dict[str, dict[str, Any]]:
        """By track. The dynamic one includes task success, where episodes could be run."""
        sheet = self.sheets[judge]
        tracks = {
            "static": faulteval.static_scores(self.labels, sheet.answers),
            "dynamic": faulteval.dynamic_scores(self.labels, sheet.answers),
        }
        if sheet.outcomes:
            tracks["dynamic"] |= faulteval.loop_scores(self.alone, sheet.outcomes)
        if sheet.live_outcomes:
            live = faulteval.loop_scores(self.alone, sheet.live_outcomes)
            tracks["realtime"] = faulteval.realtime_scores(sheet.checks) | live
        return tracks


def evaluate(
    simulator: Simulator,
    cases: Sequence[Scenario | Episode],
    judges: Mapping[str, Judge | Oracle],
    rules: Rules = PUBLISHED,
    *,
    realtime: bool = True,
    keep: Callable[[Episode], object] | None = None,
) -> Work[Evaluation]:
    """A scenario is run and labelled first. An episode is scored on its own frames and labels.

    The oracle's diagnosis is the labels. `keep` is handed each episode, which is then let go.
    """
    result = Evaluation()
    for number, case in enumerate(cases):
        take: Take | None
        if isinstance(case, Scenario):
            take = simulator.run(case, rules)
            episode = annotate(simulator, take, rules)
        else:
            episode, take = case, simulator.run(case.scenario, rules) if case.scenario else None
        result.labels.append(episode.labels)
        if take:
            result.alone.append(Outcome(take.success, take.moments[-1].clock))
        if keep:
            keep(episode)
        for index, (name, judge) in enumerate(judges.items()):
            yield (number + index / len(judges)) / len(cases)
            sheet, is_oracle = result.sheets[name], isinstance(judge, Oracle)
            given = episode.labels if isinstance(judge, Oracle) else judge.diagnose(episode.clip)
            sheet.answers.append(answer := checked(given, len(episode.clip)))
            if not take:
                continue
            if is_oracle or episode is case:  # a file's frames may differ from this run's
                sheet.outcomes.append(Outcome.of(collaborate(simulator, take, judge, rules)))
            else:
                sheet.outcomes.append(Outcome.of(carry_out(simulator, take, answer, rules)))
            if realtime:
                attempt = supervise(simulator, take, judge, rules)
                sheet.live_outcomes.append(Outcome.of(attempt))
                sheet.checks += attempt.checks
    return result
