import io
import json
import zipfile

import numpy as np
import pytest
import soundfile
from PIL import Image

from apps.cli import main
from apps.tabs.swansphere import TAB
from apps.workbench import Chunk, Report
from apps.workbench.examples import examples_of
from apps.workbench.execution import execute
from backend.data.video import encode_video
from backend.errors import InputError
from backend.methods.swansphere.spatial.ambisonics import angle_between, intensity
from backend.methods.swansphere.world.pictures import film
from backend.methods.swansphere.world.scenes import Scene, Source

SMALL = {"seconds": 1, "steps": 4}


def events(**settings):
    return list(execute(TAB, TAB.experiment(), {**SMALL, **settings}))


def stored(name):
    return examples_of(TAB)[name].load()


def test_the_command_line_puts_four_channels_in_the_run_file(tmp_path, capsys):
    words = ["run", "swansphere", "--prompt", "a drum on my right", "--seconds", "2", "--json"]
    assert main([*words, "--out", str(tmp_path / "run.zip")]) == 0
    metrics = json.loads(capsys.readouterr().out)["metrics"]
    with zipfile.ZipFile(tmp_path / "run.zip") as archive:
        samples, rate = soundfile.read(io.BytesIO(archive.read("files/ambix.wav")))
        assert soundfile.info(io.BytesIO(archive.read("files/binaural.wav"))).channels == 2
    assert (samples.shape, rate) == ((32_000, 4), 16_000)
    assert angle_between(intensity(samples.T), (0, -1, 0)) < 15
    assert "right" in metrics["caption"]
    assert list(metrics["arms"]) == ["swansphere", "whole_clip"]
    assert metrics["arms"]["swansphere"]["right_sounds"] == 1


def test_chunks_come_before_the_result_and_belong_to_the_same_clip():
    *earlier, run = events(scene="bird")
    shown = [event for event in earlier if isinstance(event, Chunk | Report)]
    assert [type(event) for event in shown] == [Report, *[Chunk] * 4, Report]
    assert all("jpeg" in chunk.data for chunk in shown[1:-1])
    assert shown[0].views[0].data["clip"] == run.views[0].data["clip"]
    assert [view.id for view in run.views] == ["player", "directions", "timeline", "svac", "candidates"]
    assert "from the video alone" in run.notes[0]


def test_an_uploaded_video_gets_its_sound_and_its_length(tmp_path):
    scene = Scene((Source("guitar", ((-120.0, 20.0),)),))
    path = tmp_path / "scene.webm"
    path.write_bytes(encode_video(film(scene, np.arange(15) / 10, 512), 10))
    run = events(video=path, prompt="", seconds=None)[-1]
    assert run.views[0].data["samples"] == 24_000
    assert (run.metrics["azimuth"], run.metrics["elevation"]) == pytest.approx((-120, 20), abs=15)
    assert run.metrics["arms"]["swansphere"]["direction_error"] is None
    assert any("recognise nothing in real footage" in note for note in run.notes)


def test_a_real_panorama_follows_the_prompt(real_data):
    run = events(video=real_data / "panorama" / "examplepano.jpg", prompt="a flute on my left", seconds=2)[-1]
    assert run.metrics["arms"]["swansphere"]["direction_error"] < 15
    assert "panorama.jpg" in run.files


def test_an_unknown_sound_is_explained_and_not_scored():
    run = events(prompt="<b>a dog</b> on my left", generator="whole_clip")[-1]
    assert run.views[0].title == "“<b>a dog</b> on my left”"
    assert list(run.metrics["arms"]) == ["whole_clip", "swansphere"]
    assert run.metrics["arms"]["whole_clip"]["right_sounds"] is None
    assert any("names none of them" in note for note in run.notes)


def test_bad_input(tmp_path):
    Image.new("RGB", (160, 90)).save(tmp_path / "flat.png")
    (tmp_path / "long.webm").write_bytes(encode_video([np.zeros((16, 32, 3), np.uint8)] * 70, 1))
    for settings, message in [
        ({"prompt": " "}, "Type a prompt"),
        ({"seconds": 61}, "up to 60"),
        ({"video": tmp_path / "flat.png"}, "not 2:1"),
        ({"video": tmp_path / "long.webm", "seconds": None}, "lasts 70 s"),
        ({"model": str(tmp_path / "none")}, "no file"),
        ({"model": str(tmp_path / "flat.png")}, "cannot be read"),
    ]:
        with pytest.raises(InputError, match=message):
            events(**settings)


def test_the_stored_runs_show_what_their_presets_promise():
    for name in ("generate", "duet", "two-sounds"):
        scores = stored(name).metrics["arms"]["swansphere"]
        assert (scores["right_sounds"], scores["direction_error"] < 15) == (1, True), name
        turns = next(view for view in stored(name).views if view.id == "svac").figure["data"][0]
        assert abs(turns["x"][np.argmax(turns["y"])]) <= 10
    crowd = stored("crowd").metrics["arms"]["swansphere"]
    assert not crowd["right_sounds"] or crowd["direction_error"] > 15
