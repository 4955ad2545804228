"""Registration beside Open3D and small_gicp: `python -m benchmarks.mmd_reg`.

Methods take turns on each pair, with `OMP_NUM_THREADS` threads each. The real scans come from the folder in
LIVEPAPER_TEST_DATA, and are left out without it. small_gicp comes with `requirements-benchmarks.txt`.
"""

import argparse
import os
import sys
import time
import tracemalloc
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from backend.data.shapes import sample_shape
from backend.libraries import load_open3d
from backend.methods.mmd_reg import Options, assess_pose, plan_registration, register, register_auto
from backend.methods.mmd_reg.auto import search_pose
from backend.methods.mmd_reg.pairs import Pair, cut_pair
from backend.methods.mmd_reg.poses import make_pose, rotation_error
from backend.methods.mmd_reg.warm_up import warm_up
from backend.threads import thread_budget
from benchmarks import mmd_reg_peers as peers
from benchmarks.mmd_reg_cases import Case, far_cases, hopeless_clouds, moved, near_cases

Method = Callable[[Pair, int], np.ndarray]  # a pair and a seed give a pose

PARTS = ("near", "far", "trust", "large")
LARGE_SIZES = (10_000, 100_000, 1_000_000)
_TUNING, _REPORTED = 31, 33  # streams of poses
_TUNING_PAIRS = 4
_LOCAL_PEERS = {
    "Open3D ICP": peers.open3d_icp,
    "Open3D GICP": peers.open3d_gicp,
    **({"small_gicp": peers.fast_gicp} if peers.HAS_SMALL_GICP else {}),
}


def clock() -> float:
    """Seconds. On one thread they are CPU time, which other programs on the machine barely move."""
    return time.process_time() if thread_budget() == 1 else time.perf_counter()


def draw(case: Case, stream: int, count: int) -> list[Pair]:
    return [case.draw(np.random.default_rng([stream, seed])) for seed in range(count)]


def race(case: Case, methods: dict[str, Method], pairs: list[Pair]) -> dict[str, np.ndarray]:
    """For each method and pair: seconds, degrees, metres and success. Shape (pairs, 4)."""
    results = defaultdict(list)
    for seed, pair in enumerate(pairs):
        for name in np.random.default_rng(seed).permutation(list(methods)):
            time.sleep(0.02)  # the last method's threads may still be spinning
            started = clock()
            pose = methods[name](pair, seed)
            results[name].append([clock() - started, *case.errors(pose, pair), case.succeeds(pose, pair)])
    return {name: np.array(results[name]) for name in methods}


def report(case: Case, methods: dict[str, Method], seeds: int) -> bool:
    """Print a row for each method. Returns whether the first succeeded in 95% of the trials."""
    results = race(case, methods, draw(case, _REPORTED, seeds))
    own = next(iter(results.values()))
    for name, rows in results.items():
        seconds, degrees, metres, _ = np.median(rows, axis=0)
        cells = [
            f"{1000 * seconds:,.1f} ms ({1000 * rows[:, 0].max():,.0f})",
            f"{seconds / np.median(own[:, 0]):.1f}",
            f"{degrees:.2f}°, {1000 * metres:,.1f} mm",
            f"{rows[:, 3].sum():.0f} of {seeds}",
        ]
        print(f"| {case.name} | {name} | {' | '.join(cells)} |", flush=True)
    met = bool(own[:, 3].mean() >= 0.95)
    limits = f"{case.degrees:g}°, {1000 * case.metres:g} mm"
    print(f"| {case.name} | Target: 95% | | | {limits} | {'met' if met else 'missed'} |")
    return met


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")


def local_peers(case: Case) -> dict[str, Method]:
    """Each peer at the usual voxel, and at its fastest voxel that succeeds as often, on other poses."""

    def method(peer: Callable[..., np.ndarray], voxel: float, reach: float) -> Method:
        return lambda pair, _: peer(pair.source, pair.target, np.eye(4), voxel, reach)

    methods, tuning = {}, draw(case, _TUNING, _TUNING_PAIRS)
    for name, peer in _LOCAL_PEERS.items():
        settings = {
            f"{v} {r}": (v * case.voxel, r * case.voxel) for v, r in product((1, 2, 3, 4, 6), (2, 4, 8))
        }
        trials = race(case, {key: method(peer, *value) for key, value in settings.items()}, tuning)
        ranked = [
            settings[key]
            for key in sorted(trials, key=lambda k: (-trials[k][:, 3].sum(), trials[k][:, 0].sum()))
        ]
        usual = next(setting for setting in ranked if setting[0] == case.voxel)
        if peer is peers.open3d_gicp:
            methods[f"{name}, every point"] = method(peer, 0, usual[1])
        for voxel, reach in (usual, ranked[0]):
            methods[f"{name}, {1000 * voxel:g} mm"] = method(peer, voxel, reach)
    return methods


def global_peers(case: Case) -> dict[str, Method]:
    def from_centres(pair: Pair, _: int) -> np.ndarray:
        start = make_pose(shift=pair.target.mean(axis=0) - pair.source.mean(axis=0))
        return peers.fast_gicp(pair.source, pair.target, start, case.voxel, 4 * case.voxel)

    return {
        "Open3D RANSAC + GICP": lambda pair, _: peers.open3d_ransac(pair.source, pair.target, case.voxel),
        "Open3D FGR + GICP": lambda pair, _: peers.open3d_fgr(pair.source, pair.target, case.voxel),
        **({"small_gicp": from_centres} if peers.HAS_SMALL_GICP else {}),
    }


def paper_mode(pair: Pair, seed: int) -> np.ndarray:
    return register(pair.source, pair.target, Options(device="cpu"), seed=seed).pose


def auto_mode(pair: Pair, seed: int) -> np.ndarray:
    return register_auto(pair.source, pair.target, seed=seed).pose


def trust(cases: list[Case], seeds: int) -> bool:
    """Count verdicts on auto mode's poses, and on the paper's solver's from a near start and from any."""
    counts: Counter[tuple[str, str, bool]] = Counter()
    heading("Case", "Auto mode's successes")
    for case in cases:
        successes = 0
        for seed, pair in enumerate(draw(case, _REPORTED, seeds)):
            plan = plan_registration(pair.source, pair.target, seed=seed)
            search = search_pose(plan)
            successes += case.succeeds(search.pose, pair)
            rough = moved(
                Pair(pair.target, pair.target, np.eye(4)), np.random.default_rng(seed), 20, 0.1
            ).truth
            near = register(
                pair.source, pair.target, Options(first_scale=0.2), start=rough @ pair.truth, seed=seed
            )
            for mode, pose in (
                ("Auto", search.pose),
                ("Paper", near.pose),
                ("Paper", paper_mode(pair, seed)),
            ):
                kind = "right" if case.succeeds(pose, pair) else "wrong"
                counts[mode, kind, assess_pose(plan, pose, search).trusted] += 1
        print(f"| {case.name} | {successes} of {seeds} |", flush=True)
    for seed in range(seeds // 2):
        for source, target in hopeless_clouds(np.random.default_rng([_REPORTED, seed])).values():
            result = register(source, target, seed=seed)
            search = search_pose(result.plan)
            for mode, pose in (("Auto", search.pose), ("Paper", result.pose)):
                counts[mode, "hopeless", assess_pose(result.plan, pose, search).trusted] += 1

    kinds = ("right", "wrong", "hopeless")
    heading("Mode", "Right poses trusted", "Wrong poses trusted", "Unrelated or ambiguous pairs trusted")
    met = True
    for mode in ("Paper", "Auto"):
        trusted, doubted = (np.array([counts[mode, k, verdict] for k in kinds]) for verdict in (True, False))
        totals = trusted + doubted
        cells = [f"{part} of {whole}" for part, whole in zip(trusted, totals, strict=True)]
        print(f"| {mode} | {' | '.join(cells)} |")
        met &= bool(trusted[0] >= 0.9 * totals[0] and trusted[1:].sum() < 0.02 * max(totals[1:].sum(), 1))
    return met


def large_clouds() -> None:
    heading("Points in each cloud", "Solver", "Time", "Peak extra array memory", "Rotation error")
    for count in LARGE_SIZES:
        rng = np.random.default_rng(_REPORTED)
        pair = cut_pair(sample_shape("chair", 2 * count, rng), rng, noise=0.002)
        for name, method in (("Paper", paper_mode), ("Auto", auto_mode)):
            run, seconds = partial(method, pair, 0), []
            for _ in range(3):
                started = clock()
                error = rotation_error(run(), pair.truth)
                seconds.append(clock() - started)
            tracemalloc.start()  # it slows the solver, so memory gets a run of its own
            run()
            megabytes = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            milliseconds = 1000 * np.median(seconds)
            print(f"| {count:,} | {name} | {milliseconds:,.0f} ms | {megabytes:.0f} MB | {error:.2f}° |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    folder = Path(data) / "pointclouds" if (data := os.environ.get("LIVEPAPER_TEST_DATA")) else None
    load_open3d().utility.set_max_threads(thread_budget())
    warm_up()
    print(f"Threads: {thread_budget()}. Medians, with the longest time in brackets.")
    met, columns = True, ("Case", "Method", "Time", "÷ ours", "Error", "Successes")
    if "near" in arguments.parts and folder:
        heading(*columns)
        for case in near_cases(folder):
            met &= report(case, {"MMD-Reg": paper_mode, **local_peers(case)}, arguments.seeds)
    if "far" in arguments.parts:
        heading(*columns)
        for case in far_cases(folder):
            met &= report(case, {"Auto": auto_mode, **global_peers(case)}, arguments.seeds)
    if "trust" in arguments.parts:
        met &= trust(far_cases(folder), arguments.seeds)
    if "large" in arguments.parts:
        large_clouds()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
