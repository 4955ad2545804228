"""The collaboration loop: a judge stops the robot, rolls it back and corrects it, and the policy resumes."""

import time
from dataclasses import dataclass, replace

from backend.methods.vla_fixbench.diagnosis import Diagnosis, Invalid, Judge, Repair, checked
from backend.methods.vla_fixbench.oracle import Oracle
from backend.methods.vla_fixbench.scene import FRAME_SECONDS
from backend.methods.vla_fixbench.simulator import PUBLISHED, Rules, Simulator
from backend.methods.vla_fixbench.takes import Take

PERIOD, MOST_REPAIRS = round(1 / FRAME_SECONDS), 2  # a live judge is asked once a second


@dataclass(frozen=True)
class Check:
    """One pause of the real-time track. An invalid answer counts as the wrong one."""

    needed: bool  # the oracle would step in
    alarmed: bool
    seconds: float  # simulated running, measured judging, and the simulated way back


@dataclass(frozen=True)
class Attempt:
    take: Take  # as it ended
    answer: Diagnosis | Invalid  # the judge's last
    repairs: tuple[Repair, ...] = ()
    checks: tuple[Check, ...] = ()

    @property
    def invalid(self) -> bool:
        return isinstance(self.answer, Invalid)

    @property
    def success(self) -> bool:
        return self.take.success and not self.invalid

    @property
    def actions(self) -> int:
        return self.take.moments[-1].clock


def consult(judge: Judge | Oracle, take: Take, live: bool = False) -> Diagnosis | Invalid:
    """Only the oracle is shown the take. Any other judge gets its clip."""
    if isinstance(judge, Oracle):
        return Diagnosis(repair=judge.advise(take, live))
    return checked(judge.diagnose(take.clip(live)), len(take))


def carry_out(
    simulator: Simulator, take: Take, answer: Diagnosis | Invalid, rules: Rules = PUBLISHED
) -> Attempt:
    answer = checked(answer, len(take))
    if isinstance(answer, Invalid) or answer.repair is None:
        return Attempt(take, answer)
    return Attempt(simulator.repair(take, answer.repair, rules), answer, (answer.repair,))


def collaborate(simulator: Simulator, take: Take, judge: Judge | Oracle, rules: Rules = PUBLISHED) -> Attempt:
    """The dynamic track: the judge watches the whole run, which is then repeated with its one repair."""
    return carry_out(simulator, take, consult(judge, take), rules)


def supervise(simulator: Simulator, take: Take, judge: Judge | Oracle, rules: Rules = PUBLISHED) -> Attempt:
    """The real-time track: run for a second, pause, ask, repair if told to, resume. The end is checked too.

    The simulation is deterministic, so the judge is shown ever longer beginnings of a finished take.
    """
    frame, answer = 0, Diagnosis()
    repairs: list[Repair] = []
    checks: list[Check] = []
    while frame < len(take) - 1 and len(repairs) < MOST_REPAIRS:
        resumed, frame = frame, min(frame + PERIOD, len(take) - 1)
        so_far = take.until(frame)
        needed, start = Oracle().advise(so_far) is not None, time.perf_counter()
        reply = consult(judge, so_far, live=True)
        seconds = time.perf_counter() - start + FRAME_SECONDS * (frame - resumed)
        if isinstance(reply, Invalid):
            return Attempt(take, reply, tuple(repairs), (*checks, Check(needed, not needed, seconds)))
        if (answer := reply).repair:
            repairs.append(repair := replace(answer.repair, stop=frame))
            seconds += FRAME_SECONDS * (frame - repair.rollback)
            take, frame = simulator.repair(take, repair, rules), repair.rollback
        checks.append(Check(needed, answer.repair is not None, seconds))
    return Attempt(take, answer, tuple(repairs), tuple(checks))
