import io
import json
import sys

import numpy as np
import pytest

from apps.tabs.mmd_reg import TAB, protocol
from apps.tabs.mmd_reg.check_report import Costs, check_report
from apps.workbench import Chunk, Report
from apps.workbench.examples import examples_of
from apps.workbench.execution import execute
from backend.data.clouds import read_cloud
from backend.data.shapes import sample_shape
from backend.errors import InputError
from backend.methods.mmd_reg.pairs import cut_pair
from backend.methods.mmd_reg.poses import apply_pose, rotation_error

UTM = np.array([513_000.0, 5_403_000.0, 300.0])


def events(experiment="align", from_run=None, **settings):
    return execute(TAB, TAB.experiment(experiment), settings, from_run)


def run(experiment="align", from_run=None, **settings):
    return list(events(experiment, from_run, **settings))[-1]


def stored(name):
    return examples_of(TAB)[name].load()


def saved(path, points):
    np.savetxt(path, points)
    return path


@pytest.fixture
def pair():
    """A 30 m chair in map coordinates."""
    rng = np.random.default_rng(0)
    return cut_pair(30 * sample_shape("chair", 1600, rng) + UTM, rng, shift=40)


def test_two_files_are_aligned_as_they_are_and_the_downloads_agree(pair, tmp_path):
    source = saved(tmp_path / "a.xyz", np.vstack([pair.source, [np.nan, 0, 0]]))
    result = run(source=source, target=saved(tmp_path / "b.xyz", pair.target[:700]), outliers=0.9)
    pose = np.array(result.metrics["transform"])
    assert (result.metrics["source_points"], result.metrics["target_points"]) == (800, 700)
    assert np.abs(apply_pose(pose, pair.source) - apply_pose(pair.truth, pair.source)).max() < 1
    assert list(result.metrics["arms"]) == ["mmd_reg", "icp", "icp_plane", "gicp"]
    assert "rotation_error" not in result.metrics["arms"]["mmd_reg"]
    assert any("a.xyz: Dropped 1 point" in note for note in result.notes)

    np.testing.assert_array_equal(np.loadtxt(io.BytesIO(result.files["transform.txt"])), pose)
    (tmp_path / "aligned.ply").write_bytes(result.files["aligned.ply"])
    np.testing.assert_allclose(
        read_cloud(tmp_path / "aligned.ply").points, apply_pose(pose, pair.source), rtol=1e-14
    )
    shifts = [frame["shift"] for chunk in result.views[0].chunks for frame in chunk["frames"]]
    assert np.abs([*shifts, result.views[0].data["given"]["shift"]]).max() <= 2


@pytest.mark.parametrize("name", ["source", "target"])
def test_one_file_is_cut_into_a_pair_with_a_known_pose(pair, tmp_path, name):
    result = run(**{name: saved(tmp_path / "one.csv", pair.target)}, angle=20, baselines=False)
    assert result.metrics["rows"] == 2 * result.metrics["source_points"] == 800
    assert rotation_error(np.array(result.metrics["transform"]), np.eye(4)) == pytest.approx(20, abs=3)
    assert "only one.csv" in result.notes[0]


def test_the_viewer_comes_first_and_is_streamed_every_iteration():
    seen = list(events(points=300, baselines=False))
    partial, chunk = [event for event in seen if isinstance(event, Report | Chunk)][:2]
    assert (partial.views[0].id, chunk.view) == ("viewer", "viewer")
    frames = [frame for chunk in seen[-1].views[0].chunks for frame in chunk["frames"]]
    assert len(frames) == 1 + seen[-1].metrics["iterations"]
    assert f"{seen[-1].metrics['arms']['mmd_reg']['rotation_error']:.2f}°" in frames[-1]["label"]


def test_the_folded_settings_reach_the_solver():
    result = run(
        points=300, schedule="single", scale=1, start="given", law="laplace", weights="equal", baselines=False
    )
    assert len(result.metrics["scales"]) == 1
    assert result.views[0].chunks[0]["frames"][0]["shift"] == result.views[0].data["given"]["shift"]


def test_unrelated_clouds_get_a_warning(tmp_path):
    chair, bottle = (sample_shape(name, 3000, np.random.default_rng(0)) for name in ("chair", "bottle"))
    files = {"source": saved(tmp_path / "a.txt", bottle), "target": saved(tmp_path / "b.txt", chair)}
    result = run(**files, features=16, baselines=False)
    assert result.metrics["trusted"] is result.metrics["trust"]["contact"] is False
    assert "may be wrong" in result.summary
    assert "Try auto mode" not in result.summary


def test_auto_mode_rights_the_chair_that_the_papers_solver_leaves_upside_down():
    result = run(angle=150, points=800, mode="auto", baselines=False)
    arms, views = result.metrics["arms"], {view.id: view for view in result.views}
    assert arms["auto"]["rotation_error"] < 2 < 45 < arms["mmd_reg"]["rotation_error"]
    assert (result.metrics["trusted"], result.metrics["winner"]) == (True, "starts")
    assert [row[1] for row in views["stages"].rows[:2]] == ["missed", "won"]
    assert views["viewer"].chunks[0]["arm"] == "auto"
    pose = np.loadtxt(io.BytesIO(result.files["transform.txt"]))
    np.testing.assert_array_equal(pose, result.metrics["transform"])
    assert rotation_error(pose, np.eye(4)) == pytest.approx(150, abs=2)


@pytest.mark.parametrize("experiment", ["align", "check"])
@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.eye(3)[:2], "only 2 points"),
        (np.ones((50, 3)), "identical"),
        (np.arange(150.0).reshape(50, 3), "one line"),
        (np.eye(5, 3), "too few to cut"),
    ],
)
def test_a_degenerate_file_is_refused_by_name(tmp_path, experiment, points, cause):
    with pytest.raises(InputError, match=rf"bad\.xyz .*{cause}"):
        run(experiment, source=saved(tmp_path / "bad.xyz", points))


def test_a_cloud_too_small_for_the_networks_still_gets_the_solvers_verdicts(monkeypatch, tmp_path):
    monkeypatch.setattr(protocol, "QUICK", protocol.Size(2, (200, 400), (100, 200), 0, 0))
    cloud = saved(tmp_path / "few.xyz", sample_shape("blocks", 40, np.random.default_rng(0)))
    result = run("check", source=cloud, quick=True)
    assert [claim.id for claim in result.claims] == ["linear-cost"]
    assert "neural form was not checked" in result.notes[-1]


def test_without_open3d_mmd_reg_still_runs_and_the_notes_say_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    result = run(points=300, mode="auto")
    assert list(result.metrics["arms"]) == ["auto", "mmd_reg"]
    assert "apt-get install" in result.notes[-1]


def test_the_landscape_follows_the_given_run_and_closes_on_exact_mmd(tmp_path):
    run(shape="airplane", points=200, baselines=False).save(tmp_path / "run.zip")
    few, many = (run("landscape", tmp_path / "run.zip", features=count) for count in (8, 2048))
    assert many.metrics["gap"] < 0.1 < few.metrics["gap"]
    assert "200 of its points" in many.views[0].caption


def test_a_damaged_artifact_is_refused(tmp_path):
    good = stored("align")
    damaged = json.dumps({**json.loads(good.files["pair.json"]), "source": [[1, 2]]}).encode()
    good.model_copy(update={"files": {"pair.json": damaged}}).save(tmp_path / "run.zip")
    with pytest.raises(InputError, match=r"pair\.json .*damaged"):
        run("landscape", tmp_path / "run.zip")


def test_the_verdicts_follow_the_measurements():
    rng, sizes = np.random.default_rng(0), np.array([1e3, 1e4, 1e5])

    def verdicts(power, own_error):
        seconds = sizes**power * rng.uniform(0.9, 1.1, (8, 3))
        errors = {arm: rng.uniform(0.9, 1.1, (8, 4)) for arm in ("mmd_equal", "icp", "icp_plane", "gicp")}
        errors["mmd_equal"] *= own_error
        report = check_report(Costs(sizes, seconds, np.ones((8, 3)), sizes, seconds), {"noise": errors}, [])
        return [claim.verdict for claim in report.claims]

    assert verdicts(power=1, own_error=2) == ["holds", "contradicted"]
    assert verdicts(power=1.3, own_error=0.5) == ["contradicted", "holds"]


def test_the_stored_runs_show_what_their_labels_promise():
    def errors(name):
        return {arm: scores["rotation_error"] for arm, scores in stored(name).metrics["arms"].items()}

    assert errors("align")["mmd_reg"] < 1
    assert errors("scan")["mmd_reg"] < 1
    assert errors("clutter")["mmd_reg"] < 2 < 10 < errors("clutter")["icp"]
    assert errors("upside-down")["mmd_reg"] > 45
    trusted = [stored(name).metrics["trusted"] for name in ("align", "scan", "clutter", "upside-down")]
    assert trusted == [True, True, True, False]
    assert "Try auto mode" in stored("upside-down").summary
    assert stored("gradient").metrics["gap"] < 1e-3
