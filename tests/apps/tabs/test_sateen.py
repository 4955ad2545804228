import csv
import io
import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from apps.tabs.sateen import TAB, adapt, check, problem
from apps.workbench import Report
from apps.workbench.examples import examples_of
from apps.workbench.execution import execute
from backend.errors import InputError
from backend.methods.sateen.classifiers import pretrained_classifier
from backend.methods.sateen.digits import digits

SMALL = {"length": 32, "corruptions": "none"}
COMPARED = {"source", "norm", "tent", "eata", "sar", "deyo", "sateen"}


def events(experiment="adapt", **settings):
    return execute(TAB, TAB.experiment(experiment), settings)


def run(experiment="adapt", **settings):
    return list(events(experiment, **settings))[-1]


def stored(name):
    return examples_of(TAB)[name].load().metrics["arms"]


def predictions(report):
    return list(csv.DictReader(io.StringIO(report.files["predictions.csv"].decode("utf-8-sig"))))


def write(folder, named_pictures):
    for name, pixels in named_pictures:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)
    return folder


@pytest.fixture(scope="module", autouse=True)
def parts():
    """Parses MNIST once for the whole file."""
    loaded = {part: digits(part) for part in ("train", "validation", "test")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(problem, "digits", loaded.get)
        yield loaded


@pytest.fixture(scope="module")
def handwriting(parts):
    pictures, labels = parts["validation"]
    return list(zip(labels[::34], pictures[::34, :, :, 0], strict=True))


@pytest.fixture(scope="module", params=["resnet", "vit"])
def tiny_model(request, tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("model"), {0: "tabby, tabby cat", 1: "<b>dog</b>", 2: "=1+1"}
    torch.manual_seed(0)
    if request.param == "resnet":
        config = transformers.ResNetConfig(
            embedding_size=4, hidden_sizes=[8] * 4, depths=[1] * 4, id2label=names
        )
    else:
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 4}
        config = transformers.ViTConfig(image_size=32, id2label=names, **sizes)
    transformers.AutoModelForImageClassification.from_config(config).save_pretrained(folder)
    processor = {"size": 32, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.1, 0.2, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return str(folder)


def test_a_run_fills_in_with_all_methods_in_step_and_its_scores_match_its_predictions(monkeypatch):
    monkeypatch.setattr(adapt, "SECONDS_BETWEEN_REPORTS", 0)
    reports = [event for event in events(length=48, corruptions="noise,fog") if isinstance(event, Report)]
    assert [report.metrics["stream_length"] for report in reports[:4]] == [24, 48, 72, 96]
    arms, rows = reports[-1].metrics["arms"], predictions(reports[-1])
    assert set(arms) == COMPARED
    for name, scores in arms.items():
        assert scores["accuracy"] == np.mean([row[name] == row["label"] for row in rows])
    assert arms["sateen"]["trusted"] == np.mean([row["sateen_trusted"] == "1" for row in rows])


@pytest.mark.parametrize("term", ["intra", "inter"])
def test_a_switch_gives_the_checks_ablation(term):
    arms = run(length=96, corruptions="fog", baselines=f"no_{term}", **{term: False}).metrics["arms"]
    assert arms["sateen"] == arms[f"no_{term}"]


@pytest.mark.parametrize("components", [9, 10])
def test_a_subspace_that_fills_the_space_is_noted(components):
    notes = run(length=96, corruptions="none", baselines="", warm_up=0, components=components).notes
    assert any("the whole space" in note for note in notes) == (components == 10)


def test_a_zip_of_scanned_digits_is_scored_by_its_folders(tmp_path, handwriting):
    scans = [
        (f"{y}/{i}.png", 255 - np.kron(x, np.ones((3, 3), np.uint8))) for i, (y, x) in enumerate(handwriting)
    ]
    folder = write(tmp_path / "mine", [*scans, ("=other/x.png", scans[0][1])])
    (folder / "3/broken.jpg").write_text("no picture")
    report = run(images=shutil.make_archive(folder, "zip", folder), corruptions="none", length=31)
    assert report.metrics["rows"] == 31
    assert report.metrics["arms"]["source"]["accuracy"] > 0.9
    for expected in ("'3/broken.jpg'", "inverted", "not scored: 1 picture", "'=other'"):
        assert any(expected in note for note in report.notes)
    assert {row["label"] for row in predictions(report) if row["picture"] == "'=other/x.png"} == {""}


def test_loose_pictures_are_scored_against_the_clean_answers(tmp_path, handwriting):
    folder = write(tmp_path / "loose", [(f"{i}.png", x) for i, (_, x) in enumerate(handwriting)])
    report = run(images=folder, **SMALL)
    assert report.metrics["arms"]["source"]["accuracy"] == 1
    assert any("agreement" in note for note in report.notes)


def test_a_transformers_model_adapts_to_photographs(tmp_path, tiny_model):
    photos = np.random.default_rng(0).integers(0, 256, (6, 40, 50, 3), dtype=np.uint8)
    folder = write(tmp_path, [(f"{'Tabby_cat' if i % 2 else '2'}/{i}.jpg", x) for i, x in enumerate(photos)])
    report = run(images=folder, model=tiny_model, corruptions="noise,blur", threshold=1, warm_up=0)
    assert set(report.metrics["arms"]) == COMPARED
    assert report.metrics["arms"]["sateen"]["trusted"] == 1
    assert {row["label"] for row in predictions(report)} == {"tabby", "'=1+1"}

    classifier, x = pretrained_classifier(tiny_model), torch.rand(2, 3, 32, 32)
    standard = (x - torch.tensor([0.4, 0.5, 0.6])[:, None, None]) / torch.tensor([0.1, 0.2, 0.3])[
        :, None, None
    ]
    original = transformers.AutoModelForImageClassification.from_pretrained(tiny_model)
    torch.testing.assert_close(classifier.network(x), original(standard).logits)
    assert len(classifier.frozen) == (3 if classifier.is_transformer else 4)
    assert all(".3." in name or name.endswith("vit.layernorm") for name in classifier.frozen)


@pytest.mark.parametrize(
    "settings",
    [
        {"length": 1},
        {"length": 3, "batch_size": 1, "network": "digits-batchnorm"},
        {"length": 8, "scenario": "mixed"},
    ],
)
def test_the_smallest_streams_run(settings):
    assert run(baselines="", **settings).metrics["stream_length"] == 6 * settings["length"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rate": 1000, "length": 320, "corruptions": "fog"}, "diverged.*learning_rate"),
        ({"components": 11}, "components is 11"),
        ({"network": "vit"}, r"needs pictures.*\(images\)"),
        ({"model": "nowhere.safetensors"}, "cannot be read"),
        ({"corruptions": ()}, "corruptions is empty"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        run(**SMALL | settings)


def test_a_stopped_check_resumes_to_the_same_result(monkeypatch):
    monkeypatch.setattr(check, "QUICK_SEEDS", 3)
    settings = {"quick": True, "length": 32, "corruptions": "fog"}
    whole, stopped = run("check", **settings), events("check", **settings)
    next(event for event in stopped if isinstance(event, Report))
    stopped.close()
    resumed = run("check", **settings)
    assert "Resumed with 2 finished parts." in resumed.notes
    assert (resumed.metrics, resumed.claims) == (whole.metrics, whole.claims)


@pytest.mark.parametrize(
    ("deyo", "sar", "verdict"), [(-9, -9, "holds"), (-9, 0, "inconclusive"), (9, 0, "contradicted")]
)
def test_the_headline_needs_a_lead_over_both_rivals(deyo, sar, verdict):
    noise = np.array([-1.0, 0, 1])
    leads = {"deyo": deyo, "sar": sar, "eata": 0, "no_intra": -9, "no_inter": 9}
    claims = check.claims({"sateen": 0 * noise} | {name: lead + noise for name, lead in leads.items()})
    assert [claim.verdict for claim in claims] == [verdict, "holds", "contradicted", "inconclusive"]


def test_the_presets_show_what_they_promise():
    long, twin, ordered = map(stored, ("tent-collapses", "batchnorm", "sorted"))
    assert long["tent"]["commonest"] > 0.9 > 0.2 > long["sateen"]["commonest"]
    source, norm, own = (twin[name]["accuracy"] for name in ("source", "norm", "sateen"))
    assert norm - source > own - norm > 0
    assert ordered["sateen"]["commonest"] > 0.9
    assert ordered["sateen"]["accuracy"] < ordered["source"]["accuracy"]
