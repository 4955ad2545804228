import csv
import io
import shutil
from itertools import takewhile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from apps.tabs.camp import TAB
from apps.tabs.camp.check import ABLATIONS, ablations, claims
from apps.workbench import Report
from apps.workbench.examples import examples_of
from apps.workbench.execution import execute
from backend.errors import InputError
from backend.methods.camp import CAMP

MIXED = {"label": "kind", "text": ["note"], "image": ["photo"], "image_model": "pixels", "epochs": 8}


def events(experiment="explain", **settings):
    return execute(TAB, TAB.experiment(experiment), settings)


def run(experiment="explain", **settings):
    return list(events(experiment, **settings))[-1]


def stored(name):
    return examples_of(TAB)[name].load().metrics


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The picture holds one bit of the label, and the note the other."""
    folder = tmp_path_factory.mktemp("shop")
    (folder / "photos").mkdir()
    for color in ("red", "blue"):
        Image.new("RGB", (20, 12), color).save(folder / "photos" / f"{color}.png")
    (folder / "photos" / "broken.png").write_text("not a picture")
    rng = np.random.default_rng(0)
    colors, moods = rng.choice(["red", "blue"], 120), rng.choice(["=lovely", "<b>awful</b>"], 120)
    frame = pd.DataFrame(
        {"photo": [f"photos/{c}.png" for c in colors], "note": moods, "age": rng.random(120)}
    )
    frame["kind"] = frame["note"] + colors
    frame.loc[:2, "photo"] = ["photos/gone.png", "photos/broken.png", "../red.png"]
    frame.loc[3, "note"] = frame.loc[4, ["photo", "note", "age"]] = frame.loc[5, "kind"] = None
    frame.set_index(rng.permutation(5000)[:120]).to_csv(folder / "shop.csv")
    return folder / "shop.csv"


def test_a_mixed_table_fills_in_and_states_each_fallback(table):
    reports = [event for event in events(data=table, **MIXED) if isinstance(event, Report)]
    assert [len(report.metrics["arms"]) for report in reports[:10]] == list(range(1, 11))
    final, notes = reports[-1], " ".join(reports[-1].notes)
    arms = final.metrics["arms"]
    assert final.metrics["rows"] == 120
    assert (
        arms["camp"]["accuracy"] > 0.9 > 0.75 > max(arms[f"{m}_only"]["accuracy"] for m in ("text", "image"))
    )
    assert all("balanced_accuracy" in arm for arm in arms.values())
    for phrase in ("gone.png", "broken.png", "never opened", "'note' is empty", "no label", "nothing but a"):
        assert phrase in notes
    assert "row number: '1'" in notes
    assert str(table.parent) not in notes
    labels = pd.read_csv(table)["kind"]
    for row in csv.DictReader(io.StringIO(final.files["predictions.csv"].decode("utf-8-sig"))):
        assert labels[int(row["row"]) - 1] == row["label"].removeprefix("'")
        assert labels[int(row["looks like row"]) - 1] == row["predicted"].removeprefix("'")


def test_in_public_mode_the_pictures_come_in_a_zip(table, tmp_path, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_PUBLIC", "1")
    with pytest.raises(InputError, match="zip"):
        run(data=table, label="kind", image=["photo"])
    monkeypatch.delenv("LIVEPAPER_PUBLIC")  # which would lock image_model
    archive = shutil.make_archive(str(tmp_path / "photos"), "zip", table.parent, "photos")
    settings = MIXED | {"text": [], "drop": ["age", "note"], "epochs": 1}
    result = run(data=shutil.copy(table, tmp_path), pictures=archive, **settings)
    assert list(result.metrics["modalities"]) == ["image"]


def test_end_to_end_tuning_adds_an_arm_and_leaves_the_shared_encoder_alone(table):
    from backend.models.embedding import shared_embedder

    before = shared_embedder()(["lovely"])
    metrics = run(data=table, **MIXED | {"epochs": 1, "tune_epochs": 1}).metrics
    arms = metrics["arms"]
    assert arms["end_to_end"]["parameters"] == arms["camp"]["parameters"] + metrics["frozen_parameters"]
    assert shared_embedder()(["lovely"]).equal(before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"drop": ["photo", "note", "age"]}, "no column to predict from"),
        ({"text": ["words"]}, "has no column 'words'"),
        ({"image": ["note"]}, "No picture of the column 'note'"),
        ({"label": "age"}, "Choose a label with fewer values"),
        ({"learning_rate": 100}, "diverged.*learning_rate"),
        ({"tune_epochs": 1}, "No modality has an encoder"),
        ({"plan_class": 5}, "plan_class"),
    ],
)
def test_bad_input_names_its_cause(table, settings, message):
    with pytest.raises(InputError, match=message):
        run(**{"data": table, "label": "kind", "epochs": 4} | settings)


def test_a_check_of_a_table_resumes_to_the_same_result(table):
    settings = {"data": table, "label": "kind", "quick": True, "epochs": 1}
    whole, stopped = run("check", **settings), events("check", **settings)
    list(takewhile(lambda event: "Late fusion" not in getattr(event, "message", ""), stopped))
    stopped.close()
    resumed = run("check", **settings)
    assert "Resumed with 2" in resumed.notes[-1]
    assert (resumed.metrics, resumed.claims) == (whole.metrics, whole.claims)


def test_a_check_does_not_resume_once_a_picture_beside_the_table_has_changed(table, tmp_path):
    folder = shutil.copytree(table.parent, tmp_path / "shop")
    settings = MIXED | {"data": folder / table.name, "text": [], "quick": True, "epochs": 1}

    def first_trained():
        steps = events("check", **settings)
        messages = (getattr(event, "message", "") for event in steps)
        trained = list(takewhile(lambda message: "Late fusion" not in message, messages))
        steps.close()
        return next((message for message in trained if message.startswith("Trial")), None)

    assert first_trained().endswith("CAMP")
    assert first_trained() is None
    Image.new("RGB", (20, 12), "green").save(folder / "photos" / "red.png")
    assert first_trained().endswith("CAMP")


def test_a_public_server_keeps_no_features_of_an_upload(table, tmp_path, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_CACHE", str(tmp_path))
    for public, kept in (("1", False), ("0", True)):
        monkeypatch.setenv("LIVEPAPER_PUBLIC", public)
        steps = events(data=table, label="kind", text=["note"])
        next(event for event in steps if "Training" in getattr(event, "message", ""))
        steps.close()
        assert (tmp_path / "features-1.sqlite").exists() == kept


def test_a_claim_about_each_rival_takes_the_worst():
    def arm(accuracy, dead=0.0):
        return [
            {"accuracy": accuracy + n / 1e3, "dead_prototypes": dead, "largest_gate": 0.4} for n in range(4)
        ]

    trials = {"camp": arm(0.8), "mlp": arm(0.7), "boosting": arm(0.9), "late_fusion": arm(0.81)}
    trials |= {"text_only": arm(0.5), "shared_metric": arm(0.7), "unconstrained": arm(0.9, dead=0.5)}
    boxes, single, collapse, *_ = claims(trials, {"text_only": "Note alone"})
    assert (boxes.verdict, boxes.effect) == ("contradicted", pytest.approx(-0.1))
    assert single.verdict == "holds"
    assert collapse.verdict == "contradicted", "fewer dead prototypes must not cost accuracy"
    assert list(ablations(CAMP())) == list(ABLATIONS)


def test_the_presets_show_what_they_promise():
    crossed, crowd, noise = (stored(name)["arms"] for name in ("crossed", "crowd", "noise"))
    assert crossed["late_fusion"]["accuracy"] < 0.65 < 0.8 < crossed["camp"]["accuracy"]
    assert crowd["unconstrained"]["dead_prototypes"] > crowd["camp"]["dead_prototypes"] + 0.2
    without = stored("noise")["modalities"]["noise"]["accuracy_without"]
    assert noise["camp"]["accuracy"] < min(without, noise["late_fusion"]["accuracy"])
