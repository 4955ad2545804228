import numpy as np
import pytest

from backend.errors import InputError
from backend.methods.swansphere.spatial.ambisonics import (
    CONVENTION_NAMES,
    encode,
    even_directions,
    from_ambix,
)
from backend.methods.swansphere.spatial.recordings import read_ambisonics
from tests.media import noise, source, write_audio

FIELDS = {
    "one": source(40, 25),
    "two": source(90) + source(-90, seed=1),
    "silent x": source(90) + source(0, 90, seed=1),
    "diffuse": sum(encode(noise(seed=seed), u) for seed, u in enumerate(even_directions(30))) / 6,
}


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("true", CONVENTION_NAMES)
def test_only_the_wrong_convention_is_warned_of(tmp_path, field, true):
    path = write_audio(tmp_path / "a.wav", from_ambix(FIELDS[field], true), subtype="FLOAT")
    for stated in CONVENTION_NAMES:
        recording = read_ambisonics(path, stated)
        if stated == true:
            assert recording.notes == ()
            assert abs(recording.ambix - FIELDS[field]).max() < 1e-6
        else:
            assert f"try the convention {true}" in recording.notes[0]


def test_higher_orders_give_their_first_four_channels(tmp_path):
    path = write_audio(
        tmp_path / "a.wav", np.concatenate([source(30), np.tile(noise(), (12, 1))]), subtype="FLOAT"
    )
    recording = read_ambisonics(path)
    assert np.array_equal(recording.ambix, source(30))
    assert "16 channels" in recording.notes[0]
    assert "first four" in recording.notes[0]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        *((np.tile(noise(), (count, 1)), f"has {count} channel.*has 4") for count in (1, 2, 3, 5, 6, 8)),
        (np.zeros((4, 800)), "is silent"),
        (np.full((4, 800), 0.2), "is silent"),
        (source(30) * np.float32([[0], [1], [1], [1]]), "is silent.*it is W"),
    ],
)
def test_what_is_not_ambisonics_is_explained(tmp_path, samples, message):
    with pytest.raises(InputError, match=f"a.wav {message}"):
        read_ambisonics(write_audio(tmp_path / "a.wav", samples))


def test_real_files_are_warned_of_only_when_misread(real_data):
    paths = [path for path in (real_data / "audio").glob("foa_*/*") if path.suffix != ".csv"]
    assert len(paths) == 13
    for path in paths:
        true, wrong = ("fuma", "ambix") if "fuma" in path.name else ("ambix", "fuma")
        assert read_ambisonics(path, true).notes == (), path.name
        assert true in read_ambisonics(path, wrong).warning, path.name
