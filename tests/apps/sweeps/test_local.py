"""Sweeps on this machine: what they leave, and how they resume."""

import csv
import json
import os
import signal
import zipfile

import numpy as np
import pytest
from scipy import stats

from apps.sweeps import plan
from apps.workbench.runs import open_run
from tests.toy.experiments import draw, errors


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_tables_and_plots_hold_the_means_and_students_intervals(sweep, tmp_path):
    result = sweep("--grid", "outliers=0.4,0", "--grid", "caption==1+1,<a>", "--size", 30, "--seeds", 3)
    assert (result.status, result.finished) == (0, 12)
    truth = [errors(draw(seed, 30, 0.4))["mean"] for seed in range(3)]
    low, high = stats.t.interval(0.95, 2, np.mean(truth), stats.sem(truth))

    def wanted(name):
        key = {"outliers": "0.4", "caption": "'=1+1", "arm": "mean", "metric": "error"}
        return [row for row in rows(tmp_path / "out" / name) if row.items() >= key.items()]

    assert [float(row["value"]) for row in wanted("results.csv")] == pytest.approx(truth)
    (mean,) = wanted("intervals.csv")
    assert [float(mean[name]) for name in ("n", "low", "high")] == pytest.approx([3, low, high])
    cell = open_run(tmp_path / "out" / wanted("results.csv")[2]["file"])
    assert (cell.seed, cell.settings["size"], list(cell.files)) == (2, 30, ["sample.npy"])

    summary = open_run(tmp_path / "out" / "summary.zip")
    assert summary.files["results.csv"] == (tmp_path / "out" / "results.csv").read_bytes()
    trace = next(trace for trace in summary.views[0].figure["data"] if trace["name"] == "mean")
    assert trace["x"] == [0, 0.4]
    assert trace["y"][1] + trace["error_y"]["array"][1] == pytest.approx(high)
    assert "error at caption=&lt;a&gt;" in (tmp_path / "out" / "plots.html").read_text(encoding="utf-8")

    again = sweep(
        "--grid", "outliers=0.4,0", "--caption", "<a>", "--size", 30, "--plot", "ro*", "--plot", "x"
    )
    assert "Running 0 of 2" in again.err
    assert "--plot x matches no metric" in again.notes[-1]
    assert [view.title for view in open_run(tmp_path / "out" / "summary.zip").views][:-1] == ["rows"]


def test_a_checks_claims_are_swept_too(sweep):
    result = sweep("check", "--quick", "--seeds", 2)
    assert {mean["metric"]: mean["mean"] for mean in result.intervals}["claims.robust.holds"] == 1
    assert "may share" in result.notes[0]


def test_a_larger_grid_reuses_cells_and_a_changed_file_does_not(sweep, gate, tmp_path):
    (tmp_path / "mine.csv").write_text("a,b\n1,10\n2,20\n")
    words = ["probe", "--data", "mine.csv", "--gate", gate.folder]
    sweep(*words, "--value", "a")
    result = sweep(*words, "--grid", "value=a,b", "--seeds", 2)
    assert (result.finished, gate.seeds) == (4, [0, 0, 1, 1])
    assert rows(tmp_path / "out" / "results.csv")[0]["value_setting"] == "a"

    (tmp_path / "out" / result.cells[3]["file"]).write_bytes(b"PK")
    (tmp_path / "mine.csv").write_text("a,b\n5,10\n7,20\n")
    changed = sweep(*words, "--value", "a")
    assert changed.cells[0]["metrics"]["arms"]["mean"]["error"] == 6
    assert "4 of the folder's finished cells" in changed.err and "mine.csv has changed" in changed.err

    (tmp_path / "mine.csv").write_text("a,b\n1,10\n2,20\n")
    planned = sweep(*words, "--grid", "value=a,b", "--seeds", 2, "--dry-run")
    assert [cell["status"] for cell in planned.cells] == ["finished"] * 3 + ["pending"]  # the damaged one


def test_a_folder_that_does_not_fit_is_refused(sweep, tmp_path, monkeypatch):
    def refusal(*words):
        result = sweep(*words)
        assert result.status == 2
        return result.err

    sweep("shift")
    assert "holds a sweep of toy shift" in refusal("estimate")
    monkeypatch.setattr(plan, "code_version", lambda *_: "edited")
    assert "--accept-new-code" in refusal("shift")
    assert "Another version of the code made 1" in sweep("shift", "--accept-new-code").notes[0]
    manifest = tmp_path / "out" / "sweep.json"
    manifest.write_text(json.dumps({"format_version": 2}))
    assert "has sweep format 2" in refusal("shift")
    manifest.write_text("[")
    assert "is not a sweep's manifest" in refusal("shift")
    manifest.unlink()
    assert "and no sweep.json" in refusal("shift")
    assert "writable folder" in refusal("shift", "--out", "out/results.csv")


def test_a_crash_or_a_bug_costs_one_cell(sweep, tmp_path):
    result = sweep("--grid", "behaviour=crash,bug,refuse,normal")
    assert (result.status, result.finished, result.failed) == (1, 1, 3)
    failed = [row["message"] for row in rows(tmp_path / "out" / "results.csv") if row["status"] == "failed"]
    for message, said in zip(failed, ["crashed", "ZeroDivisionError", "Choose another"], strict=True):
        assert said in message


def test_failures_wait_for_a_retry_and_no_secret_is_written(sweep, gate, tmp_path, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_API_KEY", "hush-key")
    words = ["probe", "--gate", gate.folder, "--grid", "endpoint=http://hush.invalid/a,http://hush.invalid/b"]

    def written():
        for path in filter(os.path.isfile, (tmp_path / "out").rglob("*")):
            yield zipfile.ZipFile(path).read("run.json") if path.suffix == ".zip" else path.read_bytes()

    (gate.folder / "broken").touch()
    result = sweep(*words)
    assert [cell["point"]["endpoint"] for cell in result.cells] == ["ENDPOINT-1", "ENDPOINT-2"]
    assert result.cells[0]["message"] == "ENDPOINT refused the key LIVEPAPER_API_KEY."
    assert not any(b"hush-" in data or b"hush." in data for data in written())
    (gate.folder / "broken").unlink()
    assert (sweep(*words).failed, len(gate.seeds)) == (2, 2)
    assert sweep(*words, "--retry-failed").finished == 2
    assert not any(b"hush-" in data or b"hush." in data for data in written())
    assert list((tmp_path / "out" / "failed").iterdir()) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_sweep_loses_nothing_and_repeats_nothing(start, sweep, gate, tmp_path, stop):
    words = ["probe", "--gate", gate.folder, "--seeds", 4]
    gate.shut(2)
    running = start(*words)
    gate.wait_for([2], running)
    assert "Another sweep is running" in sweep(*words).err
    os.killpg(running.pid, stop) if stop == signal.SIGINT else running.kill()
    ended = running.end()  # returns once the worker, which shares its standard error, is gone too
    if stop == signal.SIGINT:
        assert (ended.status, "Traceback" in ended.err) == (130, False)
        assert {row["status"] for row in rows(tmp_path / "out" / "results.csv")} == {"finished", "pending"}
    gate.open()
    assert (sweep(*words).finished, gate.seeds) == (4, [0, 1, 2, 2, 3])


def test_jobs_run_together_and_share_the_threads(start, gate, tmp_path):
    (tmp_path / "mine.csv").write_text("a\n1\n")
    gate.shut(0, 1)
    words = ["probe", "--gate", gate.folder, "--data", "mine.csv", "--seeds", 3, "--jobs", 2, "--json"]
    running = start(*words, env={"OMP_NUM_THREADS": "4"})
    gate.wait_for([0, 1], running)
    (tmp_path / "mine.csv").write_text("a\n2\n")
    gate.open()
    cells = running.end().cells
    assert cells[0]["metrics"]["threads"] == 2
    assert "mine.csv changed while the sweep ran" in cells[2]["message"]
    assert len({start.pid for start in gate.starts}) == 2
