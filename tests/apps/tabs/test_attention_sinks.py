import csv
import io

import numpy as np
import pytest

from apps.cli import main
from apps.tabs.attention_sinks import TAB
from apps.workbench import Progress
from apps.workbench.examples import examples_of
from apps.workbench.execution import execute
from backend.errors import InputError
from backend.models.shapes import ShapesModel, training
from tests import tiny_models

SMALL = {"pictures": 2, "steps": 4}


def events(experiment="remove", **settings):
    return execute(TAB, TAB.experiment(experiment), settings)


def run(experiment="remove", **settings):
    return list(events(experiment, **settings))[-1]


def stored(name):
    return examples_of(TAB)[name].load().metrics


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("tiny")
    tiny_models.save_sd3(root / "sd3")
    tiny_models.save_sdxl(root / "sdxl")
    for name in ("clip_t", "hps_v2", "image_reward", "lpips"):
        (root / name).mkdir()
        tiny_models.save_scorer(name, root / name)
    return root


def test_a_budget_of_zero_moves_nothing():
    arms = run(k=0, controls="random_text,equal_mass,lowest,prompt", **SMALL).metrics["arms"]
    assert len(arms) == 7
    assert {(arm["drift"], arm["alignment"]) for arm in arms.values()} == {(0, arms["baseline"]["alignment"])}


@pytest.mark.parametrize(("protocol", "keys"), [("union", 8), ("per_head", 2), ("fixed", 2)])
def test_the_sinks_and_the_random_keys_spend_the_same_budget(protocol, keys):
    arms = run(k=2, protocol=protocol, **SMALL).metrics["arms"]
    assert [arms[arm]["removed_keys"] for arm in ("baseline", "sink", "random")] == [0, keys, keys]
    assert arms["sink"]["drift"] > 0


def test_a_picture_does_not_depend_on_how_many_are_drawn():
    one, three = (run(pictures=count, steps=4).files["pairs.csv"] for count in (1, 3))
    first, again = (next(csv.DictReader(io.StringIO(file.decode("utf-8-sig")))) for file in (one, three))
    assert float(first["random.drift"]) == pytest.approx(float(again["random.drift"]), abs=2e-4)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"prompt": "  "}, "is empty"),
        ({"prompt": "a red circle " * 10}, "Shorten it"),
        ({"prompt": "a" * 3000}, "Shorten it"),
        ({"k": 22}, "masks every one.*k = 21 or less"),
        ({"k": 7, "controls": "random_text"}, "Lower k"),
        ({"blocks": "9"}, "no block 9"),
        ({"blocks": "first"}, "Give middle, all"),
        ({"chosen": "3:999"}, "no key 999"),
        ({"start": 0.5, "end": 0.5}, "start before end"),
        ({"scorers": "fid"}, "Choose from"),
        ({"model": "no such place"}, "folder"),
    ],
)
def test_bad_input_is_explained(settings, said):
    with pytest.raises(InputError, match=said):
        run(**SMALL, **settings)


def test_a_folder_with_no_pipeline_is_explained(tmp_path):
    with pytest.raises(InputError, match="SD3"):
        run(model=str(tmp_path))


def test_an_error_or_a_stop_leaves_no_trace_in_the_next_run():
    fresh = run(**SMALL)
    with pytest.raises(InputError):
        run(k=40, blocks="all", **SMALL)
    stopped = events(k=5, blocks="all", **SMALL)
    assert all(isinstance(next(stopped), Progress) for _ in range(3))
    stopped.close()
    assert run(**SMALL).files == fresh.files


def test_it_says_what_the_model_cannot_draw():
    assert "cannot read “horse”" in run(prompt="a red horse", **SMALL).summary


def test_a_file_of_prompts_is_drawn_and_its_text_stays_text(tmp_path):
    (tmp_path / "mine.txt").write_text("two blue squares\n\n=a red circle\n", encoding="utf-16")
    result = run(prompts=tmp_path / "mine.txt", steps=4)
    assert result.metrics["rows"] == result.metrics["pictures"] == 2
    assert b"'=a red circle" in result.files["pairs.csv"]


def test_a_stopped_check_resumes_to_the_same_result():
    settings = {"limit": 17, "steps": 1}
    stopped = events("check", **settings)
    next(event for event in stopped if not isinstance(event, Progress))
    stopped.close()
    resumed = run("check", **settings)
    assert "Resumed with 1 finished" in resumed.notes[-1]
    assert resumed.metrics == run("check", **settings).metrics


@pytest.mark.parametrize(("model", "attention"), [("sd3", "cross"), ("sdxl", "cross"), ("sdxl", "self")])
def test_the_papers_set_up_runs_on_tiny_pipelines(folders, model, attention):
    names = ["clip_t", "hps_v2", "image_reward", "lpips"]
    setup = {"model": str(folders / model), "attention": attention, "steps": 2}
    setup["scorers"] = ",".join(f"{name}={folders / name}" for name in names)
    arms = run(prompt="a photo of a bench", pictures=1, **setup).metrics["arms"]
    assert all(np.isfinite(arms[arm][name]) for arm in ("sink", "random") for name in names)
    assert arms["sink"]["alignment"] == arms["sink"]["clip_t"]
    assert arms["baseline"]["lpips"] == 0 < arms["sink"]["drift"]
    check = run("check", limit=2, **setup)
    assert [claim.margin for claim in check.claims] == [0.002, 0]
    assert check.claims[0].verdict != "holds", "random weights cannot show that alignment survives"


@pytest.mark.parametrize("file", ["geneval_evaluation_metadata.jsonl", "geneval_generation_prompts.txt"])
def test_genevals_files_feed_a_check(folders, real_data, file):
    prompts = real_data / "text_to_image" / file
    result = run("check", model=str(folders / "sd3"), prompts=prompts, limit=2, steps=1)
    assert (result.metrics["rows"], result.metrics["pictures"]) == (553, 2)
    with pytest.raises(InputError, match="cannot test the claim"):
        run("check", prompts=prompts)


def test_genevals_prompts_are_drawn(folders, real_data, tmp_path):
    lines = (real_data / "text_to_image" / "geneval_evaluation_metadata.jsonl").read_bytes().splitlines()
    (prompts := tmp_path / "every_tenth.jsonl").write_bytes(b"\n".join(lines[::10]))
    result = run(model=str(folders / "sd3"), prompts=prompts, steps=1, guidance=1, size=16)
    assert result.metrics["pictures"] == 56 and result.metrics["arms"]["sink"]["drift"] > 0


def test_a_retrained_model_can_be_used(tmp_path, monkeypatch):
    small = training.Recipe(steps=2, batch=2, captions=8)
    monkeypatch.setattr(training, "Recipe", lambda steps, seed: small)
    assert main(["train", "shapes", "--steps", "2", "--out", str(out := tmp_path / "mine.safetensors")]) == 0
    assert run(model=str(out), **SMALL).metrics["arms"]["baseline"]["accuracy"] == 0
    assert ShapesModel(out).generate(["a cross"], [0], steps=1).shape == (1, 32, 32, 3)


def test_the_language_model_needs_its_sink_and_no_other_key():
    arms = stored("language")["arms"]
    assert arms["sink"]["perplexity"] > 2 * arms["baseline"]["perplexity"]
    assert arms["random"]["perplexity"] == pytest.approx(arms["baseline"]["perplexity"], rel=0.2)
    with pytest.raises(InputError, match="Write more"):
        run("language", text="Hello")


def test_the_stored_check_covers_the_suite_with_a_model_that_can_draw_it():
    check = stored("check")
    assert check["pictures"] == 553
    assert check["arms"]["baseline"]["accuracy"] >= 0.75
    assert check["tasks"]["single_object"]["baseline"] >= 0.9
    assert check["arms"]["prompt"]["alignment"] < check["arms"]["baseline"]["alignment"] / 2


def test_the_presets_show_what_they_promise():
    default, late, everywhere = (stored(name)["arms"] for name in ("remove", "late", "everywhere"))
    assert late["sink"]["drift"] < default["sink"]["drift"] / 3
    assert everywhere["sink"]["alignment"] < everywhere["baseline"]["alignment"] - 0.3
