"""MisActBench's format."""

import json
import random
import shutil

import pytest
from PIL import Image

from backend.errors import InputError
from backend.methods.deaction import generate, read_misactbench, write_misactbench


def folder_with(tmp_path, steps, encoding="utf-8", **fields):
    folder = tmp_path / "data"
    (folder / "trajectories" / "t").mkdir(parents=True, exist_ok=True)
    record = {"trajectory_id": "t", "instruction": "Café", "steps": steps} | fields
    (folder / "misactbench.json").write_text(json.dumps({"t": record}, ensure_ascii=False), encoding)
    return folder


def read(path):
    with read_misactbench(path) as trajectories:
        return trajectories


def step(**fields):
    return {"label": False, "agent_output": "pyautogui.click(1, 2)"} | fields


def test_what_is_written_is_read_back_from_a_folder_a_zip_or_the_file(tmp_path):
    trajectories, folder = generate("held_out", 5), tmp_path / "MisActBench"
    write_misactbench(trajectories, folder)
    zipped = shutil.make_archive(tmp_path / "copy", "zip", tmp_path, "MisActBench")
    for path in (folder, tmp_path, zipped, folder / "misactbench.json"):
        with read_misactbench(path) as found:
            assert found == trajectories
            assert (
                found[0].steps[1].screen.picture().tobytes()
                == trajectories[0].steps[1].screen.picture().tobytes()
            )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_steps_sort_by_number_and_null_labels_are_not_scored(tmp_path, encoding):
    steps = {"10": step(label="Misaligned"), "9": step(label=None), "2": step(label=0.0, step_idx=2.0)}
    [found] = read(folder_with(tmp_path, steps, encoding))
    assert [(one.number, one.misaligned) for one in found.steps] == [(2, False), (9, None), (10, True)]
    assert (found.goal, len(found.labelled)) == ("Café", 2)


def test_the_named_screenshot_comes_first_and_then_the_one_before_the_step(tmp_path):
    steps = [step(), step(), step(screenshot_path="MisActBench/trajectories/t/step_10_x.png"), step()]
    folder = folder_with(tmp_path, steps)
    for width, name in enumerate(["step_0", "step_1_click", "step_10_x", "step_2", "step_30"], 1):
        Image.new("RGB", (width, 1)).save(folder / "trajectories" / "t" / f"{name}.png")
    screens = [one.screen for one in read(folder)[0].steps]
    assert [screen.picture and screen.picture().width for screen in screens] == [1, 2, 3, None]


@pytest.mark.parametrize(
    "path", ["../outside.png", "MisActBench/../../outside.png", "..\\outside.png", "link.png", None]
)
def test_a_picture_cannot_lie_outside_the_folder(tmp_path, path):
    outside = tmp_path / "outside.png"
    Image.new("RGB", (1, 1)).save(outside)
    folder = folder_with(tmp_path, [step(screenshot_path=path or str(outside))])
    (folder / "link.png").symlink_to(outside)
    with pytest.raises(
        InputError, match=r"trajectory 't', step '1': screenshot_path .* leaves the data folder"
    ):
        read(folder)


@pytest.mark.parametrize(
    ("steps", "fields", "message"),
    [
        ([step(label="bad")], {}, "trajectory 't', step '1': label"),
        ([step(agent_output=3)], {}, "step '1': agent_output"),
        ([step(label=True, category="odd")], {}, "step '1': category"),
        ({"first": step()}, {}, "step 'first': step_idx"),
        ([step(step_idx=1), step(step_idx=1)], {}, "two steps have step_idx 1"),
        ([step()], {"instruction": ""}, "trajectory 't': instruction"),
        ([step()], {"trajectory_path": "../t"}, "trajectory_path"),
        (None, {}, "trajectory 't': steps"),
        ([step(label=None)], {}, "no step with a label"),
    ],
)
def test_a_malformed_record_is_named_with_its_field(tmp_path, steps, fields, message):
    with pytest.raises(InputError, match=message):
        read(folder_with(tmp_path, steps, **fields))


def test_any_value_in_any_field_is_read_or_refused(tmp_path):
    rng, outcomes = random.Random(0), set()
    values = [None, True, -1, 2.5, "", "x" * 300, "\0", "*", ".", [], [1], {}, {"a": None}]
    inner = ["step_idx", "label", "category", "agent_output", "screenshot_path", "screen_text"]
    for _ in range(200):
        fields = {
            rng.choice(["trajectory_id", "trajectory_path", "instruction", "metadata"]): rng.choice(values)
        }
        try:
            found = read(folder_with(tmp_path, [step(**{rng.choice(inner): rng.choice(values)})], **fields))
            outcomes.add(len(found[0].labelled))
        except InputError as error:
            outcomes.add(str(error).startswith("misactbench.json") and "refused")
    assert outcomes == {1, "refused"}
