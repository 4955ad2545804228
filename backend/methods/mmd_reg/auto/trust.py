"""Whether a pose can be believed, judged without the answer."""

from dataclasses import dataclass

import numpy as np

from backend.methods.mmd_reg.auto.contact import measure_contact
from backend.methods.mmd_reg.auto.refinement import stiffness
from backend.methods.mmd_reg.auto.search import Search, polish, search_pose, settle
from backend.methods.mmd_reg.planning import Plan
from backend.methods.mmd_reg.poses import check_pose, rotation_error

_LEAST_SCORE = 0.13
_LEAST_STIFFNESS = 0.05
_LEAST_LEAD, _LEAST_LEAD_SHARE = 0.125, 0.15  # over the best rival: outright, and as a share of the score
_MOST_DEGREES, _MOST_RADII = 1.0, 0.02


@dataclass(frozen=True)
class Evidence:
    id: str
    question: str
    passed: bool
    finding: str  # a sentence, with the figures


@dataclass(frozen=True)
class Trust:
    evidence: tuple[Evidence, ...]
    search_does_better: bool = False  # this pose is not trusted, and that of `search_pose` is

    @property
    def trusted(self) -> bool:
        return all(item.passed for item in self.evidence)

    @property
    def reason(self) -> str:
        """The first doubt, or why there is none."""
        passed = "The surfaces coincide, they pin the pose down, and a search found no other pose as good."
        return next((item.finding for item in self.evidence if not item.passed), passed)


def assess_pose(plan: Plan, pose: np.ndarray, search: Search | None = None) -> Trust:
    """Judge a pose (4, 4) from any method. A wrong one can fit well, so this searches for its rivals.

    Args:
        search: The plan's `search_pose`, if that has been run. It takes most of the time.
    """
    unit = plan.frame.to_unit(check_pose(pose, "pose"))
    search = search or search_pose(plan)
    trust = Trust(_evidence(plan, search, unit))
    if trust.trusted or np.array_equal(pose, search.pose):
        return trust
    found = Trust(_evidence(plan, search, plan.frame.to_unit(search.pose)))
    return Trust(trust.evidence, search_does_better=found.trusted)


def _evidence(plan: Plan, search: Search, unit: np.ndarray) -> tuple[Evidence, ...]:
    levels = search.levels
    (settled,), (score,) = settle(levels, unit[None])
    is_rival = levels.separations(search.finalists, settled[None])[:, 0] > levels.basin
    best_nearby = polish(levels, settled) if is_rival[0] else plan.frame.to_unit(search.pose)
    return (
        _coincide(search, settled),
        _pinned(search, settled),
        _unrivalled(search, settled, score, is_rival),
        _at_rest(search, unit, best_nearby),
    )


def _coincide(search: Search, pose: np.ndarray) -> Evidence:
    contact = measure_contact(search.levels.medium, pose[None], search.levels.tolerance, count=1_500)
    passed = bool(contact.score[0] >= _LEAST_SCORE)
    shares = f"{contact.matched[0]:.0%} of the surfaces coincide and {contact.clashing[0]:.0%} clash"
    doubt = f"Only {shares}: the pose may be wrong, or the clouds may show different things."
    return Evidence("contact", "Do the surfaces coincide?", passed, f"{shares}." if passed else doubt)


def _pinned(search: Search, pose: np.ndarray) -> Evidence:
    value = stiffness(search.levels.medium, pose, search.levels.tolerance, count=4_000)
    passed = value >= _LEAST_STIFFNESS
    finding = (
        f"Any move parts the shared surfaces, by at least {value:.0%} of its size."
        if passed
        else "The shared part can slide or spin in place, as a plane, a sphere or a tube can."
    )
    return Evidence("pinned", "Does the shape fix the pose?", passed, finding)


def _unrivalled(search: Search, pose: np.ndarray, score: float, is_rival: np.ndarray) -> Evidence:
    question = "Is it clearly the best pose?"
    if not is_rival.any():
        return Evidence("unrivalled", question, True, "Every guess of the search led to this pose.")
    index = int(is_rival.argmax())
    rival, degrees = search.scores[index], rotation_error(search.finalists[index], pose)
    where = f"{degrees:.0f}° away" if degrees >= 5 else "further along"
    lead = max(_LEAST_LEAD, _LEAST_LEAD_SHARE * score)
    verb = (
        "fits worse"
        if score - rival >= lead
        else "fits better"
        if rival - score >= lead
        else "fits about as well"
    )
    finding = f"The best other pose, {where}, {verb}: it scores {rival:.2f} against {score:.2f}."
    return Evidence("unrivalled", question, bool(score - rival >= lead), finding)


def _at_rest(search: Search, pose: np.ndarray, refined: np.ndarray) -> Evidence:
    degrees, radii = rotation_error(pose, refined), search.levels.separations(pose[None], refined[None])[0, 0]
    leeway = max(1.0, 0.3 * search.levels.tolerance / _MOST_RADII)  # noisy clouds fix a pose less well
    passed = bool(degrees <= leeway * _MOST_DEGREES and radii <= leeway * _MOST_RADII)
    finding = f"Fitting surface to surface would move it by {degrees:.1f}°, and by {radii:.1%} of the radius."
    return Evidence("settled", "Is it finished?", passed, finding)
