"""The accuracy that default settings must reach on public scans."""

import numpy as np
import pytest

from backend.data.clouds import read_cloud
from backend.methods.mmd_reg import register, register_auto
from backend.methods.mmd_reg.pairs import cut_pair
from backend.methods.mmd_reg.poses import make_pose, rotation_error, translation_error
from benchmarks.mmd_reg_cases import moved, real_pairs


@pytest.fixture(scope="module")
def scans(real_data):
    return real_data / "pointclouds"


@pytest.fixture(scope="module")
def pairs(scans):
    return real_pairs(scans)


@pytest.mark.parametrize(("name", "metres"), [("bun090 onto bun000", 0.002), ("Car pair", 0.15)])
def test_auto_mode_aligns_from_anywhere(pairs, name, metres):
    pair = moved(pairs[name], np.random.default_rng(0))
    found = register_auto(pair.source, pair.target)
    assert rotation_error(found.pose, pair.truth) < 1
    assert translation_error(found.pose, pair.truth, at=pair.source.mean(axis=0)) < metres
    assert found.trust.trusted


@pytest.mark.parametrize("unit", [1, 1000], ids=["metres", "millimetres"])
def test_bun045_lands_on_bun000(pairs, unit):
    pair = pairs["bun045 onto bun000"]
    source, target, truth = pair.source * unit, pair.target * unit, pair.truth.copy()
    truth[:3, 3] *= unit
    pose = register(source, target, seed=unit).pose
    assert rotation_error(pose, truth) < 1.5
    assert translation_error(pose, truth) < 0.002 * unit


@pytest.mark.parametrize("offset", [(0, 0, 0), (513_000, 5_403_000, 300)], ids=["local", "utm"])
def test_the_lidar_pair_aligns(scans, offset):
    source, target = (read_cloud(scans / f"lidar_pair/{name}.ply").points for name in ("source", "target"))
    truth, to_map = np.loadtxt(scans / "lidar_pair/T_target_source.txt"), make_pose(shift=offset)
    pose = np.linalg.inv(to_map) @ register(source + offset, target + offset, seed=offset[2]).pose @ to_map
    assert rotation_error(pose, truth) < 0.4
    assert translation_error(pose, truth) < 0.05


@pytest.mark.parametrize(
    ("name", "degrees"),
    [
        ("bunny/bun000.ply", 1),
        ("bunny/bun045.ply", 1),
        ("bunny/bun090.ply", 1),
        ("lidar_pair/source.ply", 1),
        ("lidar_pair/target.ply", 1),
        ("car_pair/car_cloud400.csv", 1),
        ("car_pair/car_cloud401.csv", 1),
        ("rgbd_pair/cloud_bin_0.pcd", 2),
        ("rgbd_pair/cloud_bin_1.pcd", 2),
        ("formats/samp24-utm.pcd", 1),
    ],
)
def test_two_random_halves_align_from_thirty_degrees(scans, name, degrees):
    pair = cut_pair(read_cloud(scans / name).points, np.random.default_rng(len(name)), angle=30, shift=3)
    assert rotation_error(register(pair.source, pair.target).pose, pair.truth) < degrees
