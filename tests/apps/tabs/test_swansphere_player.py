"""The experiments `listen` and `annotate`, and the player's files."""

import io
import json
import shutil
import zipfile

import numpy as np
import pytest
import soundfile
from PIL import Image

from apps.tabs.swansphere.player import finished_view, notes_of
from apps.tabs.swansphere.player_settings import ANNOTATE, LISTEN
from apps.workbench.execution import execute
from apps.workbench.links import command_for
from backend.data.video import read_panorama
from backend.errors import InputError
from backend.methods.swansphere.spatial.ambisonics import even_directions, from_ambix
from tests.media import RATE, noise, source, write_audio, write_movie, write_sofa
from tests.player_tab import TAB


def run(experiment, **values):
    return list(execute(TAB, experiment, values))[-1]


def samples(content):
    return soundfile.read(io.BytesIO(content), dtype="float32")[0].T


def test_listen_gives_the_direction_and_ambix_and_binaural_files(tmp_path):
    path = write_audio(tmp_path / "a.wav", from_ambix(source(90, 30), "fuma"), subtype="FLOAT")
    result = run(LISTEN, audio=path, convention="fuma")
    assert (result.metrics["azimuth"], result.metrics["elevation"]) == (90, 30)
    assert "on the left and above" in result.metrics["caption"]
    assert result.metrics["gain_db"] == 0
    assert abs(samples(result.files["ambix.wav"]) - source(90, 30)).max() < 1e-6
    left, right = samples(result.files["binaural.wav"]).std(axis=1)
    assert left > 2 * right
    misread = run(LISTEN, audio=path)
    assert misread.metrics["convention_warning"]
    assert "may be wrong" in misread.summary


@pytest.mark.parametrize(("gain", "said"), [(1e3, "quieter"), (2e-2, "louder")])
def test_one_gain_keeps_every_file_within_full_scale_and_is_reported(gain, said):
    ambix = source(40, 20) * np.float32(gain)
    view, files = finished_view("a", ambix, RATE, boost=True, title="", caption="")
    assert said in notes_of(view)[0]
    assert max(abs(samples(content)).max() for content in files.values()) < 0.99
    kept = samples(files["ambix.wav"])
    assert kept / abs(kept).max() == pytest.approx(ambix / abs(ambix).max(), abs=1e-6)
    assert abs(samples(files["ambix.flac"]) * view.data["scale"] - ambix).max() < 1e-3 * abs(ambix).max()


def test_a_mono_clip_is_placed_and_stereo_only_on_request(tmp_path):
    mono = write_audio(tmp_path / "mono.wav", noise(2))
    assert run(LISTEN, audio=mono, azimuth=-120).metrics["azimuth"] == -120
    assert "starts on the left, passes in front" in run(LISTEN, audio=mono, path="across", azimuth=90).summary
    stereo = write_audio(tmp_path / "stereo.wav", [noise(), noise(seed=1)])
    with pytest.raises(InputError, match=r"2 channels.*downmix"):
        run(LISTEN, audio=stereo)
    assert "mixed to mono" in run(LISTEN, audio=stereo, downmix=True).notes[0]
    with pytest.raises(InputError, match=r"mono mix of cancels\.wav is silent"):
        run(LISTEN, audio=write_audio(tmp_path / "cancels.wav", [noise(), -noise()]), downmix=True)


def test_a_video_brings_its_sound_and_pictures(tmp_path):
    tracks = [(source(-90, seconds=1, rate=48_000), "quad")]
    result = run(LISTEN, audio=write_movie(tmp_path / "a.mp4", shades=range(0, 200, 20), tracks=tracks))
    assert result.metrics["azimuth"] == pytest.approx(-90, abs=2)
    (tmp_path / "out.webm").write_bytes(result.files["panorama.webm"])
    assert next(read_panorama(tmp_path / "out.webm").frames([0.5], 16)).mean() == pytest.approx(100, abs=4)
    flat = write_movie(tmp_path / "flat.mp4", shades=[0], size=(64, 36), tracks=tracks)
    assert "not 2:1" in run(LISTEN, audio=flat).notes[0]
    with pytest.raises(InputError, match="not 2:1"):
        run(LISTEN, audio=flat, panorama=flat)


def test_a_picture_and_a_sofa_file_are_used(tmp_path):
    Image.new("RGB", (64, 32)).save(tmp_path / "a.png")
    audio, sofa = (
        write_audio(tmp_path / "a.wav", source(90)),
        write_sofa(tmp_path / "me.sofa", even_directions(40)),
    )
    result = run(LISTEN, audio=audio, panorama=tmp_path / "a.png", sofa=sofa)
    assert result.views[0].data["picture"] in result.files
    assert result.views[0].data["head"] == "me.sofa"
    assert result.files["binaural.wav"] != run(LISTEN, audio=audio).files["binaural.wav"]


def test_real_recordings_play(real_data):
    for path in (real_data / "audio" / "foa_recordings").iterdir():
        result = run(LISTEN, audio=path, convention="fuma")
        assert "in front" in result.metrics["caption"]
        assert not result.metrics["convention_warning"]
        assert 0.02 < abs(samples(result.files["binaural.wav"])).max() < 0.9


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "set" / "día 2").mkdir(parents=True)
    write_audio(tmp_path / "set" / "a.wav", source(90))
    write_audio(tmp_path / "set" / "día 2" / "b.flac", source(180))
    (tmp_path / "set" / "broken.wav").write_bytes(b"RIFF")
    return tmp_path / "set"


def test_a_folder_and_its_zip_give_the_same_captions_and_skip_a_bad_file(folder, tmp_path):
    result = run(ANNOTATE, data=folder)
    rows = [json.loads(line) for line in result.files["captions.jsonl"].splitlines()]
    assert [(row["file"], row["events"][0]["azimuth"]) for row in rows] == [
        ("a.wav", 90),
        ("día 2/b.flac", 180),
    ]
    assert rows[1]["caption"].endswith("is behind.")
    assert (result.metrics["rows"], result.metrics["skipped"]) == (2, 1)
    assert result.notes[0].startswith("Skipped broken.wav")
    assert command_for(TAB, result).endswith("--data set")
    assert (
        run(ANNOTATE, data=shutil.make_archive(tmp_path / "up", "zip", tmp_path, "set")).files == result.files
    )
    write_audio(folder / "a.wav", source(0))
    assert run(ANNOTATE, data=folder).inputs != result.inputs


def test_saving_never_overwrites(folder):
    result = run(ANNOTATE, data=folder, save=True)
    assert (folder / "captions.jsonl").read_bytes() == result.files["captions.jsonl"]
    with pytest.raises(InputError, match="exists already"):
        run(ANNOTATE, data=folder, save=True)


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ("../a.wav", "lies outside it"),
        ("notes.txt", "holds no recordings"),
        ("a.wav", "No recording in up.zip"),
    ],
)
def test_an_unusable_zip_is_explained(tmp_path, member, message):
    with zipfile.ZipFile(tmp_path / "up.zip", "w") as archive:
        archive.writestr(member, "text")
    with pytest.raises(InputError, match=message):
        run(ANNOTATE, data=tmp_path / "up.zip")


def test_only_a_folder_setting_takes_a_folder(folder):
    with pytest.raises(InputError, match="is a folder"):
        run(LISTEN, audio=folder)
