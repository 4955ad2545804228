"""Single trials for the claim check and the benchmark: what a solve costs, and how near it gets."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from backend.libraries import load_open3d
from backend.methods.mmd_reg.baselines import BASELINES, run_baseline
from backend.methods.mmd_reg.clouds import Extent
from backend.methods.mmd_reg.features import draw_frequencies, exact_mmd2
from backend.methods.mmd_reg.kernel import fused_residual
from backend.methods.mmd_reg.pairs import Pair
from backend.methods.mmd_reg.planning import Options, plan_registration
from backend.methods.mmd_reg.poses import Frame, rotation_error
from backend.methods.mmd_reg.registration import register
from backend.methods.mmd_reg.solver import levenberg_marquardt


def solve_cost(pair: Pair, *, scale: float, features: int, seed: int) -> tuple[float, int]:
    """CPU seconds and iterations of the paper's solver, run to convergence on every point at one scale."""
    source, target = _unit_clouds(pair)
    frequencies = draw_frequencies(features, "gaussian", np.random.default_rng(seed)) / scale
    a, b = (np.full(len(cloud), 1 / len(cloud)) for cloud in (source, target))
    with _cpu_clock() as seconds:
        residual = fused_residual(source, a, target, b, frequencies)
        steps = list(levenberg_marquardt(residual, np.eye(4), tolerance=1e-3))
        return seconds(), len(steps) - 1


def default_cost(pair: Pair, *, seed: int) -> float:
    """CPU seconds of `register` with its defaults, which thin the clouds."""
    with _cpu_clock() as seconds:
        register(pair.source, pair.target, Options(device="cpu"), seed=seed)
        return seconds()


def icp_cost(pair: Pair) -> float:
    """CPU seconds of the point-to-point baseline against the whole target."""
    plan = plan_registration(pair.source, pair.target, Options(balance=False, reduce=False))
    load_open3d()
    with _cpu_clock() as seconds:
        run_baseline("icp", plan)
        return seconds()


def exact_cost(pair: Pair, *, scale: float) -> float:
    """CPU seconds for a single value of the exact MMD."""
    source, target = (torch.tensor(cloud, dtype=torch.float32) for cloud in _unit_clouds(pair))
    with _cpu_clock() as seconds:
        exact_mmd2(source, target, scale)
        return seconds()


def log_log_slope(sizes: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """The p of seconds ∝ sizeᵖ, by least squares. Shapes: (sizes,) and (trials, sizes) give (trials,)."""
    return np.polyfit(np.log(sizes), np.log(np.maximum(seconds, 1e-9)).T, 1)[0]


def rotation_errors(pair: Pair, seed: int) -> dict[str, float]:
    """Every method's error in degrees. `mmd_equal` and the baselines get the same unweighted points."""
    equal = register(pair.source, pair.target, Options(balance=False), seed=seed)
    poses = {"mmd_reg": register(pair.source, pair.target, seed=seed).pose, "mmd_equal": equal.pose}
    poses |= {name: run_baseline(name, equal.plan)[-1] for name in BASELINES}
    return {arm: rotation_error(pose, pair.truth) for arm, pose in poses.items()}


def _unit_clouds(pair: Pair) -> tuple[np.ndarray, np.ndarray]:
    source, target = Extent.of(pair.source), Extent.of(pair.target)
    return Frame(source.centre, target.centre, target.radius).unit_clouds(pair.source, pair.target)


@contextmanager
def _cpu_clock() -> Iterator[Callable[[], float]]:
    """Count CPU time, which other programs barely move. Torch's threads would spin, so it gets one."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    started = time.process_time()
    try:
        yield lambda: time.process_time() - started
    finally:
        torch.set_num_threads(threads)
