import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from backend.methods.mmd_reg import Options, draw_frequencies, register
from backend.methods.mmd_reg.compiled import parallel_map
from backend.methods.mmd_reg.diagnostics import exact_slice
from backend.methods.mmd_reg.features import exact_mmd2
from backend.methods.mmd_reg.kernel import fused_residual
from backend.methods.mmd_reg.poses import apply_pose, make_pose, rotation_error, step_pose
from backend.methods.mmd_reg.solver import mmd_residual
from backend.threads import thread_budget

POSE = make_pose([0.5, -1.1, 2.0], [0.3, 0.1, -0.2])
ROOT = Path(__file__).parents[4]


def problem(points, features, scale=0.3, law="gaussian"):
    rng = np.random.default_rng(points)
    x, y = rng.normal(size=(points, 3)), rng.normal(size=(points + 5, 3))
    a, b = rng.dirichlet(np.ones(len(x))), rng.dirichlet(np.ones(len(y)))
    return x, a, y, b, draw_frequencies(features, law, rng) / scale


@pytest.mark.parametrize(
    "arrays", [problem(1, 3), problem(37, 50), problem(2500, 300), problem(500, 64, 0.01, "laplace")]
)
def test_the_fused_kernel_matches_torch_in_float64(arrays):
    expected = mmd_residual(*map(torch.tensor, arrays))(POSE)
    for found, wanted in zip(fused_residual(*arrays)(POSE), expected, strict=True):
        assert np.linalg.norm(found - wanted) < 2e-4 * np.linalg.norm(wanted)


def test_the_torch_path_finds_the_same_pose(make_pair):
    pair = make_pair(300)
    fused, by_torch = (register(pair.source, pair.target, Options(device=d)).pose for d in ("cpu", "cpu:0"))
    assert 0 < rotation_error(fused, by_torch) < 0.02


def test_neither_the_threads_nor_other_callers_change_a_bit(make_pair, monkeypatch):
    pair = make_pair(5000)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = [register(pair.source, pair.target, seed=seed).pose for seed in range(4)]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert thread_budget() == 3
    with ThreadPoolExecutor(4) as visitors:
        together = list(
            visitors.map(lambda seed: register(pair.source, pair.target, seed=seed).pose, range(4))
        )
    np.testing.assert_array_equal(together, alone)


def test_parallel_calls_nest_keep_their_order_and_pass_errors_on(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    table = parallel_map(lambda row: parallel_map(lambda column: row * column, range(5)), range(5))
    np.testing.assert_array_equal(table, np.outer(range(5), range(5)))
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda item: 1 / item, [1, 0])


def test_a_read_only_package_compiles_once_into_the_cache_folder_and_needs_no_torch(tmp_path):
    (tmp_path / "loop.py").write_text(
        "import sys\nfrom backend.methods.mmd_reg.compiled import compiled\n"
        "@compiled\ndef double(x):\n    return 2 * x\n"
        "print(double(2), len(double.stats.cache_hits), 'torch' in sys.modules)"
    )
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the way stops root too
    env = {**os.environ, "PYTHONPATH": str(ROOT), "LIVEPAPER_CACHE": str(tmp_path / "cache")}
    env |= {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked), "NUMBA_CACHE_DIR": ""}
    outputs = [subprocess.check_output([sys.executable, tmp_path / "loop.py"], env=env) for _ in range(2)]
    assert [output.split() for output in outputs] == [[b"4", b"0", b"False"], [b"4", b"1", b"False"]]
    assert list((tmp_path / "cache").rglob("loop.double*.nbi"))


@pytest.mark.parametrize("turn", [(0, 0, 0), (1e-9, 0, 0), (2.0, -1.0, 0.5)])
def test_a_step_is_the_exponential_map(turn):
    expected = make_pose(turn, (1, 2, 3), about=POSE[:3, 3]) @ POSE
    np.testing.assert_allclose(step_pose(POSE, np.array([*turn, 1.0, 2, 3])), expected, atol=1e-14)


@pytest.mark.parametrize("law", ["gaussian", "laplace"])
def test_the_landscape_is_exact_mmd(law):
    x, _, y, *_ = problem(60, 3)
    turned = torch.tensor(apply_pose(make_pose([0.3, 0, 1]), x))
    expected = float(exact_mmd2(turned, torch.tensor(y), 0.4, law))
    assert exact_slice(x, y, np.array([[0.3, 0, 1]]), 0.4, law)[0] == pytest.approx(expected, rel=1e-4)
