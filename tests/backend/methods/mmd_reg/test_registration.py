from itertools import pairwise

import numpy as np
import pytest

from backend.errors import InputError
from backend.methods.mmd_reg import Options, plan_registration, register, solve
from backend.methods.mmd_reg.poses import apply_pose, make_pose, rotation_error, translation_error

UTM = np.array([513_000.0, 5_403_000.0, 300.0])


@pytest.mark.parametrize("law", ["gaussian", "laplace"])
def test_an_exact_copy_is_recovered(make_pair, law):
    cloud, truth = make_pair().target, make_pose([0.2, -0.3, 0.1], [0.4, 0, 3])
    result = register(cloud, apply_pose(truth, cloud)[::-1], Options(law=law))
    assert result.converged
    assert rotation_error(result.pose, truth) < 0.05
    assert translation_error(result.pose, truth) < 1e-3


def test_the_loss_never_rises_within_a_stage_and_every_pose_is_rigid(make_pair):
    result = register(*_clouds(make_pair(300, angle=120, noise=0.05)))
    same_stage = [(a, b) for a, b in pairwise(result.iterates) if a.stage == b.stage]
    assert len(same_stage) == result.iterations
    assert all(b.loss <= a.loss for a, b in same_stage)
    for iterate in result.iterates:
        rotation = iterate.pose[:3, :3]
        np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-12)
        assert np.linalg.det(rotation) == pytest.approx(1)


@pytest.mark.parametrize(
    ("unit", "source_offset", "target_offset"),
    [(1000, 0, 0), (1e-4, 0, 0), (30, UTM, UTM), (30, 0, UTM)],
    ids=["millimetres", "tiny", "utm", "far apart"],
)
def test_units_and_offsets_do_not_change_the_answer(make_pair, unit, source_offset, target_offset):
    pair = make_pair()
    expected = apply_pose(register(pair.source, pair.target).pose, pair.source)
    source, target = pair.source * unit + source_offset, pair.target * unit + target_offset
    moved = apply_pose(register(source, target).pose, source)
    np.testing.assert_allclose((moved - target_offset) / unit, expected, atol=1e-3)


@pytest.mark.parametrize(
    "spoiling", [{}, {"noise": 0.05}, {"outliers": 0.6}, {"overlap": 0.85}, {"shift": 1000}], ids=str
)
def test_spoiled_pairs_align(make_pair, spoiling):
    pair = make_pair(2000, **spoiling)
    assert rotation_error(register(*_clouds(pair)).pose, pair.truth) < 2


def test_a_majority_of_zeros_and_some_wild_points_in_map_coordinates_do_no_harm(make_pair):
    pair, wild = make_pair(), np.random.default_rng(0).normal(size=(20, 3)) * 1e9
    source, target = (np.vstack([cloud + UTM, np.zeros((5000, 3)), wild]) for cloud in _clouds(pair))
    result = register(source, target)
    assert rotation_error(result.pose, register(*_clouds(pair)).pose) < 0.2
    assert "4,999 exact repeats" in result.plan.notes[0]
    assert "21 of 821 points far" in result.plan.notes[1]


def test_area_weights_even_out_a_crowded_half_of_a_floor(make_pair):
    rng = np.random.default_rng(0)
    floor = rng.random((90_000, 3)) * [0.5, 1, 0]
    floor[:18_000, 0] += 0.5
    weighted = plan_registration(floor, make_pair(100).target).source
    assert weighted.weights[weighted.points[:, 0] < 0.5].sum() == pytest.approx(0.5, abs=0.07)  # not 0.8


def test_points_of_weight_zero_are_ignored(make_pair):
    pair = make_pair()
    with_decoy = np.vstack([pair.source, pair.target + 0.3])
    masked = register(with_decoy, pair.target, source_weights=np.arange(1600) < 800)
    np.testing.assert_allclose(masked.pose, register(*_clouds(pair)).pose, atol=1e-9)


def test_a_weight_of_two_equals_a_repeated_point(make_pair):
    pair, options = make_pair(), Options(balance=False)
    weighted = register(*_clouds(pair), options, target_weights=1 + (np.arange(800) < 300))
    repeated = register(pair.source, np.vstack([pair.target, pair.target[:300]]), options)
    np.testing.assert_allclose(weighted.pose, repeated.pose, atol=1e-4)


def test_a_good_start_rescues_a_half_turn(make_pair):
    pair = make_pair(angle=170)
    assert rotation_error(register(*_clouds(pair)).pose, pair.truth) > 20
    rough = (make_pose([0.2, 0, 0]) @ pair.truth).round(5)
    assert rotation_error(register(*_clouds(pair), start=rough).pose, pair.truth) < 2


def test_voxel_summaries_barely_move_the_answer(make_pair):
    pair = make_pair(6000)
    reduced, full = (register(*_clouds(pair), Options(features=64, reduce=on)).pose for on in (True, False))
    assert 0 < rotation_error(reduced, full) < 0.2


def test_large_clouds_skip_the_finest_stages_only_if_they_agree(make_pair):
    pairs = [make_pair(15_000, overlap=overlap) for overlap in (1, 0.85)]
    whole, cropped = (register(*_clouds(pair)) for pair in pairs)
    assert len(whole.stages) < len(whole.plan.stages)
    assert whole.iterations == sum(a.stage == b.stage for a, b in pairwise(whole.iterates))
    assert rotation_error(whole.pose, pairs[0].truth) < 0.3
    assert len(cropped.stages) == len(cropped.plan.stages)


def test_a_huge_cloud_is_sampled_and_says_so(make_pair):
    plan = plan_registration(make_pair(110_000).source, make_pair().target)
    assert len(plan.source.points) == 100_000
    assert "random 100,000" in plan.notes[0]


def test_the_schedule_halves_at_most_and_ends_finer_for_denser_clouds(make_pair):
    sparse, dense = ([s.scale for s in plan_registration(*_clouds(make_pair(n))).stages] for n in (500, 8000))
    assert dense[-1] == pytest.approx(sparse[-1] / 4, rel=0.2)
    assert all(0.5 <= fine / coarse < 1 for coarse, fine in pairwise(dense))


def test_streaming_gives_the_same_iterates_and_the_seed_fixes_them(make_pair):
    clouds = _clouds(make_pair(300))
    losses = [iterate.loss for iterate in solve(plan_registration(*clouds, seed=3))]
    assert losses == [iterate.loss for iterate in register(*clouds, seed=3).iterates]
    assert losses[0] != register(*clouds, seed=4).iterates[0].loss


def test_running_out_of_iterations_is_reported(make_pair):
    assert not register(*_clouds(make_pair(300)), Options(max_iterations=1)).converged


def test_mismatched_units_are_pointed_out(make_pair):
    pair = make_pair(300)
    assert "units agree" in plan_registration(pair.source * 1000, pair.target).notes[-1]


@pytest.mark.parametrize(
    ("cloud", "cause"),
    [
        (np.eye(3)[:2], "only 2 points"),
        (np.ones((500, 3)), "all identical"),
        (np.tile(np.eye(3)[:2], (50, 1)), "only 2 places"),
        (np.linspace(0, 1, 500)[:, None] * [1, 2, 3] + UTM, "one line"),
        (np.full((9, 3), np.nan), "NaN"),
        (np.eye(5, 3) * 1e300, "absurdly large"),
        (np.zeros((9, 2)), "shape"),
    ],
)
def test_degenerate_clouds_are_refused_by_name(make_pair, cloud, cause):
    with pytest.raises(InputError, match=f"The target .*{cause}"):
        register(make_pair(100).source, cloud)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"source_weights": np.zeros(100)}, "some above 0"),
        ({"source_weights": -np.ones(100)}, "0 or more"),
        ({"target_weights": np.ones(7)}, "one per point"),
        ({"start": 2 * np.eye(4)}, "not a rigid pose"),
        ({"start": np.diag([1, 1, -1, 1])}, "not a rigid pose"),
    ],
)
def test_bad_weights_and_starts_are_refused(make_pair, arguments, cause):
    with pytest.raises(InputError, match=cause):
        register(*_clouds(make_pair(100)), **arguments)


@pytest.mark.parametrize("options", [{"first_scale": 0}, {"last_scale": 2}, {"max_iterations": 0}], ids=str)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Options(**options)


def _clouds(pair):
    return pair.source, pair.target
