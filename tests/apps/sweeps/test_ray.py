"""Sweeps on real Ray clusters, all on loopback."""

import ipaddress
import os
import socket
import sys
import tempfile
from contextlib import suppress

import psutil
import pytest

from apps.sweeps import loopback, sources
from apps.sweeps.cluster import Needs
from apps.workbench.runs import open_run
from backend.installation import ROOT
from benchmarks.ray_nodes import kill_with_children, two_nodes

OTHER_TAB = """
from dataclasses import replace
from pathlib import Path
from tests import toy
TAB = replace(toy.TAB, folder=Path(__file__).parent)
"""


def addresses_used(process):
    found = set()
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            found |= {end.ip for link in member.net_connections() for end in (link.laddr, link.raddr) if end}
    return {ipaddress.ip_address(address.removeprefix("::ffff:")) for address in found}


def without_times(run):
    return {**run.model_dump(exclude={"seconds"}), "files": run.files}


def test_two_nodes_give_the_local_results_though_one_is_killed(start, sweep, gate, tmp_path):
    """One test, since a cluster takes long to start and the last step halves it."""
    (tmp_path / "mine.csv").write_text("low,high\n1,10\n2,20\n4,90\n")
    (tmp_path / "texts" / "below").mkdir(parents=True)
    (tmp_path / "texts" / "below" / "long.txt").write_bytes(b"x" * (sources._BATCH_BYTES + 5))
    (tmp_path / "texts" / "empty.txt").touch()
    (tmp_path / "weights.bin").write_bytes(b"1234567")
    assert sweep("--size", 37, "--out", "made").status == 0
    (made,) = (tmp_path / "made" / "cells").iterdir()

    with two_nodes() as nodes:

        def on_ray(*words, env=None, **options):
            return start(
                *words, "--ray", nodes.address, "--json", env=nodes.environment | (env or {}), **options
            )

        refused = on_ray("--cpus", 2).end()  # the cluster has two, and no node has
        assert refused.status == 2
        assert "No node of the cluster can give a cell --cpus 2" in refused.err

        for folder in (tmp_path / "code", nodes.folder):
            (folder / "other_tab").mkdir(parents=True)
        (tmp_path / "code" / "other_tab" / "__init__.py").write_text(OTHER_TAB)
        path = {"PYTHONPATH": f"{ROOT}{os.pathsep}{tmp_path / 'code'}"}
        for said in ("cannot load the code", "has another version of the code"):
            refused = on_ray("--out", "other", env=path, modules={"toy": "other_tab"}).end()
            assert (refused.status, said in refused.err) == (2, True), refused.err
            (nodes.folder / "other_tab" / "__init__.py").write_text(OTHER_TAB + "# edited\n")
        assert not (tmp_path / "other" / "cells").exists()

        shifted = on_ray("shift", "--from", made.relative_to(tmp_path), "--gpus", 1, "--out", "shift").end()
        assert [cell["metrics"]["rows"] for cell in shifted.cells] == [37], shifted.err

        # The paths are relative, and the nodes work in another folder.
        words = ["probe", "--data", "mine.csv", "--texts", "texts", "--model", "weights.bin", "--cpus", 1]
        words += ["--grid", "centred=true", "--gate", gate.folder, "--seeds", 6]
        gate.shut(2, 3)
        running = on_ray(*words, "--out", "ray")
        gate.wait_for([2, 3], running)
        used = addresses_used(nodes.owner) | addresses_used(psutil.Process(running.pid))
        assert used and all(address.is_loopback for address in used), used
        doomed = {child.pid for child in nodes.second_raylet.children(recursive=True)}
        (lost,) = (start.seed for start in gate.starts if start.seed in (2, 3) and start.pid in doomed)
        kill_with_children(nodes.second_raylet)
        gate.open()
        ended = running.end()

    assert (ended.status, ended.finished) == (0, 6), ended.err
    assert sorted(gate.seeds) == sorted([*range(6), lost])
    assert not any(start.data.startswith((str(tmp_path), "mine")) for start in gate.starts)
    local = sweep(*words, "--out", "local")
    assert ended.cells == local.cells
    assert local.cells[0]["metrics"]["texts"] == {"below/long.txt": sources._BATCH_BYTES + 5, "empty.txt": 0}
    assert local.cells[0]["metrics"]["model"] == 7
    for cell in local.cells:
        there, here = (open_run(tmp_path / folder / cell["file"]) for folder in ("ray", "local"))
        assert without_times(there) == without_times(here)


def test_ray_local_stays_on_loopback_and_leaves_no_process(start, gate):
    gate.shut(0)
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as logs:
        words = ["probe", "--grid", f"gate={gate.folder},", "--ray", "local", "--jobs", 1, "--json"]
        running = start(*words, env={"RAY_TMPDIR": logs})
        gate.wait_for([0], running)
        used = addresses_used(driver := psutil.Process(running.pid))
        children = driver.children(recursive=True)
        (head,) = (child for child in children if any("dashboard.py" in word for word in child.cmdline()))
        assert head.environ().items() >= loopback.NO_REPORTS.items()
        assert os.listdir(head.environ()["HOME"]).count("ray_bootstrap_config.yaml")  # noqa: PTH208
        gate.open()
        ended = running.end()
    assert used and all(address.is_loopback for address in used), used
    assert (ended.status, ended.finished) == (0, 2), ended.err
    assert ended.cells[1]["metrics"]["process"] == {"gpus": "", "home": os.environ["HOME"]}
    alive = psutil.wait_procs(children, timeout=60)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_an_address_where_nothing_answers_is_refused(start):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        ended = start("--ray", f"127.0.0.1:{held.getsockname()[1]}").end()
    assert (ended.status, "Cannot join the Ray cluster" in ended.err) == (2, True), ended.err


def test_without_the_extra_it_says_what_to_install(sweep, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    before = dict(os.environ)
    refused = sweep("--ray", "local")
    assert (refused.status, "[ray]" in refused.err) == (2, True)
    assert dict(os.environ) == before


@pytest.mark.parametrize(
    ("cpus", "gpus", "fit"), [(1, 0, 8), (3, 0, 2), (9, 0, 0), (1, 1, 2), (1, 0.4, 4), (1, 0.1, 8), (1, 3, 0)]
)
def test_how_many_cells_fit_on_a_node(cpus, gpus, fit):
    assert Needs(cpus, gpus).cells_on({"CPU": 8.0, "GPU": 2.0}) == fit
