import json
import shutil
from itertools import islice

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image

from apps.cli import main
from backend.data.video import encode_video
from backend.errors import InputError
from backend.methods.swansphere import SwanSphere
from backend.methods.swansphere.clock import RATE
from backend.methods.swansphere.spatial.ambisonics import angle_between, from_ambix, intensity
from backend.methods.swansphere.training.loop import Schedule, fit
from backend.methods.swansphere.training.recordings import Recordings
from backend.methods.swansphere.world.pictures import draw, film
from backend.methods.swansphere.world.scenes import LEFT, RIGHT, Scene, Source, sound_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A video with a FuMa file, a picture with a long recording at 32 kHz, sound alone, and a bad file."""
    folder = tmp_path_factory.mktemp("recordings")
    bell, drum = Scene((Source("bell", (LEFT,)),)), Scene((Source("drum", (RIGHT,)),), seconds=8)
    (folder / "Bell.webm").write_bytes(encode_video(film(bell, np.arange(16) / 4, 128), 4))
    soundfile.write(folder / "bell.WAV", from_ambix(sound_of(bell), "fuma").T, RATE, format="WAV")
    row = {"file": "bell.WAV", "caption": "a church bell", "convention": "fuma"}
    (folder / "captions.jsonl").write_text(f"\ufeff{json.dumps(row)}\r\n\r\n", encoding="utf-8")
    Image.fromarray(draw(drum, 0, 128)).save(folder / "drum.png")
    soundfile.write(folder / "drum.flac", 0.1 * sound_of(drum).repeat(2, 1).T, 2 * RATE)
    soundfile.write(folder / "alone.wav", sound_of(bell)[:, :RATE].T, RATE)
    (folder / "alone.txt").write_text("one\nchime", encoding="utf-16")
    soundfile.write(folder / "stereo.wav", sound_of(bell)[:2].T, RATE)
    return folder


def test_a_folder_is_paired_converted_captioned_and_cut(folder, tmp_path):
    recordings = Recordings(folder)
    clips = sorted(
        (recordings.clip(index) for index in range(len(recordings))), key=lambda clip: len(clip.caption)
    )
    alone, bell, *drums = clips
    assert (recordings.count, len(drums)) == (3, 2)
    assert (alone.caption, alone.shows_sources, bell.caption) == ("one chime", False, "a church bell")
    assert angle_between(intensity(bell.ambix), (0, 1, 0)) < 0.5
    for clip in drums:
        assert clip.ambix.shape == (4, 4 * RATE)
        assert clip.pictures.shape == (16, 32, 64, 3)
        assert "right" in clip.caption
        assert clip.ambix[0].std() == pytest.approx(0.06, rel=0.3)
    assert any("Skipped stereo.wav" in note and "2 channels" in note for note in recordings.notes)
    forced = Recordings(folder, "ambix")
    assert any("bell.WAV may not be AmbiX" in note for note in forced.notes)
    zipped = tmp_path / shutil.make_archive(tmp_path / "all", "zip", folder)
    assert Recordings(zipped).fingerprint == recordings.fingerprint


@pytest.mark.parametrize("form", ["// edited\n{}", "[{}]"])
def test_captions_match_however_their_file_was_typed(form, folder, tmp_path):
    (tmp_path / "day 1").mkdir()
    for name in ("Bell.webm", "bell.WAV"):
        shutil.copy(folder / name, tmp_path / "day 1")
    rows = [{"File": ".\\Day 1\\bell.wav", "Caption": "a chime", "Convention": "FuMa "}, {"file": "gone.wav"}]
    (tmp_path / "Captions.JSONL").write_text(form.format(",\n".join(map(json.dumps, rows))))
    recordings = Recordings(tmp_path)
    assert recordings.clip(0).caption == "a chime"
    assert angle_between(intensity(recordings.clip(0).ambix), (0, 1, 0)) < 0.5
    assert "'gone.wav'" in recordings.notes[0]


def test_bad_folders(folder, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        Recordings(tmp_path / "missing")
    shutil.copy(folder / "alone.wav", tmp_path)
    with pytest.raises(InputError, match="no pair of a panorama"):
        Recordings(tmp_path)
    (tmp_path / "captions.jsonl").write_text('{"file": "alone.wav"}\n[1]\n')
    with pytest.raises(InputError, match=r"Record 2 of captions\.jsonl"):
        Recordings(tmp_path)


def test_own_recordings_train_a_model_that_generates_and_is_checked(folder, tmp_path, capsys):
    out = tmp_path / "own.safetensors"
    assert main(["train", "swansphere", "--data", str(folder), "--steps", "2", "--out", str(out)]) == 0
    assert "Skipped stereo.wav" in capsys.readouterr().err
    model = SwanSphere.load(out)
    assert not model.knows_generated_scenes
    assert np.isfinite(model.generate("a church bell", seconds=0.5)).all()
    assert (
        main(
            [
                "run",
                "swansphere",
                "check",
                "--model",
                str(out),
                "--data",
                str(folder),
                "--limit",
                "2",
                "--json",
            ]
        )
        == 0
    )
    result = json.loads(capsys.readouterr().out)
    arms = result["metrics"]["arms"]
    assert (result["metrics"]["rows"], len(result["claims"])) == (3, 6)
    assert arms["recording"]["direction_error"] < 0.1
    assert arms["always_front"]["direction_error"] == pytest.approx(90, abs=1)
    assert main(["train", "shapes", "--data", str(folder), "--out", str(out)]) == 2


def test_a_stopped_stage_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("backend.methods.swansphere.training.loop._CHECKPOINT_SECONDS", 0)

    def training(name):
        torch.manual_seed(0)
        layer = torch.nn.Linear(64, 64)

        def loss(rng):
            return layer(torch.randn(4, 64, generator=rng)).square().mean()

        return layer, fit(layer, loss, Schedule(40, 4, 1e-2), 0, tmp_path / name)

    whole, steps = training("whole.pt")
    assert [fraction for fraction, _ in steps] == [25 / 40, 1]
    list(islice(training("parts.pt")[1], 1))
    resumed, steps = training("parts.pt")
    assert [fraction for fraction, _ in steps] == [1]
    assert torch.equal(resumed.weight, whole.weight)
