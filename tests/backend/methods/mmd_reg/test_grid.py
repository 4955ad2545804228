import numpy as np
import pytest
from scipy.spatial.distance import cdist

from backend.methods.mmd_reg.clouds import Extent
from backend.methods.mmd_reg.grid import crowding, first_of_each, moments, voxel_summary
from backend.methods.mmd_reg.weighting import estimated_radii, neighbourhood_radii

RNG = np.random.default_rng(0)
CLOUD, WEIGHTS = RNG.normal(size=(2000, 3)), RNG.random(2000)


def test_repeats_are_found_on_a_lattice_with_both_signs_of_zero():
    points = RNG.integers(-6, 7, (5000, 3)) * RNG.choice([-0.5, 0.5], (5000, 3))
    expected = np.unique(points + 0.0, axis=0, return_index=True)[1]
    np.testing.assert_array_equal(first_of_each(points), np.sort(expected))


def test_a_summary_has_each_voxels_mass_at_its_centre_of_mass():
    points, masses = voxel_summary(CLOUD, WEIGHTS, 0.7)
    assert len(points) == len(np.unique(np.rint(CLOUD / 0.7) + 0.0, axis=0))
    for point, mass in zip(points[:20], masses, strict=False):
        inside = (np.rint(CLOUD / 0.7) == np.rint(point / 0.7)).all(axis=1)
        np.testing.assert_allclose(
            [mass, *point * mass], [WEIGHTS[inside].sum(), *WEIGHTS[inside] @ CLOUD[inside]]
        )


def test_crowding_is_the_kernel_sum_where_each_point_has_its_own_voxel():
    points = voxel_summary(CLOUD, WEIGHTS, 0.25)[0]
    expected = np.square((1 - cdist(points, points, "sqeuclidean") / 0.5**2).clip(0)).sum(axis=1) - 1
    np.testing.assert_allclose(crowding(points, 0.5, np.zeros(3)), expected, atol=1e-4)


def test_moments_are_exact_in_map_coordinates():
    mean, covariance = moments(CLOUD + 5e6, WEIGHTS)
    np.testing.assert_allclose(mean - 5e6, np.average(CLOUD, axis=0, weights=WEIGHTS), atol=1e-8)
    np.testing.assert_allclose(covariance, np.cov(CLOUD.T, aweights=WEIGHTS, ddof=0), atol=1e-8)


def test_estimated_radii_follow_the_tree_on_the_surface_and_mark_the_outliers(make_pair):
    points = make_pair(10_000, outliers=0.2).target
    estimated, exact = estimated_radii(points, Extent.of(points)), neighbourhood_radii(points)
    assert np.median(estimated[2000:] / exact[2000:]) == pytest.approx(1, abs=0.15)
    assert np.median(estimated[:2000]) > 3 * np.median(estimated[2000:])
