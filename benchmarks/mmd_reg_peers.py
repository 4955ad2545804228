"""Open3D's and small_gicp's registrations, from raw arrays to a pose, thinning and normals included."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from backend.libraries import load_open3d
from backend.threads import thread_budget

HAS_SMALL_GICP = find_spec("small_gicp") is not None
_ITERATIONS = 50


def open3d_icp(source: np.ndarray, target: np.ndarray, start: np.ndarray, voxel: float, reach: float) -> Any:
    """Point-to-point. It needs a second, tighter pass to get over partial overlap."""
    pipeline, clouds = _pipeline(), (_cloud(source, voxel), _cloud(target, voxel))
    criteria = pipeline.ICPConvergenceCriteria(max_iteration=_ITERATIONS)
    for distance in (reach, reach / 4):
        start = pipeline.registration_icp(*clouds, distance, start, criteria=criteria).transformation
    return np.array(start)


def open3d_gicp(source: np.ndarray, target: np.ndarray, start: np.ndarray, voxel: float, reach: float) -> Any:
    pipeline, clouds = _pipeline(), (_cloud(source, voxel), _cloud(target, voxel))
    criteria = pipeline.ICPConvergenceCriteria(1e-4, 1e-4 * reach, _ITERATIONS)
    return np.array(
        pipeline.registration_generalized_icp(*clouds, reach, start, criteria=criteria).transformation
    )


def fast_gicp(source: np.ndarray, target: np.ndarray, start: np.ndarray, voxel: float, reach: float) -> Any:
    import small_gicp

    return small_gicp.align(
        target,
        source,
        start,
        downsampling_resolution=voxel,
        max_correspondence_distance=reach,
        num_threads=thread_budget(),
        max_iterations=_ITERATIONS,
        translation_epsilon=reach / 200,
    ).T_target_source


def open3d_ransac(source: np.ndarray, target: np.ndarray, voxel: float) -> Any:
    """FPFH and RANSAC with the settings of Open3D's tutorial, then GICP."""
    pipeline = _pipeline()
    checkers = [
        pipeline.CorrespondenceCheckerBasedOnEdgeLength(0.9),
        pipeline.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
    ]
    found = pipeline.registration_ransac_based_on_feature_matching(
        *_described(source, target, voxel),
        mutual_filter=True,
        max_correspondence_distance=1.5 * voxel,
        checkers=checkers,
        criteria=pipeline.RANSACConvergenceCriteria(100_000, 0.999),
    )
    return open3d_gicp(source, target, found.transformation, voxel / 2, voxel)


def open3d_fgr(source: np.ndarray, target: np.ndarray, voxel: float) -> Any:
    """FPFH and Fast Global Registration, then GICP."""
    pipeline = _pipeline()
    option = pipeline.FastGlobalRegistrationOption(maximum_correspondence_distance=voxel / 2)
    found = pipeline.registration_fgr_based_on_feature_matching(*_described(source, target, voxel), option)
    return open3d_gicp(source, target, found.transformation, voxel / 2, voxel)


def _pipeline() -> Any:
    return load_open3d().pipelines.registration


def _cloud(points: np.ndarray, voxel: float) -> Any:
    o3d = load_open3d()
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    return cloud.voxel_down_sample(voxel) if voxel else cloud


def _described(source: np.ndarray, target: np.ndarray, voxel: float) -> list[Any]:
    """Both thinned clouds, then their features. Normals face the centre, since FPFH depends on their sign."""
    near = load_open3d().geometry.KDTreeSearchParamHybrid
    clouds = [_cloud(source, voxel), _cloud(target, voxel)]
    for cloud in clouds:
        cloud.estimate_normals(near(2 * voxel, 30))
        cloud.orient_normals_towards_camera_location(cloud.get_center())
    return [*clouds, *(_pipeline().compute_fpfh_feature(cloud, near(5 * voxel, 100)) for cloud in clouds)]
