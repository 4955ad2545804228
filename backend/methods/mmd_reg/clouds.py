"""Check that a cloud can fix a pose, and measure it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from backend.errors import InputError
from backend.methods.mmd_reg.grid import distances, first_of_each, moments

MIN_POINTS = 4
_LARGEST_COORDINATE = 1e100  # squared distances must not overflow
_FAR = 10.0  # median distances from the centre
_MEDIAN_POINTS = 1_000


def check_cloud(points: ArrayLike, name: str) -> np.ndarray:
    """The cloud as float64 (N, 3), or an `InputError` that starts with `name` if it cannot fix a pose."""
    return survey_cloud(points, name)[0]


def survey_cloud(points: ArrayLike, name: str) -> tuple[np.ndarray, np.ndarray, "Extent"]:
    """`check_cloud`, with what it found: the cloud, the index of each distinct point, and their extent."""
    cloud = np.require(points, np.float64, ["C", "W"])  # one layout, so that each loop compiles once
    if cloud.ndim != 2 or cloud.shape[1] != 3:
        raise InputError(f"{name} has shape {cloud.shape}. Give one row of x, y, z for each point.")
    if len(cloud) < MIN_POINTS:
        raise InputError(
            f"{name} has only {len(cloud)} point{'s' * (len(cloud) != 1)}, too few to fix a pose. "
            f"Use a cloud of at least {MIN_POINTS} points; a few hundred work well."
        )
    if not -_LARGEST_COORDINATE < cloud.min() <= cloud.max() < _LARGEST_COORDINATE:
        raise InputError(f"{name} has NaN, infinite or absurdly large coordinates. Remove those points.")
    distinct = first_of_each(cloud)
    if len(distinct) < MIN_POINTS:
        cause = "are all identical" if len(distinct) == 1 else f"lie at only {len(distinct)} places"
        raise InputError(
            f"{name} has {len(cloud):,} points that {cause}, which cannot fix a pose. "
            "Check that the file's first three columns are x, y and z."
        )
    extent = Extent._of_distinct(rows(cloud, distinct))
    if extent.thinness <= 1e-5:
        raise InputError(
            f"{name} has its points on one line (collinear), so a turn about that line cannot be found. "
            "Use a cloud that covers a surface, and check that its first three columns are x, y and z."
        )
    return cloud, distinct, extent


@dataclass(frozen=True)
class Extent:
    """Where a cloud is and how large, unmoved by repeated points and by a minority of far ones."""

    centre: np.ndarray  # (3,)
    radius: float  # root-mean-square distance from the centre
    reach: float  # points further than this from the centre are strays
    thinness: float  # the spread along the second axis over that along the first: 0 for a line

    @classmethod
    def of(cls, points: np.ndarray) -> "Extent":
        points = np.require(points, np.float64, ["C", "W"])
        return cls._of_distinct(rows(points, first_of_each(points)))

    @classmethod
    def _of_distinct(cls, points: np.ndarray) -> "Extent":
        sample = points[:: len(points) // _MEDIAN_POINTS + 1]
        lengths = distances(points, np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2])
        reach = _FAR * float(np.sort(lengths[:: len(points) // _MEDIAN_POINTS + 1])[len(sample) // 2])
        centre, covariance = moments(points, (lengths <= reach).astype(np.float64))
        _, second, first = np.linalg.eigvalsh(covariance).clip(1e-300)
        return cls(centre, float(np.sqrt(covariance.trace())), reach, float(np.sqrt(second / first)))

    def holds(self, points: np.ndarray) -> np.ndarray:
        return distances(np.require(points, np.float64, ["C", "W"]), self.centre) <= self.reach


def rows(array: np.ndarray, index: np.ndarray) -> np.ndarray:
    """`array[index]` for a rising index, and no copy if that is every row."""
    return array if len(index) == len(array) else array.take(index, axis=0)


def row_keys(rows: np.ndarray) -> np.ndarray:
    """One number per row of (N, 3): far quicker to sort than rows, and all but never shared by two."""
    return rows[:, 0] * 2**0.5 + rows[:, 1] * 3**0.5 + rows[:, 2] * 5**0.5
