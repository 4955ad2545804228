from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.data.audio import audio_bytes, read_audio
from backend.errors import InputError
from tests.media import RATE, noise, write_audio, write_movie


def tones(channels, rate, seconds=1.0):
    """Channel c holds 300·(c + 1) Hz, so that any reordering shows."""
    hertz = 300 * np.arange(1, channels + 1)[:, None]
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def assert_in_order(sound):
    peaks = np.abs(np.fft.rfft(sound.samples)).argmax(1) * sound.rate / sound.samples.shape[1]
    assert peaks == pytest.approx([300, 600, 900, 1200], abs=3)
    assert sound.samples.std(1) == pytest.approx(0.3 / 2**0.5, rel=0.1)


@pytest.mark.parametrize(
    ("name", "rate", "how"),
    [
        ("a.wav", 8_000, {"subtype": "PCM_U8"}),
        ("a.WAV", 44_100, {"subtype": "PCM_24"}),
        ("a.amb", 96_000, {"format": "WAVEX", "subtype": "FLOAT"}),
        ("a.flac", 22_050, {}),
        ("a.ogg", 32_000, {}),
        ("a.opus", 48_000, {"format": "OGG", "subtype": "OPUS"}),
        ("a.caf", 16_000, {}),
        ("misnamed.ogg", 16_000, {"format": "FLAC"}),
    ],
)
def test_audio_files_keep_their_rate_and_channel_order(tmp_path, name, rate, how):
    sound = read_audio(write_audio(tmp_path / name, tones(4, rate), rate, **how))
    assert (sound.rate, sound.channels) == (rate, 4)
    assert_in_order(sound)


@pytest.mark.parametrize(
    ("name", "codec", "layout", "channels"),
    [
        ("a.mp4", "aac", "4.0", 4),
        ("a.mp4", "aac", "quad", 4),
        ("a.webm", "libopus", "quad", 4),
        ("a.mov", "pcm_s16le", "4.0", 4),
        ("a.mkv", "pcm_s24le", "hexadecagonal", 16),
    ],
)
def test_a_videos_track_keeps_its_channel_order(tmp_path, name, codec, layout, channels):
    tracks = [(tones(2, 48_000)[::-1], "stereo"), (tones(channels, 48_000), layout)]
    sound = read_audio(write_movie(tmp_path / name, shades=[0] * 10, tracks=tracks, codec=codec))
    assert sound.channels == channels
    assert "track 2 of 2" in sound.notes[0]
    assert_in_order(sound)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder, samples = tmp_path_factory.mktemp("whole"), np.stack([noise(2, seed) for seed in range(4)])
    paths = [
        write_audio(folder / f"a.{suffix}", samples)
        for suffix in ("wav", "flac", "ogg", "aiff", "w64", "caf")
    ]
    paths.append(write_audio(folder / "long.wav", samples, format="RF64"))
    track = [(np.tile(samples, 3), "quad")]
    paths.append(write_movie(folder / "late.mp4", tracks=track))
    paths.append(write_movie(folder / "early.mp4", tracks=track, options={"movflags": "faststart"}))
    paths.append(write_movie(folder / "a.webm", tracks=track, codec="libopus"))
    return {path.name: path.read_bytes() for path in paths}


@pytest.mark.parametrize("share", [0.001, 0.3, 0.7])
def test_a_truncated_file_is_refused(whole, saved, share):
    for name, content in whole.items():
        assert read_audio(saved(name, content)).samples.shape[1] >= 2 * RATE
        with pytest.raises(InputError, match=f"{name}.*truncated"):
            read_audio(saved(name, content[: int(share * len(content))]))


def test_a_wav_written_to_a_pipe_is_whole(whole, saved):
    content = whole["a.wav"]
    piped = content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:]
    assert read_audio(saved("piped.wav", piped)).samples.shape == (4, 2 * RATE)


def test_unusable_files_are_explained(tmp_path, saved, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_MAX_MEDIA_SECONDS", "2")
    cases = {
        write_audio(tmp_path / "nan.wav", [0, np.nan, np.inf], subtype="FLOAT"): "2 samples.*NaN",
        write_audio(tmp_path / "none.wav", np.zeros((4, 0))): "no samples",
        write_audio(tmp_path / "slow.wav", noise(0.1), 4000): "4,000 Hz",
        write_audio(tmp_path / "long.wav", noise(3)): "3 seconds.*LIVEPAPER_MAX_MEDIA_SECONDS",
        write_movie(tmp_path / "mute.mp4", shades=[0]): "no audio track",
        saved("text.wav", "not sound at all"): "cannot be read as audio",
        saved("picture.wav", b"\x89PNG...."): "PNG image",
    }
    for path, message in cases.items():
        with pytest.raises(InputError, match=f"{path.name}.*{message}"):
            read_audio(path)


def test_a_written_float_wav_is_exact_and_holds_no_time(saved):
    samples = tones(4, RATE)
    content = audio_bytes(samples, RATE, "WAV", "FLOAT")
    assert np.array_equal(read_audio(saved("out.wav", content)).samples, samples)
    assert content[content.index(b"PEAK") + 12 :][:4] == bytes(4)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(data=st.data())
def test_damage_gives_finite_sound_or_a_message(whole, saved, damage, data):
    name = data.draw(st.sampled_from(sorted(whole)))
    content = data.draw(damage(whole[name][:300])) + whole[name][300:]
    with suppress(InputError):
        assert np.isfinite(read_audio(saved(name, content)).samples).all()
