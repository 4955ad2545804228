import csv
import io

import numpy as np
import pandas as pd
import pytest

from apps.tabs.w2r2 import TAB, adapt, check
from apps.tabs.w2r2.preview import domain_preview
from apps.tabs.w2r2.settings import ARMS, AdaptSettings
from apps.workbench import Report
from apps.workbench.examples import examples_of
from apps.workbench.execution import execute
from backend.errors import InputError
from backend.methods.w2r2.recipe import tuned

CLASSES = np.array(["<b>bold</b>", "=1+1", "-1"])
SHORT = {"pretraining_steps": 20, "steps": 4, "hidden": 16, "learning_rate": 0.03}


def events(experiment="adapt", **settings):
    return execute(TAB, TAB.experiment(experiment), settings)


def run(experiment="adapt", **settings):
    return list(events(experiment, **settings))[-1]


def stored(name):
    return examples_of(TAB)[name].load()


@pytest.fixture
def files(tmp_path):
    """Short runs on two tables. `labels` rewrites the target's labels, or gives None to leave them out."""

    def save(labels=lambda true: true):
        rng = np.random.default_rng(0)
        for name, rows, offset in (("source", 30, 0), ("target", 18, 0.5)):
            true = np.arange(rows) % 3
            table = pd.DataFrame(
                3 * np.eye(3)[true] + rng.normal(offset, 0.5, (rows, 3)), columns=list("abc")
            )
            column = CLASSES[true] if name == "source" else labels(CLASSES[true])
            (table if column is None else table.assign(kind=column)).to_csv(
                tmp_path / f"{name}.csv", index=False
            )
        return {"source": tmp_path / "source.csv", "target": tmp_path / "target.csv", **SHORT}

    return save


def test_every_methods_predictions_are_identical_whatever_the_target_labels(files):
    true, absent, rolled, partial = (
        run(**files(labels))
        for labels in (lambda y: y, lambda y: None, lambda y: np.roll(y, 1), lambda y: ["new", None, *y[2:]])
    )
    for other in (absent, rolled, partial):
        assert other.files["predictions.csv"] == true.files["predictions.csv"]
    scores = [result.metrics["arms"]["w2r2"]["accuracy"] for result in (true, absent, rolled, partial)]
    assert scores == [1, None, 0, pytest.approx(16 / 17)]
    assert true.metrics["rows"] == 48
    assert "bound" not in {view.id for view in absent.views}


def test_a_run_fills_in_and_users_text_stays_text(files, monkeypatch):
    monkeypatch.setattr(adapt, "SECONDS_BETWEEN_REPORTS", 0)
    *partial, final = (event for event in events(**files(), rivals=["nearest"]) if isinstance(event, Report))
    assert [len(report.views[1].figure["data"][0]["x"]) for report in partial[:4]] == [2, 3, 4, 5]
    assert list(final.metrics["arms"]) == ["w2r2", "unweighted", "wrr", "source_only", "nearest"]
    rows = list(csv.DictReader(io.StringIO(final.files["predictions.csv"].decode("utf-8-sig"))))
    assert [row["prediction"] for row in rows] == ["<b>bold</b>", "'=1+1", "-1"] * 6
    assert "&lt;b&gt;bold&lt;/b&gt;" in final.views[2].figure["layout"]["xaxis"]["ticktext"]


def test_tiny_array_files_run_and_have_a_preview(tmp_path):
    np.savez(source := tmp_path / "s.npz", X=[[0.0, 1], [1, np.nan]], y=[4, 7])
    np.save(target := tmp_path / "t.npy", [[0.0, 1]])
    assert run(source=source, target=target, **SHORT).metrics["target_rows"] == 1
    assert domain_preview(source).table.rows == [[4, 0, 1], [7, 1, None]]


def test_a_tables_preview_follows_the_header_choice(files):
    named, unnamed = (domain_preview(files()["source"], header).table for header in (True, False))
    assert list(named.columns) == list(unnamed.rows[0]) == ["a", "b", "c", "kind"]


def test_bad_settings_name_the_remedy(files):
    with pytest.raises(InputError, match="target is missing"):
        run(source=files()["source"])
    with pytest.raises(InputError, match=r"diverged.*learning_rate"):
        run(**files() | {"learning_rate": 10})
    with pytest.raises(InputError, match="needs target labels"):
        run("check", **files(lambda y: None))


def test_the_forms_defaults_are_the_tuned_ones():
    assert all(method == tuned(name) for name, method in adapt.methods(AdaptSettings()).items())


def test_a_stopped_check_on_the_users_files_resumes(files):
    settings = files() | {"quick": True, "pretraining_steps": 2, "steps": 1}
    stopped = events("check", **settings)
    next(event for event in stopped if isinstance(event, Report))
    stopped.close()
    resumed, fresh = run("check", **settings), run("check", **settings)
    assert resumed.notes[-1] == "Resumed with 4 finished parts."
    assert (resumed.metrics, resumed.claims) == (fresh.metrics, fresh.claims)


@pytest.mark.parametrize(
    ("gains", "verdict"), [((0.05, 0), "holds"), ((0.05, -0.03), "contradicted"), ((0, 0), "inconclusive")]
)
def test_the_headline_needs_a_gain_under_label_shift_and_no_loss_without_it(gains, verdict):
    scores = {name: np.full((4, 2, 2), 0.7) for name in ARMS.labels}
    scores["w2r2"] += np.array(gains) + np.array([1, -1, 1, -1])[:, None, None] / 1000
    assert check.claims(scores)[0].verdict == verdict


def test_the_presets_show_what_they_promise():
    plans = stored("missing-classes").views[0].data["stages"][0]["plans"]
    assert plans[-1]["wrong"] >= 0.5 > 0.15 > plans[0]["wrong"]
    gradual, jump = (stored(name).metrics["arms"] for name in ("gradual-rotation", "quarter-turn"))
    assert (
        min(gradual[name]["accuracy"] for name in ("w2r2", "unweighted")) > gradual["source_only"]["accuracy"]
    )
    assert max(arm["accuracy"] for arm in jump.values()) < 0.25
    bound = jump["w2r2"]["weighted_bound"]
    assert bound["entanglement"] > 3 * (bound["source_risk"] + bound["transport"])
    assert jump["source_only"]["gradual_share"] < gradual["source_only"]["gradual_share"] - 0.15
