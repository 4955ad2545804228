"""Turn a raw scan into a weighted cloud. None of this is in the paper: it lets scans work untuned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from backend.errors import InputError
from backend.methods.mmd_reg.clouds import Extent, rows, survey_cloud
from backend.methods.mmd_reg.grid import crowding, first_of_each, moments, voxel_labels, voxel_summary

__all__ = [
    "WeightedCloud",
    "area_weights",
    "estimated_radii",
    "neighbourhood_radii",
    "voxel_summary",
    "weigh_cloud",
    "without_lone_points",
]

_NEIGHBOURS = 12

_SMALLEST_KNEE = 1 / 28  # radii
_ESTIMATE_ABOVE = 4_000  # points; a k-d tree would then cost more than the whole solve


@dataclass(frozen=True)
class WeightedCloud:
    """The points that the solver sees, in the input's coordinates."""

    points: np.ndarray  # (N, 3)
    weights: np.ndarray  # (N,), above 0, with sum 1
    spacing: float  # the distance to the 12th neighbour, averaged over the surface
    notes: tuple[str, ...]  # what was set aside

    @property
    def centre(self) -> np.ndarray:
        return self._moments[0]

    @property
    def radius(self) -> float:
        """The root-mean-square distance from the centre."""
        return float(np.sqrt(self._moments[1].trace()))

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        return moments(self.points, self.weights)


def weigh_cloud(
    points: ArrayLike,
    weights: ArrayLike | None,
    name: str,
    rng: np.random.Generator,
    *,
    balance: bool,
    max_points: int | None,
) -> WeightedCloud:
    """Set far strays aside, sample down to `max_points`, and with `balance` even out the density."""
    cloud, distinct, extent = survey_cloud(points, name)
    given = None
    if weights is not None:
        given = _check_weights(weights, len(cloud), name)
        cloud, distinct, extent = survey_cloud(cloud[given > 0], f"{name}, without its zero weights,")
        given = given[given > 0]

    notes = []
    kept = distinct if balance else np.arange(len(cloud))
    if repeats := len(cloud) - len(kept):
        notes.append(f"{name} has {repeats:,} exact repeats of other points. Each place counts once.")
    if max_points is not None and len(kept) > max_points:
        notes.append(f"{name} is large, so the solvers use a random {max_points:,} of its points.")
        kept = np.sort(rng.choice(kept, max_points, replace=False))
    # A far point adds nothing to the overlap, but its lever arm would swamp the Jacobian.
    near = extent.holds(cloud).take(kept)
    if strays := len(kept) - np.count_nonzero(near):
        notes.append(
            f"{name} has {strays:,} of {len(kept):,} points far from the rest. The solvers skip them."
        )
        kept = kept[near]
    cloud, given = rows(cloud, kept), np.ones(len(kept)) if given is None else rows(given, kept)

    places = cloud if balance else rows(cloud, first_of_each(cloud))
    radii = _radii(places, extent)
    areas = area_weights(radii, extent.radius)
    if balance:
        given = given * areas
    spacing = float((radii * areas).sum() / areas.sum())
    return WeightedCloud(cloud, given / given.sum(), spacing, tuple(notes))


def without_lone_points(points: np.ndarray) -> np.ndarray:
    """The distinct points, less those that `area_weights` all but fades out."""
    points = rows(points, first_of_each(points))
    extent = Extent.of(points)
    radii = _radii(points, extent)
    return points[radii <= _knee(radii, 2 * extent.radius)]


def _radii(points: np.ndarray, extent: Extent) -> np.ndarray:
    return estimated_radii(points, extent) if len(points) > _ESTIMATE_ABOVE else neighbourhood_radii(points)


def neighbourhood_radii(points: np.ndarray) -> np.ndarray:
    """Each point's distance to its 12th neighbour, shape (N,)."""
    return KDTree(points).query(points, k=[min(_NEIGHBOURS + 1, len(points))])[0][:, 0]


def estimated_radii(points: np.ndarray, extent: Extent) -> np.ndarray:
    """`neighbourhood_radii` in linear time, from the surface density σ around each point: π r² σ = 12.

    Counts in large voxels give a first σ, which sets the reach h of the second: σ = 3 · crowding / π h².
    """
    size = extent.radius / 10
    labels, _ = voxel_labels(points, size, extent.centre)
    counts = np.bincount(labels).take(labels[:: len(labels) // 1000 + 1])
    crowded = size * np.sqrt(_NEIGHBOURS / (np.pi * _quantile(counts, 0.75)))
    reach = max(2 * crowded, _SMALLEST_KNEE * extent.radius)
    return reach * np.sqrt(_NEIGHBOURS / 3 / np.maximum(crowding(points, reach, extent.centre), 0.1))


def area_weights(radii: np.ndarray, cloud_radius: float) -> np.ndarray:
    """Weigh each point by the surface that it stands for, unless it stands alone.

    MMD matches densities, and a scanner crowds its points near itself. A point with neighbourhood
    radius r stands for an area of order r². Past a knee c it is more likely an outlier, and fades:
        u = (r/c)² / (1 + (r/c)⁶),    c = max(1.7 · lower quartile of r, cloud radius / 28).
    The quartile lies on the surface until three points in four are outliers.
    """
    square = np.square(radii / _knee(radii, cloud_radius))
    return square / (1 + square * square * square)


def _knee(radii: np.ndarray, cloud_radius: float) -> float:
    return max(1.7 * _quantile(radii, 0.25), _SMALLEST_KNEE * cloud_radius)


def _quantile(values: np.ndarray, share: float) -> float:
    """From at most 4,000 of the values."""
    sample = np.sort(values[:: (len(values) - 1) // _ESTIMATE_ABOVE + 1])
    return float(sample[int(share * len(sample))])


def _check_weights(weights: ArrayLike, count: int, name: str) -> np.ndarray:
    values = np.asarray(weights, dtype=np.float64)
    if values.shape != (count,):
        raise InputError(
            f"{name} has {count} points but weights of shape {values.shape}. Give one per point."
        )
    if not (np.isfinite(values).all() and values.min() >= 0 and values.max() > 0):
        raise InputError(f"{name} needs finite weights of 0 or more, and some above 0.")
    return values
