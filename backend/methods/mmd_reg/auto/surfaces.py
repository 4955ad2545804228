"""Both clouds as evenly sampled surfaces with normals, at resolutions that the clouds themselves set.

Everything here is in the plan's unit coordinates.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from backend.methods.mmd_reg.compiled import parallel_map
from backend.methods.mmd_reg.grid import voxel_labels, voxel_summary
from backend.methods.mmd_reg.planning import Plan
from backend.methods.mmd_reg.weighting import WeightedCloud, without_lone_points
from backend.threads import thread_budget

_COARSE_POINTS, _MOST_COARSE_POINTS = 1_300, 2_600
_NORMAL_NEIGHBOURS, _NOISE_NEIGHBOURS = 20, 9
_SAMPLE = 400  # points, for a statistic of the whole surface


@dataclass(frozen=True)
class Surface:
    points: np.ndarray  # (N, 3), in random order, so that the first n are a sample
    normals: np.ndarray  # (N, 3), of length 1 and either sign
    roughness: np.ndarray  # (N,), the neighbours' root-mean-square distance from the tangent plane
    tree: KDTree

    @cached_property
    def noise(self) -> float:
        """The points' scatter about the surface where that is flattest, and so free of edges."""
        return 1.5 * float(np.quantile(_planes(self.tree, self.points[:_SAMPLE], _NOISE_NEIGHBOURS)[1], 0.25))

    def rarity(self, count: int, thickness: float) -> np.ndarray:
        """Weights for the first `count` points, with sum 1: small where many points share a plane.

        Any two floors match, so a floor says little about whether a pose is right.
        """
        points, normals = self.points[:count], self.normals[:count]
        heights = normals @ self.points[:_SAMPLE].T - np.vecdot(normals, points)[:, None]
        coplanar = (np.abs(normals @ self.normals[:_SAMPLE].T) > 0.9) & (np.abs(heights) < thickness)
        weights = 1 / (coplanar.mean(axis=1) + 0.02)
        return weights / weights.sum()

    def moved(self, poses: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The first `count` points and normals under poses (K, 4, 4), both of shape (K, count, 3)."""
        turns = poses[:, :3, :3].mT
        return self.points[:count] @ turns + poses[:, None, :3, 3], self.normals[:count] @ turns

    def nearest(self, points: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """For points (..., 3): the index of the nearest surface point, and whether it is within `reach`."""
        workers = thread_budget() if points.size > 6_000 else 1
        lengths, index = self.tree.query(points, distance_upper_bound=reach, workers=workers)
        return np.minimum(index, len(self.points) - 1), lengths < reach


@dataclass(frozen=True)
class Level:
    """The two surfaces at one resolution."""

    source: Surface
    target: Surface
    spacing: float  # between neighbouring points


@dataclass(frozen=True)
class Levels:
    coarse: Level  # about 1,300 points a cloud
    medium: Level  # voxels of half that side
    fine: Level  # and of a quarter
    tolerance: float  # two samples of one surface lie this near to each other's tangent planes

    @property
    def basin(self) -> float:
        """Poses with a smaller separation are one answer, and refinement will bring them together."""
        return max(1.5 * self.coarse.spacing, 3 * self.tolerance)

    def separations(self, poses: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Root-mean-square distances, shape (K, L), between the source at `poses` (K, 4, 4) and at `others`.

        With x̃ = (x, 1) and E[x̃ x̃ᵀ] = B Bᵀ, the mean of ‖(P − Q) x̃‖² is ‖P B − Q B‖².
        """
        points = self.coarse.source.points
        root = np.linalg.qr(np.column_stack([points, np.ones(len(points))]) / len(points) ** 0.5).R.T
        return cdist(*((each[:, :3] @ root).reshape(len(each), -1) for each in (poses, others)))


def build_levels(plan: Plan) -> Levels:
    clouds = [_unit_points(cloud, plan.frame.radius) for cloud in (plan.source, plan.target)]
    size = _coarse_size(clouds)
    sources, targets = parallel_map(partial(_surfaces, size=size), clouds)
    coarse, medium, fine = (
        Level(source, target, max(side, _gap(source), _gap(target)))
        for source, target, side in zip(sources, targets, (size, size / 2, size / 4), strict=True)
    )
    noise = np.hypot(medium.source.noise, medium.target.noise)
    return Levels(coarse, medium, fine, float(max(2 * noise, size / 5)))


def _unit_points(cloud: WeightedCloud, radius: float) -> np.ndarray:
    return (without_lone_points(cloud.points) - cloud.centre) / radius


def _coarse_size(clouds: list[np.ndarray]) -> float:
    """The voxel side that leaves the wanted number of points, or most of the points of a sparse cloud."""
    wanted, size = min(_COARSE_POINTS, 0.7 * np.sqrt(len(clouds[0]) * len(clouds[1]))), 0.1
    for _ in range(4):
        counts = [voxel_labels(cloud, size, np.zeros(3))[1] for cloud in clouds]
        size *= np.sqrt(max(np.sqrt(counts[0] * counts[1]) / wanted, max(counts) / _MOST_COARSE_POINTS))
    return float(size)


def _surfaces(cloud: np.ndarray, size: float) -> list[Surface]:
    """Coarse, medium and fine. All take their normals from the medium one, where noise has averaged out."""
    rng = np.random.default_rng(0)
    coarse, points, fine = (
        rng.permutation(voxel_summary(cloud, np.ones(len(cloud)), side)[0])
        for side in (size, size / 2, size / 4)
    )
    tree = KDTree(points)
    medium = Surface(points, *_planes(tree, points, _NORMAL_NEIGHBOURS), tree)

    def like_medium(others: np.ndarray) -> Surface:
        nearest = tree.query(others)[1]
        return Surface(others, medium.normals[nearest], medium.roughness[nearest], KDTree(others))

    return [like_medium(coarse), medium, like_medium(fine)]


def _planes(tree: KDTree, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The normal (N, 3) and the roughness (N,) of a plane through each point's `count` neighbours."""
    neighbours = tree.data[tree.query(points, range(1, 1 + min(count, tree.n)))[1]]
    offsets = neighbours - neighbours.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(offsets.mT @ offsets / offsets.shape[1])
    return np.ascontiguousarray(axes[..., 0]), np.sqrt(spreads[:, 0].clip(0))


def _gap(surface: Surface) -> float:
    """The typical distance to the third neighbour: on a square grid, its side."""
    return float(np.median(surface.tree.query(surface.points[:_SAMPLE], [min(4, len(surface.points))])[0]))
