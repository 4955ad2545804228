from dataclasses import replace

import numpy as np
import pytest

from backend.errors import InputError
from backend.methods.mmd_reg.neural import predict, prepare, refine, register_neural
from backend.methods.mmd_reg.neural.families import sample_family
from backend.methods.mmd_reg.neural.scale_learning import Lessons, learn_scale
from backend.methods.mmd_reg.neural.trials import measure_errors, run_arms, true_overlap
from backend.methods.mmd_reg.pairs import cut_pair
from backend.methods.mmd_reg.poses import rotation_error

UTM = np.array([513_000.0, 5_403_000.0, 300.0])


def desk_pair(seed=0, size=1.0, at=0.0, **spoiling):
    rng = np.random.default_rng(seed)
    return cut_pair(size * sample_family("desk", 4096, rng) + at, rng, count=1024, noise=0.01, **spoiling)


@pytest.mark.parametrize(("form", "overlap"), [("supervised", 0.8), ("unsupervised", 1.0)])
def test_an_upside_down_pair_in_map_coordinates_is_solved(form, overlap):
    pair = desk_pair(size=30, at=UTM, angle=170, shift=40, overlap=overlap)
    source = np.vstack([pair.source, np.tile(pair.source[0], (9000, 1)), [0, 0, 0]])  # repeats, and a stray
    result = register_neural(source, pair.target[:700], form)
    errors = measure_errors(result.pose, pair.truth, result.prepared)
    assert errors.rotation < 4
    assert errors.translation < 0.15
    assert sorted(np.unique(source[result.prepared.source_rows], axis=0).shape) == [3, 1024]
    assert 1 < result.guess.scale < 30


def test_the_solver_alone_fails_where_the_network_and_the_baseline_rescue_it():
    pair = desk_pair(angle=170, overlap=0.9)
    paths = run_arms(pair, prepare(pair.source, pair.target), ["solver", "network", "both", "baseline"])
    errors = {arm: rotation_error(path[-1], pair.truth) for arm, path in paths.items()}
    assert errors["solver"] > 45 > 10 > max(errors["both"], errors["network"], errors["baseline"])
    np.testing.assert_allclose(paths["both"][0], paths["network"][0], atol=1e-5)


def test_the_predicted_overlap_separates_shared_points_from_the_rest():
    pair = desk_pair(overlap=0.7)
    prepared = prepare(pair.source, pair.target)
    guess, seen = predict(prepared), np.concatenate(true_overlap(prepared, pair.truth))
    predicted = np.concatenate([guess.source_overlap, guess.target_overlap])
    assert seen.mean() == pytest.approx(0.7, abs=0.08)
    assert predicted[seen].mean() > predicted[~seen].mean() + 0.3


def test_masked_points_do_not_move_the_solver():
    pair = desk_pair()
    prepared = prepare(pair.source, pair.target)
    guess = replace(predict(prepared), source_overlap=np.arange(1024) >= 100)
    spoiled = prepared.source.clone()
    spoiled[0, :100] += 0.5
    poses = [refine(clouds, guess).pose for clouds in (prepared, replace(prepared, source=spoiled))]
    np.testing.assert_allclose(*poses, atol=1e-5)


def test_gradients_through_the_layer_shorten_a_length_scale_that_is_too_long():
    lessons = Lessons.of([desk_pair(seed, overlap=0.8) for seed in range(3)], masks=False).near_starts()
    steps = list(learn_scale(lessons, 1.0, 12, np.random.default_rng(0)))
    assert steps[0].slope > 0
    assert steps[-1].scale < 0.5
    first, last = (lessons.loss(step.scale, np.random.default_rng(1)) for step in (steps[0], steps[-1]))
    assert last < 0.7 * first


def test_bad_input_is_explained():
    pair = desk_pair()
    with pytest.raises(InputError, match=r"The target has only 20 distinct points.*at least 32"):
        register_neural(pair.source, np.tile(pair.target[:20], (5, 1)))
    with pytest.raises(InputError, match="The source has NaN"):
        register_neural(pair.source * np.nan, pair.target)
    with pytest.raises(InputError, match="no network called 'semi'"):
        register_neural(pair.source, pair.target, "semi")


def test_flat_tiny_and_mismatched_clouds_still_give_a_rigid_pose():
    rng = np.random.default_rng(0)
    flat = rng.random((300, 3)) * (1, 1, 0)
    for source, target in ((flat, flat), (flat[:32], 1e6 * rng.random((40, 3)))):
        rotation = register_neural(source, target).pose[:3, :3]
        np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)
