"""Ideal feedback: a judge that knows the true state and the fault's timing. It tries no repair out."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from backend.methods.vla_fixbench.diagnosis import MOST_OFFSET, Repair
from backend.methods.vla_fixbench.simulator import DELTA
from backend.methods.vla_fixbench.takes import VERTICAL, Take

_WITHIN_REACH = 0.065  # a larger miss needs a new look, since no offset covers it
_SET_DOWN, _ALIGNED = 0.045, 0.015


@dataclass(frozen=True)
class Oracle:
    """Stops at the first missed grasp, dropped block or descent beside the plate.

    Its ablations keep the stop: `restart` returns to frame 0, and `no_offset` corrects nothing.
    """

    ablation: Literal["restart", "no_offset"] | None = None

    def advise(self, take: Take, live: bool = False) -> Repair | None:
        """If `live`, the robot has already come to the take's last frame, so that is the stop."""
        repair = _first_repair(take, len(take) - 1 if live else None)
        if repair is None or self.ablation is None:
            return repair
        return (
            replace(repair, rollback=0) if self.ablation == "restart" else replace(repair, offset=(0, 0, 0))
        )


def _first_repair(take: Take, stop: int | None) -> Repair | None:
    target, moments, climbs = take.scenario.target, take.moments, take.climbs
    top = bottom = grasp_top = None  # the frames at which the latest descent began and ended
    for frame in range(1, len(take)):
        now, before = moments[frame], moments[frame - 1]
        if climbs[frame] < -VERTICAL:
            top, bottom = top if bottom == frame - 1 else frame - 1, frame
        if top is None or bottom is None:
            continue
        if grasp_top is None:
            if now.held and now.closed:
                grasp_top = top
            elif now.closed or climbs[frame] > VERTICAL:
                miss = moments[top].block(target) - moments[bottom].hand
                if np.abs(miss[:2]).max() > _ALIGNED:
                    miss[2] = 0  # a finger may have landed on the block
                return _aimed(take, stop or frame, top, miss)
        elif not take.over_plate(frame):
            if before.held and not now.held and top == grasp_top:
                return _afresh(take, stop or frame, grasp_top)
            if top != grasp_top and now.block(target)[2] < _SET_DOWN:
                return _aimed(take, stop or frame, top, np.append(take.plate - now.block(target)[:2], 0))
    return None


def _afresh(take: Take, stop: int, top: int) -> Repair:
    """Return to before the descent and before the fault began, and far enough for a passing one to end."""
    rollback = top - 1
    if fault := take.scenario.fault:
        began = sum(moment.clock < fault.onset for moment in take.moments[:stop])
        remaining = fault.onset + fault.duration - take.moments[stop].clock if fault.duration else 0
        rollback = min(rollback - max(remaining, 0), began)
    return Repair(stop, max(rollback, 0))


def _aimed(take: Take, stop: int, top: int, miss: np.ndarray) -> Repair:
    """A near miss that would happen again gets an offset, at the top of its descent."""
    will_pass = take.scenario.fault and take.scenario.fault.duration
    if will_pass or np.abs(miss).max() > _WITHIN_REACH:
        return _afresh(take, stop, top)
    wanted = (miss + take.moments[top + 1].nudge) / DELTA  # the new offset replaces an earlier one
    x, y, z = np.clip(np.rint(wanted), -MOST_OFFSET, MOST_OFFSET).astype(int).tolist()
    return Repair(stop, top, (x, y, z))
