"""Many visitors on one public server: the queue, shared runs, rations, locks and tidying up."""

import dataclasses
import gc
import os
import time
from contextlib import closing

import psutil
import pytest

from apps.workbench import lanes, uploads, visitors
from apps.workbench.hosting import Hosting, fixed_settings
from apps.workbench.registry import Registry
from apps.workbench.results import KEPT_SECONDS, MOST_RUNS, RecentResults
from apps.workbench.runner import Runner
from apps.workbench.runs import open_run
from apps.workbench.services import Services
from apps.workbench.visitors import Visitors
from apps.workbench.visits import Visit
from apps.workbench.waits import Forecast, place_in_queue
from apps.workbench.worker import Task
from backend.errors import InputError
from backend.limits import FILE_MEGABYTES

PUBLIC = Hosting(public=True)


@pytest.fixture(scope="module")
def services(toy_registry):
    with closing(Services(toy_registry, PUBLIC)) as services:
        yield services


def start(visit, experiment="estimate", **values):
    toy = visit.services.registry.tab("toy")
    panel = visit.panel(toy, toy.experiment(experiment))
    visit.start(panel, values)
    return panel


def finish(visit, panel):
    panel.job.wait()
    visit.settle(panel)
    return panel


def when(job, words):
    """The job's first progress message with these words."""
    for snapshot in job.watch(every=0.01):
        if words in snapshot.progress.message:
            return snapshot.progress.message
    raise AssertionError(job.snapshot.ended)


def worker_of(job):
    return int(when(job, "process").split()[-1])


@pytest.fixture
def blocker(services):
    """A job that holds the heavy lane until it is stopped."""
    job = start(Visit(services), behaviour="slow", caption="in the way").job
    when(job, "process")
    yield job
    job.stop()
    job.wait()


def test_waiting_runs_know_their_place_and_move_up(services, blocker):
    first, second = (start(Visit(services), seed=seed).job for seed in (101, 102))
    assert first.snapshot.progress.message.startswith("You are next in the queue. The likely wait is about")
    assert second.snapshot.progress.message.startswith("You are number 2")
    first.stop()
    when(second, "You are next")
    blocker.stop()
    assert (first.wait().how, second.wait().how) == ("stopped", "done")


def test_the_likely_wait_learns_from_runs_and_from_progress():
    forecast, task = Forecast(lambda _: 100.0), Task("toy", "estimate")
    assert forecast.seconds_left(task, elapsed=30, fraction=0.01) == 70
    assert forecast.seconds_left(task, elapsed=30, fraction=0.75) == 10
    for seconds in (4, 6, 500):
        forecast.record(task, seconds)
    assert (forecast.seconds(task), forecast.seconds(Task("toy", "check"))) == (6, 100)
    assert place_in_queue(3, 42).message.endswith("about 40 s.")
    assert place_in_queue(3, 200).message.endswith("about 3 min.")


def test_a_full_queue_refuses_until_a_place_is_free(services, blocker, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_MAX_QUEUE", "2")
    waiting = [start(Visit(services), seed=seed) for seed in (111, 112)]
    assert "queue is full" in start(Visit(services), seed=113).notice.text
    waiting.append(start(Visit(services), seed=112))  # it takes no place of its own
    waiting[0].stop()
    waiting.append(start(Visit(services), seed=113))
    for panel in waiting:
        assert panel.notice is None
        panel.stop()


def test_a_visitor_has_one_heavy_run_and_may_replace_it_or_move_a_slider(services, blocker):
    visit = Visit(services)
    first = start(visit, seed=121).job
    assert "You have a run in Toy: Estimate" in start(visit, "check").notice.text
    assert finish(visit, start(visit, "shift", by=3)).shown.run.settings["by"] == 3
    replaced = start(visit, seed=122)
    assert (first.wait().how, replaced.notice) == ("stopped", None)
    replaced.stop()
    assert start(visit, "check").job
    visit.stop_everything()


def test_identical_requests_share_a_computation_that_outlives_its_first_visitor(services, blocker):
    visits = [Visit(services) for _ in range(4)]
    panels = [start(visit, size=size) for visit, size in zip(visits, (31, "31", 31.0, 32), strict=True)]
    panels[0].stop()
    blocker.stop()
    first, second, third, other = map(finish, visits, panels)
    assert first.notice.text.startswith("Stopped") and first.shown.run.stored
    assert second.shown is third.shown
    assert (third.shown.run.metrics["rows"], other.shown.run.metrics["rows"]) == (31, 32)


def test_a_recent_result_answers_while_the_lane_is_busy(services):
    early, late = Visit(services), Visit(services)
    made = finish(early, start(early, size=41)).shown
    busy = start(early, behaviour="slow").job
    panel = finish(late, start(late, size=41))
    assert (panel.shown, busy.snapshot.ended) == (made, None)
    assert "within the last hour" in panel.notice.text
    busy.stop()


def test_on_ones_own_machine_run_always_computes_and_nothing_is_locked(toy_registry):
    with closing(Services(toy_registry)) as services:
        visit = Visit(services)
        first, second = (finish(visit, start(visit, model="mine")).shown for _ in range(2))
        assert first is not second
        assert second.run.settings["model"] == "mine"


def test_uploads_are_told_apart_by_their_bytes(services):
    medians = []
    for text in (b"x\n1\n2\n3\n", b"x\n7\n8\n9\n"):
        visit = Visit(services)
        panel = finish(visit, start(visit, data=services.uploads.save("mine.csv", text)))
        medians.append(panel.shown.run.metrics["arms"]["median"]["error"])
    assert medians == [2, 8]


def test_recent_results_are_bounded_and_expire(services, toy):
    recent, shelved = RecentResults(), Visit(services).panel(toy, toy.experiment()).shown
    for number in range(MOST_RUNS + 1):
        recent.put(str(number), shelved)
        recent.get("0")
    assert (recent.get("0"), recent.get("1")) == (shelved, None)
    recent.tidy(time.monotonic() + KEPT_SECONDS + 1)
    assert recent.get("0") is None


def test_a_long_run_gives_way_only_when_someone_waits(toy_registry, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_MAX_TURN_SECONDS", "1")
    with Runner(toy_registry, PUBLIC) as runner:
        long = runner.submit("toy", None, {"behaviour": "slow"})
        when(long, "process")
        time.sleep(1.2)
        assert long.snapshot.ended is None
        following = runner.submit("toy", None, {})
        assert "others are waiting" in long.wait().message
        assert following.wait().how == "done"


def test_a_run_past_its_memory_costs_only_that_run_and_the_worker_warms_up_again(toy_registry, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_MAX_RUN_MB", "400")
    before = set(psutil.Process().children())
    with Runner(toy_registry, Hosting(public=True, warm=("toy",))) as runner:
        runner.keep_warm()
        runner.wait_until_idle()
        warm = {child.pid for child in set(psutil.Process().children()) - before}
        greedy = runner.submit("toy", None, {"behaviour": "greedy"})
        assert "400 MB of memory" in greedy.wait().message
        runner.wait_until_idle()
        again = {child.pid for child in set(psutil.Process().children()) - before}
        following = runner.submit("toy", None, {"behaviour": "slow"})
        assert (len(warm), len(again), {worker_of(following)}) == (2, 2, again - warm)


def test_warming_up_leaves_room_for_runs(monkeypatch, caplog):
    monkeypatch.setattr(lanes, "_WARM", 0.001)
    registry = Registry({"toy": "tests.toy", "fedeba": "apps.tabs.fedeba"})
    with Runner(registry, Hosting(public=True, warm=("toy", "fedeba"))) as runner:
        runner.keep_warm()
        runner.wait_until_idle()
        assert runner.warm_tabs == ["toy"]
    assert "fedeba dashboard. The worker has no room" in caplog.text


@pytest.mark.parametrize(("limit", "workers"), [("1", 2), ("2000", 1)])
def test_a_full_worker_is_replaced_only_between_tabs(limit, workers, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_MAX_CARRIED_MB", limit)
    with Runner(Registry({"toy": "tests.toy", "twin": "tests.toy"})) as runner:
        served = []
        for tab in ("toy", "toy", "twin"):
            job = runner.submit(tab, None, {"behaviour": "slow"})
            served.append(worker_of(job))
            job.stop()
            job.wait()
    assert served[0] == served[1]
    assert len(set(served)) == workers


def test_no_form_link_or_run_file_sets_an_operators_setting(services, toy, tmp_path):
    visit = Visit(services)
    assert "model" not in [control.name for control in PUBLIC.open_controls(toy, toy.experiment())]
    refused = start(visit, model="some/folder")
    assert refused.job is None and "operator chooses Model" in refused.notice.text
    run = open_run(refused.shown.path)
    run.settings["model"] = "some/folder"
    run.save(tmp_path / "run.zip")
    for arrive in (
        lambda: visit.follow_link({"tab": "toy", "model": "some/folder", "size": "33"}),
        lambda: visit.open_run_file(tmp_path / "run.zip"),
    ):
        panel = arrive()
        assert panel.values["model"] == ""
        assert "operator chooses Model" in panel.notice.text


def test_the_operators_choice_reaches_every_run(toy_registry):
    hosting = dataclasses.replace(PUBLIC, fixed=fixed_settings(toy_registry, ["toy.model=a=b"]))
    with Runner(toy_registry, hosting) as runner:
        for values in ({}, {"model": ""}, {"model": "a=b"}):
            assert runner.task("toy", None, values).values["model"] == "a=b"
        with pytest.raises(InputError, match="operator"):
            runner.task("toy", None, {"model": "c"})
    for wrong, said in [
        ("toy.size=5", "Choose one of: model"),
        ("model=a", "TAB.SETTING"),
        ("x.y=z", "no tab"),
    ]:
        with pytest.raises(InputError, match=said):
            fixed_settings(toy_registry, [wrong])


def test_public_mode_lowers_the_upload_limit_unless_the_operator_sets_one(monkeypatch):
    monkeypatch.setenv("LIVEPAPER_PUBLIC", "1")
    assert FILE_MEGABYTES.value == 100
    monkeypatch.setenv("LIVEPAPER_MAX_FILE_MB", "700")
    assert FILE_MEGABYTES.value == 700


def test_a_visitor_who_has_gone_is_stopped_and_later_forgotten(toy_registry):
    connected = {"stays", "goes"}
    with closing(Visitors(Services(toy_registry, PUBLIC), connected.__contains__)) as everyone:
        files, now = {}, time.monotonic()
        for name in (*connected, "unclaimed"):
            files[name] = everyone.services.uploads.save("mine.csv", b"x\n1\n2\n")
            if name in connected:
                everyone[name].hold_upload("data", files[name])
            os.utime(files[name], (0, time.time() - uploads.UNCLAIMED_SECONDS - 1))
        key = finish(everyone["goes"], start(everyone["goes"], data=files["goes"])).shown.key
        job = start(everyone["goes"], behaviour="slow").job
        connected.remove("goes")
        everyone.tidy(now)
        everyone.tidy(time.monotonic() + visitors.ABSENT_SECONDS)
        assert job.wait().how == "stopped"
        assert {name for name, path in files.items() if path.exists()} == {"stays", "goes"}
        everyone.tidy(time.monotonic() + KEPT_SECONDS + 1)
        gc.collect()
        everyone.tidy(now)
        assert {name for name, path in files.items() if path.exists()} == {"stays"}
        assert everyone.services.shelf.find(key) is None


def test_a_full_upload_folder_refuses_more(services, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_MAX_UPLOADS_MB", "1")
    with pytest.raises(InputError, match="LIVEPAPER_MAX_UPLOADS_MB"):
        services.uploads.save("big.csv", bytes(2_000_000))
