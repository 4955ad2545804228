"""The benchmark generator: episodes with labels that come from the simulator."""

from dataclasses import dataclass

from backend.methods.vla_fixbench.diagnosis import Clip, Diagnosis
from backend.methods.vla_fixbench.faults import KINDS, Scenario
from backend.methods.vla_fixbench.oracle import Oracle
from backend.methods.vla_fixbench.simulator import PUBLISHED, Rules, Simulator
from backend.methods.vla_fixbench.takes import Stage, Take


@dataclass(frozen=True)
class Episode:
    clip: Clip
    labels: Diagnosis
    stages: tuple[Stage, ...] = ()  # of each frame
    scenario: Scenario | None = None  # without one it can be judged, but not run again


def annotate(simulator: Simulator, take: Take, rules: Rules = PUBLISHED) -> Episode:
    """Severity follows from the outcome. The reference repair is the oracle's, if it saves the episode."""
    fault = take.scenario.fault
    group = KINDS[fault.name].group if fault and fault.onset < len(take) else "none"
    severity, repair = int(group != "none"), None
    if not take.success:
        advice = Oracle().advise(take)
        saved = advice is not None and simulator.repair(take, advice, rules).success
        severity, repair = (2, advice) if saved else (3, None)
    labels = Diagnosis(group, severity, take.subtasks, repair)
    return Episode(take.clip(), labels, tuple(take.stages), take.scenario)
