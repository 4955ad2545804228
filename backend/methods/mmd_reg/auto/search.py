"""Search for the pose from any start: collect guesses, settle each, and rank them by contact."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from backend.methods.mmd_reg.auto.contact import measure_contact
from backend.methods.mmd_reg.auto.refinement import loosest_shift, refine
from backend.methods.mmd_reg.auto.surfaces import Levels, build_levels
from backend.methods.mmd_reg.auto.voting import vote
from backend.methods.mmd_reg.grid import voxel_summary
from backend.methods.mmd_reg.planning import Plan, Stage
from backend.methods.mmd_reg.poses import make_pose
from backend.methods.mmd_reg.registration import solve
from backend.methods.mmd_reg.weighting import WeightedCloud

Origin = Literal["paper", "starts", "votes"]
"""Who guessed: MMD-Reg from the plan's start, MMD-Reg from many starts, or point-pair voting."""

_START_SCALES, _START_FEATURES = (0.4, 0.2), 96
_VOTED_GUESSES = 64
_FINALISTS, _SLID = 9, 3
_SLIDES = np.outer([-1, 1], np.linspace(0.1, 1, 16)).ravel()  # radii


@dataclass(frozen=True)
class Guesses:
    """What one stage of the search proposed."""

    origin: Origin
    count: int
    agreeing: int  # how many of them settled at the winning pose
    best: np.ndarray  # (4, 4), in the clouds' units, before settling: one that agrees, or the highest scorer
    score: float  # that guess's contact, on the coarse surfaces


@dataclass(frozen=True)
class Search:
    pose: np.ndarray  # (4, 4), source onto target, in the clouds' units
    stages: tuple[Guesses, ...]
    levels: Levels
    finalists: np.ndarray  # (K, 4, 4), in unit coordinates, the best first
    scores: np.ndarray  # (K,), their contact

    @property
    def winner(self) -> Origin:
        """The first stage, and so the simplest, that found the winning pose."""
        return next(stage.origin for stage in self.stages if stage.agreeing)


def search_pose(plan: Plan) -> Search:
    """Find the pose from any start. Only its first stage uses the plan's start and length scales."""
    levels = build_levels(plan)
    coarse, width = levels.coarse, 1.5 * levels.tolerance
    groups: dict[Origin, np.ndarray] = {
        "paper": _from_the_start(plan),
        "starts": _from_many_starts(plan),
        "votes": _from_votes(levels),
    }
    guesses = np.concatenate(list(groups.values()))
    poses = refine(coarse, guesses, np.geomspace(1.5 * coarse.spacing, width, 6), count=300)
    rough = measure_contact(coarse, poses, width, count=300).score
    same = levels.separations(poses, poses) < levels.basin
    kept = _distinct(same, np.argsort(-rough))[:_FINALISTS]
    finalists, scores = settle(levels, poses[kept])
    leaders = np.argsort(-scores)[:_SLID]
    slid, slid_scores = settle(levels, np.array([_slide(levels, pose) for pose in finalists[leaders]]))
    kept, finalists, scores = np.r_[kept, kept[leaders]], np.r_[finalists, slid], np.r_[scores, slid_scores]
    order = np.argsort(-scores)

    winning = kept[levels.separations(finalists, finalists[order[:1]])[:, 0] < levels.basin]
    agrees = same[winning].any(axis=0)
    origins, stages = np.repeat(list(groups), [len(group) for group in groups.values()]), []
    for origin in groups:
        own = np.flatnonzero(origins == origin)
        best = own[np.lexsort((rough[own], agrees[own]))[-1]]
        guess = plan.frame.from_unit(guesses[best])
        stages.append(Guesses(origin, len(own), int(agrees[own].sum()), guess, float(rough[best])))
    pose = plan.frame.from_unit(polish(levels, finalists[order[0]]))
    return Search(pose, tuple(stages), levels, finalists[order], scores[order])


def settle(levels: Levels, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Poses (K, 4, 4) refined on the medium surfaces, and their contact scores (K,) there."""
    poses = refine(levels.medium, poses, np.geomspace(3, 1, 6) * levels.tolerance, count=1_200)
    return poses, measure_contact(levels.medium, poses, levels.tolerance, count=1_500).score


def polish(levels: Levels, pose: np.ndarray) -> np.ndarray:
    """A settled pose (4, 4), refined on the fine surfaces."""
    return refine(levels.fine, pose[None], np.geomspace(1, 0.6, 6) * levels.tolerance, count=8_000)[0]


def _slide(levels: Levels, pose: np.ndarray) -> np.ndarray:
    """The best other place along the pose's loosest direction.

    A wall and a floor fix all but one shift, and refinement cannot see the furniture that fixes the last.
    """
    poses = np.tile(pose, (len(_SLIDES), 1, 1))
    poses[:, :3, 3] += np.outer(_SLIDES, loosest_shift(levels.medium, pose, levels.tolerance, count=1_200))
    return poses[measure_contact(levels.coarse, poses, 1.5 * levels.tolerance, count=300).score.argmax()]


def _distinct(near: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The indices in `order`, without those that are `near` (K, K) an earlier one that is kept."""
    kept = []
    while len(order):
        kept.append(order[0])
        order = order[1:][~near[order[0], order[1:]]]
    return np.array(kept)


def _from_the_start(plan: Plan) -> np.ndarray:
    """MMD-Reg's coarse stages, from the plan's own start."""
    *_, last = solve(replace(_thinned(plan, 0.1), stages=plan.stages[:3]))
    return plan.frame.to_unit(last.pose)[None]


def _thinned(plan: Plan, size: float) -> Plan:
    """The plan on voxels of `size` radii, with few iterations: a guess need only reach the right basin."""

    def thin(cloud: WeightedCloud) -> WeightedCloud:
        points, weights = voxel_summary(cloud.points, cloud.weights, size * plan.frame.radius, cloud.centre)
        return replace(cloud, points=points, weights=weights)

    options = replace(plan.options, max_iterations=12, device="cpu")
    return replace(plan, source=thin(plan.source), target=thin(plan.target), options=options)


def _from_many_starts(plan: Plan) -> np.ndarray:
    """MMD-Reg's coarse stages from each of the cube's 24 turns. No turn is over 63° from one of them."""
    radius, rng = plan.frame.radius, np.random.default_rng(0)
    stages = tuple(
        Stage(scale * radius, rng.standard_normal((_START_FEATURES, 3))) for scale in _START_SCALES
    )
    small = replace(_thinned(plan, _START_SCALES[-1]), stages=stages)
    poses = []
    for turn in Rotation.create_group("O").as_rotvec():
        *_, last = solve(replace(small, start=plan.frame.from_unit(make_pose(turn))))
        poses.append(plan.frame.to_unit(last.pose))
    return np.array(poses)


def _from_votes(levels: Levels) -> np.ndarray:
    """The poses with the most support, counting that of their neighbours."""
    poses, votes = vote(levels.coarse)
    near = levels.separations(poses, poses) < 2.5 * levels.coarse.spacing
    by_support = _distinct(near, np.lexsort((-votes, -(near @ votes))))[: _VOTED_GUESSES // 2]
    return poses[_distinct(near, np.concatenate([by_support, np.argsort(-votes)]))[:_VOTED_GUESSES]]
