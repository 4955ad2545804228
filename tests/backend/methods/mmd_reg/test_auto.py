import numpy as np
import pytest

from backend.errors import InputError
from backend.methods.mmd_reg import assess_pose, plan_registration, register_auto
from backend.methods.mmd_reg.auto import search_pose
from backend.methods.mmd_reg.pairs import cut_pair
from backend.methods.mmd_reg.poses import apply_pose, make_pose
from benchmarks.mmd_reg_cases import moved
from benchmarks.mmd_reg_rooms import room_pair

UTM = np.array([513_000.0, 5_403_000.0, 300.0])
BALL = np.random.default_rng(0).normal(size=(1200, 3))
SPHERE = BALL / np.linalg.norm(BALL, axis=1, keepdims=True)


def doubts(trust):
    return {item.id for item in trust.evidence if not item.passed}


def test_a_room_with_45_percent_overlap_aligns_from_anywhere_in_millimetres_on_a_map():
    rng = np.random.default_rng(0)
    pair = moved(room_pair(rng), rng)
    found = register_auto(1000 * pair.source, 1000 * (pair.target + UTM))
    placed = apply_pose(found.pose, 1000 * pair.source) / 1000 - UTM
    assert np.linalg.norm(placed - apply_pose(pair.truth, pair.source), axis=1).mean() < 0.05
    assert (found.winner, found.trust.trusted) == ("votes", True)


def test_only_the_right_pose_is_trusted_and_the_first_stage_to_find_it_wins(make_pair):
    pair = make_pair(1500, noise=0.005)
    plan = plan_registration(pair.source, pair.target)
    search = search_pose(plan)
    assert search.winner == "paper"
    assert all(stage.agreeing for stage in search.stages)
    assert assess_pose(plan, pair.truth, search).trusted

    nearly = assess_pose(plan, make_pose([0, np.radians(2), 0]) @ pair.truth, search)
    assert doubts(nearly) == {"settled"}
    assert "would move it by" in nearly.reason
    flipped = assess_pose(plan, make_pose([0, np.pi, 0]) @ pair.truth, search)
    assert {"contact", "unrivalled"} <= doubts(flipped)
    assert flipped.search_does_better
    assert not assess_pose(plan, make_pose(shift=[1e6, 0, 0]), search).trusted
    with pytest.raises(InputError, match="not a rigid pose"):
        assess_pose(plan, 2 * np.eye(4), search)


@pytest.mark.parametrize(
    ("points", "noise", "expected"),
    [
        (np.random.default_rng(0).random((1200, 3)) * [2, 1, 0], 0, "pinned"),
        (SPHERE, 0.01, "pinned"),
        (BALL / np.abs(BALL).max(axis=1, keepdims=True) * [1, 0.7, 0.4], 0, "unrivalled"),
    ],
    ids=["plane", "sphere", "box"],
)
def test_an_ambiguous_shape_fits_but_is_not_trusted(points, noise, expected):
    pair = cut_pair(points, np.random.default_rng(1), noise=noise)
    failed = doubts(register_auto(pair.source, pair.target).trust)
    assert expected in failed
    assert "contact" not in failed


@pytest.mark.parametrize("source", [np.eye(4, 3), 1000 * SPHERE[:100]], ids=["four points", "another unit"])
def test_a_hopeless_pair_gives_a_rigid_pose_and_no_trust(source):
    found = register_auto(source, BALL[:100])
    np.testing.assert_allclose(found.pose[:3, :3] @ found.pose[:3, :3].T, np.eye(3), atol=1e-9)
    assert not found.trust.trusted
