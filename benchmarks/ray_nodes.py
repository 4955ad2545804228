"""A real Ray cluster of two nodes on loopback, for the tests and benchmarks/sweep.py."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from apps.sweeps import loopback
from apps.workbench.ports import LOOPBACK
from backend.installation import ROOT


@dataclass(frozen=True)
class Nodes:
    address: str
    environment: dict[str, str]  # that a sweep needs to join
    folder: Path  # the nodes' working folder, which is also on their import path
    owner: psutil.Process
    second_raylet: psutil.Process


@contextmanager
def two_nodes() -> Iterator[Nodes]:
    """Each has one CPU. The second also claims a GPU, which Ray only counts."""
    with tempfile.TemporaryDirectory(
        prefix="ray-", ignore_cleanup_errors=True
    ) as folder:  # sockets need it short
        loopback.prepare_home(Path(folder))
        shared = {"HOME": folder, "RAY_TMPDIR": folder, "RAY_AUTH_MODE": "token"}
        own = {**loopback.NO_REPORTS, **loopback.ONE_MACHINE, "PYTHONPATH": f"{ROOT}{os.pathsep}{folder}"}
        inherited = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
        with subprocess.Popen(
            [sys.executable, "-m", "benchmarks.ray_nodes"],
            env=inherited | shared | own,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            assert process.stdout
            address, raylet = json.loads(process.stdout.readline())
            owner = psutil.Process(process.pid)
            try:
                yield Nodes(address, shared, Path(folder), owner, psutil.Process(raylet))
            finally:
                kill_with_children(owner)


def kill_with_children(process: psutil.Process) -> None:
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            member.kill()


def _serve() -> None:
    from ray.cluster_utils import Cluster

    node = {"node_ip_address": LOOPBACK, "include_dashboard": False, "resources": loopback.NO_TPUS}
    brisk = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}  # to notice a dead node
    cluster = Cluster()
    cluster.add_node(**node, no_monitor=True, _system_config=brisk)
    second = cluster.add_node(**node, num_gpus=1)
    print(json.dumps([cluster.address, second.all_processes["raylet"][0].process.pid]), flush=True)
    sys.stdin.read()  # until its parent is gone


if __name__ == "__main__":
    _serve()
