"""Open3D's three kinds of ICP, given the same points, start and coarse-to-fine help as MMD-Reg."""

from typing import Literal

import numpy as np

from backend.libraries import load_open3d
from backend.methods.mmd_reg.planning import Plan

Baseline = Literal["icp", "icp_plane", "gicp"]
BASELINES: tuple[Baseline, ...] = ("icp", "icp_plane", "gicp")

_FIRST_DISTANCE = 1.0  # radii
_LAST_DISTANCE = {"icp": 0.25, "icp_plane": 0.5, "gicp": 0.5}  # spacings; the best of 0.25, 0.5, 1 and 2
_NORMAL_NEIGHBOURS = 20
_ITERATIONS = 50  # for each distance
_COARSE_POINTS, _FINE_POINTS = 2_000, 20_000  # source points matched before and at the last distance


def run_baseline(name: Baseline, plan: Plan) -> list[np.ndarray]:
    """Point-to-point, point-to-plane or generalised ICP: the start, then the pose (4, 4) after each pass.

    The largest distance between matched points starts at the clouds' radius and shrinks, by at most half
    per pass, to about their spacing. That gives ICP a wide basin first, and rejects outliers at the end.
    """
    o3d = load_open3d()
    pipeline = o3d.pipelines.registration
    align, estimation = {
        "icp": (pipeline.registration_icp, pipeline.TransformationEstimationPointToPoint),
        "icp_plane": (pipeline.registration_icp, pipeline.TransformationEstimationPointToPlane),
        "gicp": (pipeline.registration_generalized_icp, pipeline.TransformationEstimationForGeneralizedICP),
    }[name]
    source, target = (
        o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
        for points in plan.frame.unit_clouds(plan.source.points, plan.target.points)
    )
    for cloud in {"icp": (), "icp_plane": (target,), "gicp": (source, target)}[name]:
        cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(_NORMAL_NEIGHBOURS))

    last = min(_FIRST_DISTANCE, _LAST_DISTANCE[name] * plan.spacing / plan.frame.radius)
    distances = np.geomspace(_FIRST_DISTANCE, last, 1 + int(np.ceil(np.log2(_FIRST_DISTANCE / last))))
    order = np.random.default_rng(0).permutation(len(plan.source.points))
    criteria = pipeline.ICPConvergenceCriteria(max_iteration=_ITERATIONS)
    poses = [plan.frame.to_unit(plan.start)]
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):  # it warns on stdout
        for level, distance in enumerate(distances, start=1):
            sample = source.select_by_index(
                order[: _FINE_POINTS if level == len(distances) else _COARSE_POINTS]
            )
            found = np.array(
                align(sample, target, distance, poses[-1], estimation(), criteria).transformation
            )
            if not np.isfinite(found).all():  # a flat cloud makes the plane-based systems singular
                break
            poses.append(found)
    return [plan.frame.from_unit(pose) for pose in poses]
