"""Runs a policy under a scenario's fault, and carries out repairs: stop, roll back, correct, resume."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from backend.errors import InputError
from backend.methods.vla_fixbench import scene
from backend.methods.vla_fixbench.cameras import Views, open_camera
from backend.methods.vla_fixbench.diagnosis import Repair
from backend.methods.vla_fixbench.faults import Scenario
from backend.methods.vla_fixbench.policy import Action, ColourPolicy, Observation, Policy
from backend.methods.vla_fixbench.takes import Moment, Take
from backend.methods.vla_fixbench.world import World

DELTA = 0.02  # metres for each unit of an offset


@dataclass(frozen=True)
class Rules:
    """How repairs are carried out. All arms of a comparison share them."""

    rollback: Literal["world", "arm"] = "world"  # restore everything, or only drive the arm back
    offset: Literal["once", "held"] = "once"  # one action, as published, or until the fingers next move
    step_limit: int = 72  # actions in an episode, undone ones included


PUBLISHED = Rules()


def corrected(action: Action, offset: tuple[int, int, int]) -> Action:
    """The first action after a rollback: a = π(s) + δ·v, for v in {−2, …, 2}³."""
    x, y, z = np.add(action.move, DELTA * np.array(offset))
    return replace(action, move=(x, y, z))


class Simulator:
    """One world and its camera. Close it, or use it in a `with` block."""

    def __init__(self, policy: Policy | None = None, views: Views = "auto") -> None:
        self.policy = policy or ColourPolicy()
        self.world = World()
        self.camera = open_camera(self.world, views)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.camera.close()

    def run(self, scenario: Scenario, rules: Rules = PUBLISHED) -> Take:
        """The policy alone."""
        self.world.reset(scenario.seed)
        first = Moment(
            picture=scenario.seen(self.camera.picture(), 0),
            poses=self.world.pose[None],
            held=False,
            closed=False,
            opening=scene.OPENING,
            nudge=np.zeros(3),
            clock=0,
            state=self.world.snapshot(),
            memory=None,
        )
        return self._play(Take(scenario, self.world.plate, (first,)), (0, 0, 0), rules)

    def repair(self, take: Take, repair: Repair, rules: Rules = PUBLISHED) -> Take:
        """The take as it goes on after the repair. The clock, and so the fault, runs on from the stop."""
        if flaw := repair.flaw(len(take)):
            raise InputError(f"The repair cannot be carried out: its {flaw}.")
        stopped, earlier = take.moments[repair.stop], take.moments[repair.rollback]
        retraced = take.retraced[:0]
        self.world.restore(earlier.state if rules.rollback == "world" else stopped.state)
        if rules.rollback == "arm":
            way = reversed(take.moments[repair.rollback : repair.stop])
            retraced = np.concatenate([self.world.drive(moment.hand, moment.opening) for moment in way])
            held = self.world.holds(take.scenario.target)
            earlier = replace(earlier, poses=retraced[-1:], held=held, state=self.world.snapshot())
        picture = take.scenario.seen(self.camera.picture(), stopped.clock)
        moments = (*take.moments[: repair.rollback], replace(earlier, picture=picture, clock=stopped.clock))
        return self._play(replace(take, moments=moments, retraced=retraced), repair.offset, rules)

    def _play(self, take: Take, offset: tuple[int, int, int], rules: Rules) -> Take:
        scenario, moments = take.scenario, list(take.moments)
        start, hidden = moments[-1], np.zeros(4)
        while (now := moments[-1]).clock < rules.step_limit:
            observation = Observation(now.picture, now.reading - hidden, scenario.told(now.clock))
            action, memory = _checked(self.policy.act(observation, now.memory))
            nudge = np.zeros(3)
            move, opening = scenario.done(action, now.clock)
            if now is start:
                nudge = np.subtract(corrected(action, offset).move, action.move)
                # A held offset is hidden from the policy's reading, so that its feedback cannot undo it.
                hidden[:3] = nudge * (rules.offset == "held")
            if action.closed != start.closed:
                hidden[:] = 0
            poses = self.world.drive(now.hand + move + nudge, opening)
            moments.append(
                Moment(
                    held=self.world.holds(scenario.target),
                    picture=scenario.seen(self.camera.picture(), now.clock + 1),
                    poses=poses,
                    closed=action.closed,
                    opening=opening,
                    nudge=nudge,
                    clock=now.clock + 1,
                    state=self.world.snapshot(),
                    memory=memory,
                )
            )
            if action.last:
                break
        return replace(take, moments=tuple(moments))


def _checked(answer: tuple[Action, Any]) -> tuple[Action, Any]:
    action = answer[0] if isinstance(answer, tuple) and len(answer) == 2 else None
    if not isinstance(action, Action) or np.shape(action.move) != (3,) or not np.isfinite(action.move).all():
        raise InputError(
            "A policy must return an Action, whose move is three finite numbers, and its memory."
        )
    return answer
