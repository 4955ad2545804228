from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from backend.data.video import encode_video, has_video, read_panorama
from backend.errors import InputError
from tests.media import source, write_movie

SHADES = list(range(0, 200, 10))


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.mkv", "a.avi"])
def test_a_video_gives_the_frame_that_shows_at_each_time(tmp_path, name):
    panorama = read_panorama(write_movie(tmp_path / name, shades=SHADES))
    assert panorama.seconds == pytest.approx(2, abs=0.11)
    frames = list(panorama.frames([0, 0.09, 0.1, 1.25, 99], 16))
    assert {frame.shape for frame in frames} == {(8, 16, 3)}
    assert [frame.mean() for frame in frames] == pytest.approx([0, 0, 10, 120, 190], abs=3)


def test_times_are_taken_one_by_one(tmp_path):
    times = iter([0.0, 0.5, 1.0])
    next(read_panorama(write_movie(tmp_path / "a.mp4", shades=SHADES)).frames(times, 16))
    assert list(times) == [0.5, 1.0]


@pytest.mark.parametrize(
    ("suffix", "mode"), [("png", "RGBA"), ("jpg", "L"), ("webp", "RGB"), ("png", "I;16")]
)
def test_a_picture_is_averaged_and_keeps_its_sides(tmp_path, suffix, mode):
    pixels = np.zeros((64, 128), np.uint8)
    pixels[:, :64:2] = 200
    image = (
        Image.fromarray(pixels.astype(np.uint16) << 8)
        if mode == "I;16"
        else Image.fromarray(pixels).convert(mode)
    )
    image.save(tmp_path / f"a.{suffix}")
    panorama = read_panorama(tmp_path / f"a.{suffix}")
    (frame,) = panorama.frames([5.0], 8)
    assert panorama.seconds is None
    assert [frame[:, :4].mean(), frame[:, 4:].mean()] == pytest.approx([100, 0], abs=3)


def test_a_picture_is_turned_upright_before_its_shape_counts(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 202)).save(tmp_path / "a.jpg", exif=exif)
    assert "202×100, and is stretched" in read_panorama(tmp_path / "a.jpg").notes[0]


def test_unusable_panoramas_are_explained(tmp_path, saved, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_MAX_MEDIA_SECONDS", "2")
    monkeypatch.setenv("LIVEPAPER_MAX_PIXELS", "10000")
    Image.new("RGB", (64, 64)).save(tmp_path / "square.png")
    Image.new("RGB", (200, 100)).save(tmp_path / "large.png")
    Image.effect_noise((128, 64), 50).save(tmp_path / "whole.jpg")
    sound = write_movie(tmp_path / "sound.mp4", tracks=[(source(0), "quad")])
    early = write_movie(tmp_path / "early.mp4", shades=SHADES, options={"movflags": "faststart"})
    webm = write_movie(tmp_path / "a.webm", shades=SHADES)
    cases = {
        tmp_path / "square.png": "64×64.*not 2:1.*stereoscopic",
        write_movie(tmp_path / "flat.mp4", shades=[0], size=(64, 36)): "not 2:1",
        tmp_path / "large.png": "20,000 pixels",
        write_movie(tmp_path / "long.mp4", shades=[0] * 40): "4 seconds",
        sound: "no video frames",
        saved("cut.jpg", (tmp_path / "whole.jpg").read_bytes()[:2000]): "truncated",
        saved("cut.mp4", early.read_bytes()[:-150]): "truncated",
        saved("cut.webm", webm.read_bytes()[:-300]): "truncated",
        saved("list.mp4", f"ffconcat version 1.0\nfile '{early}'\n"): "cannot be read",
    }
    for path, message in cases.items():
        with pytest.raises(InputError, match=f"{path.name}.*{message}"):
            read_panorama(path)
    assert has_video(early)
    assert not has_video(sound)


def test_encoded_video_reads_back(saved):
    frames = (np.full((32, 64, 3), shade, np.uint8) for shade in SHADES)
    panorama = read_panorama(saved("out.webm", encode_video(frames, 4)))
    assert panorama.seconds == pytest.approx(5)
    assert [frame.mean() for frame in panorama.frames([0.5, 4.0], 16)] == pytest.approx([20, 160], abs=3)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    for name in ("a.png", "a.jpg"):
        Image.linear_gradient("L").resize((32, 16)).save(folder / name)
    for name in ("a.mp4", "a.webm"):
        write_movie(folder / name, shades=SHADES[:5])
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@settings(max_examples=120, derandomize=True, deadline=None)
@given(data=st.data())
def test_damage_gives_frames_or_a_message(whole, saved, damage, data):
    name = data.draw(st.sampled_from(sorted(whole)))
    with suppress(InputError):
        frames = read_panorama(saved(name, data.draw(damage(whole[name])))).frames([0, 1], 8)
        assert [frame.shape for frame in frames] == [(4, 8, 3)] * 2


def test_a_real_photograph(real_data):
    panorama = read_panorama(real_data / "panorama" / "examplepano.jpg")
    (frame,) = panorama.frames([0], 256)
    assert (panorama.width, panorama.notes) == (4096, ())
    assert frame[:30, :, 2].mean() > frame[:30, :, 0].mean() + 30, "the sky is at the top, and blue"
