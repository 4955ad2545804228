"""What lets a stream start at once: prompt first chunks and preloaded models."""

import textwrap
import threading
import time

import pytest

from apps.workbench import Chunk, Report, Widget
from apps.workbench.jobs import Computation
from apps.workbench.payloads import Source, view_payload
from apps.workbench.registry import Registry
from apps.workbench.runner import Runner
from apps.workbench.worker import Task

FOREVER = 3600
TAB = """
    import dataclasses, os, pathlib, time
    from tests.toy import TAB as TOY

    HERE = pathlib.Path(__file__).parent

    def load():
        with (HERE / "loads").open("a") as log:
            print(os.getpid(), file=log)
        while not (HERE / "go").exists():
            time.sleep(0.01)

    first = dataclasses.replace(TOY.experiments[0], preload="preloading:load")
    TAB = dataclasses.replace(TOY, experiments=(first, *TOY.experiments[1:]))
"""


def test_a_direct_stream_wakes_its_watcher_and_sends_only_its_first_chunk_along(toy):
    computation = Computation(Task("toy", "estimate"))
    job = computation.join()
    computation.receive(Report(views=[Widget(id="a", title="", widget="counter", data={})]))
    snapshots = job.watch(every=FOREVER)
    threading.Timer(0.05, computation.receive, [Chunk("a", {"step": 0}, direct=True)]).start()
    assert next(snapshots).report.views[0].chunks == [{"step": 0}]
    computation.receive(Chunk("a", {"step": 1}, direct=True))
    (view,) = job.snapshot.report.views
    running, stopped = (view_payload(toy, view, Source.unfinished(source)) for source in (job, None))
    assert (running["chunks"], running["stream"], running["fresh"]) == (
        [{"step": 0}],
        f"streams/{job.key}/a",
        True,
    )
    assert (len(stopped["chunks"]), stopped["stream"], stopped["fresh"]) == (2, None, False)


@pytest.fixture
def runner(tmp_path, monkeypatch):
    (tmp_path / "preloading.py").write_text(textwrap.dedent(TAB))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Runner(Registry({"eager": "preloading", "toy": "tests.toy"})) as runner:
        yield runner


def test_a_preload_happens_once_and_the_experiments_own_run_waits_for_it(runner, tmp_path):
    assert runner.preload("toy", "estimate") is None
    loading = runner.preload("eager", "estimate")
    job = runner.submit("eager", "estimate", {"size": 20})
    (tmp_path / "go").touch()
    assert job.result().metrics["rows"] == 20
    assert loading.wait().how == "done"
    assert runner.preload("eager", "estimate") is None
    assert len((tmp_path / "loads").read_text().split()) == 1


def test_another_run_displaces_a_preload_and_keeps_its_worker(runner, tmp_path):
    loading = runner.preload("eager", "estimate")
    while not (tmp_path / "loads").exists():
        assert not loading.snapshot.ended
        time.sleep(0.01)
    assert runner.submit("toy", "estimate", {"size": 20}).result().metrics["rows"] == 20
    assert loading.wait().how == "stopped"
    assert runner.preload("eager", "estimate") is None
