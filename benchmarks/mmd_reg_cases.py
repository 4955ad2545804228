"""The pairs of the registration benchmark, and what counts as success on each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from backend.data.clouds import read_cloud
from backend.data.scan import motorcycle_scan
from backend.data.shapes import sample_shape
from backend.methods.mmd_reg.clouds import Extent
from backend.methods.mmd_reg.pairs import Pair, cut_pair
from backend.methods.mmd_reg.poses import apply_pose, make_pose, rotation_error, translation_error
from benchmarks.mmd_reg_rooms import room_pair

Draw = Callable[[np.random.Generator], Pair]
_OVERLAP = 0.45


@dataclass(frozen=True)
class Case:
    name: str
    draw: Draw
    degrees: float  # success is an error below this,
    metres: float  # and below this at the source's centre
    voxel: float  # the thinning that a peer's user would choose for such scans

    def errors(self, pose: np.ndarray, pair: Pair) -> tuple[float, float]:
        if not np.isfinite(pose).all():
            return 180.0, np.inf
        return rotation_error(pose, pair.truth), translation_error(pose, pair.truth, pair.source.mean(axis=0))

    def succeeds(self, pose: np.ndarray, pair: Pair) -> bool:
        degrees, metres = self.errors(pose, pair)
        return degrees < self.degrees and metres < self.metres


def real_pairs(folder: Path) -> dict[str, Pair]:
    """The scans that come with a reference pose."""

    def pair(source: str, target: str, truth: np.ndarray) -> Pair:
        return Pair(read_cloud(folder / source).points, read_cloud(folder / target).points, truth)

    to_world = {}
    for _, file, *numbers in map(str.split, (folder / "bunny/bun.conf").read_text().splitlines()[1:]):
        shift, turn = np.split(np.array(numbers, dtype=float), [3])
        to_world[file[:-4]] = make_pose(Rotation.from_quat(turn).inv().as_rotvec(), shift)
    pairs = {
        f"{a} onto {b}": pair(f"bunny/{a}.ply", f"bunny/{b}.ply", np.linalg.inv(to_world[b]) @ to_world[a])
        for a, b in (("bun045", "bun000"), ("bun090", "bun045"), ("bun090", "bun000"))
    }
    lidar = np.loadtxt(folder / "lidar_pair/T_target_source.txt")
    car = np.loadtxt(folder / "car_pair/carCloudList.csv", delimiter=",", skiprows=2, usecols=range(1, 17))
    return pairs | {
        "LiDAR pair": pair("lidar_pair/source.ply", "lidar_pair/target.ply", lidar),
        "Car pair": pair("car_pair/car_cloud401.csv", "car_pair/car_cloud400.csv", car.reshape(4, 4)),
    }


def moved(pair: Pair, rng: np.random.Generator, degrees: float | None = None, radii: float = 3.0) -> Pair:
    """The source turned by up to `degrees`, or else uniformly at random, and shifted by up to `radii`."""
    extent, turn, heading = Extent.of(pair.source), Rotation.random(random_state=rng), rng.normal(size=3)
    shift = rng.uniform(0, radii) * extent.radius * heading / np.linalg.norm(heading)
    motion = make_pose(turn.as_rotvec() * (1 if degrees is None else degrees / 180), shift, extent.centre)
    return Pair(apply_pose(motion, pair.source), pair.target, pair.truth @ np.linalg.inv(motion))


def near_cases(folder: Path) -> list[Case]:
    """For local methods."""
    pairs = real_pairs(folder)
    bunny, lidar = pairs["bun045 onto bun000"], pairs["LiDAR pair"]
    return [
        Case(
            "Halves of bun000", lambda rng: cut_pair(bunny.target, rng, angle=35, shift=0), 0.3, 0.002, 0.002
        ),
        Case("bun045 onto bun000", lambda rng: moved(bunny, rng, 5, 0.05), 1.5, 0.002, 0.002),
        Case("LiDAR pair", lambda rng: moved(lidar, rng, 5, 0.05), 0.4, 0.05, 0.25),
    ]


def far_cases(folder: Path | None) -> list[Case]:
    """From any rotation and shift."""
    motorcycle = motorcycle_scan()
    cases = [
        Case("Generated rooms", room_pair, 2, 0.05, 0.05),
        Case(
            "Cuts of the stereo scan", lambda rng: cut_pair(motorcycle, rng, overlap=_OVERLAP), 1, 0.01, 0.03
        ),
    ]
    if folder:
        first, second = (read_cloud(folder / f"rgbd_pair/cloud_bin_{index}.pcd").points for index in (0, 1))
        cases.append(Case("Cuts of the RGB-D pair", lambda rng: _cut_apart(first, second, rng), 3, 0.1, 0.05))
        for name, pair in reversed(real_pairs(folder).items()):
            limits = (1, 0.002, 0.004) if name.startswith("bun") else (1, 0.15, 0.5)
            cases.insert(0, Case(name, _always(pair), *limits))
    return [replace(case, draw=_from_anywhere(case.draw)) for case in cases]


def hopeless_clouds(rng: np.random.Generator) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Pairs for which no pose deserves trust."""
    ball = rng.normal(size=(8_000, 3))
    shapes = {
        "A plane": rng.random((8_000, 3)) * [2, 1, 0],
        "A sphere": ball / np.linalg.norm(ball, axis=1, keepdims=True),
        "A bottle": sample_shape("bottle", 8_000, rng),
    }
    pairs = {name: cut_pair(points, rng, noise=rng.uniform(0, 0.02)) for name, points in shapes.items()}
    return {name: (pair.source, pair.target) for name, pair in pairs.items()} | {
        "Two heaps of blocks": (sample_shape("blocks", 4_000, rng), sample_shape("blocks", 4_000, rng)),
        "Two rooms": (room_pair(rng).source, room_pair(rng).target),
    }


def _always(pair: Pair) -> Draw:
    return lambda _: pair


def _from_anywhere(draw: Draw) -> Draw:
    return lambda rng: moved(draw(rng), rng)


def _cut_apart(source: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> Pair:
    """Trim opposite ends off two scans that share a frame and three quarters of their points."""
    normal, kept = rng.normal(size=3), 1 / (2 - _OVERLAP / 0.75)
    low, high = np.quantile(np.vstack([source, target]) @ normal, [1 - kept, kept])
    return Pair(source[source @ normal < high], target[target @ normal > low], np.eye(4))
