import csv
import json
import re

import numpy as np
import pytest

from backend.methods.swansphere.spatial.ambisonics import (
    angle_between,
    encode,
    even_directions,
    intensity,
    unit_vector,
)
from backend.methods.swansphere.spatial.captions import annotate, recordings_in
from backend.methods.swansphere.spatial.paths import path_directions, place
from backend.methods.swansphere.spatial.recordings import read_ambisonics
from tests.media import RATE, noise, source

TIMES = np.arange(2 * RATE) / RATE


def words(caption):
    """Direction words, inside other words too."""
    return re.findall("front|behind|left|right|above|below|back|high|low|up|down", caption)


def room(seconds):
    return sum(encode(noise(seconds, 50 + seed), u) for seed, u in enumerate(even_directions(30))) / 30**0.5


@pytest.mark.parametrize(
    ("direction", "expected"),
    [
        ((0, 0), "front"),
        ((179, 5), "behind"),
        ((-100, -40), "right below"),
        ((30, 80), "above"),
        ((140, 0), "behind left"),
    ],
)
def test_a_still_source_gets_its_words_and_no_others(direction, expected):
    annotation = annotate(source(*direction, seconds=1), RATE)
    assert words(annotation.caption) == expected.split()
    assert angle_between(annotation.events[0].direction, unit_vector(*direction)) < 0.1


@pytest.mark.parametrize("other", [(-90, 0), (30, 30)])
@pytest.mark.parametrize("gain", [1, 0.15])
def test_two_sources_with_the_same_spectrum_are_told_apart(other, gain):
    events = annotate(source(90, seconds=1) + gain * source(*other, seconds=1, seed=1), RATE).events
    assert len(events) == 2
    errors = angle_between(
        np.array([event.direction for event in events])[:, None], unit_vector(*np.transpose([(90, 0), other]))
    )
    assert errors.min(axis=0).max() < 1


def test_a_moving_source_is_tracked_through_the_seam_beside_a_still_one():
    ambix = place(noise(4), "circle", 0, 0) + source(0, 70, seconds=4, seed=1)
    still, moving = sorted(annotate(ambix, RATE).events, key=lambda event: event.moving)
    assert (words(still.sentence), words(moving.sentence)) == (
        ["above"],
        ["front", "left", "behind", "right", "front"],
    )
    truth = path_directions("circle", 0, 0, moving.times / 4)
    assert np.nanmax(angle_between(unit_vector(moving.azimuth, moving.elevation), truth)) < 5


def test_events_have_their_times_and_plain_json():
    ambix = np.concatenate([0 * source(0), source(90, seconds=1), 0 * source(0), source(-90)], axis=1)
    records = [event.record() for event in annotate(ambix, RATE).events]
    assert [(record["start"], record["end"]) for record in records] == [
        pytest.approx((0.5, 1.5), abs=0.06),
        pytest.approx((2, 2.5), abs=0.06),
    ]
    assert json.loads(json.dumps(records, allow_nan=False))[1]["azimuth"] == -90


def test_a_source_is_found_in_a_room_and_a_room_alone_has_no_direction():
    (event,) = annotate(source(-45, seconds=2) + room(2), RATE).events
    assert angle_between(event.direction, unit_vector(-45, 0)) < 5
    assert not event.moving
    assert annotate(room(2), RATE).caption.endswith("noisy sound comes from all around.")
    assert annotate(np.zeros((4, 100), np.float32), RATE).caption == "Silence."


@pytest.mark.parametrize(
    ("mono", "expected"),
    [
        (np.sin(2 * np.pi * 110 * TIMES), "steady, deep, tonal sound"),
        (np.sin(2 * np.pi * 3000 * TIMES) * np.exp(-2 * TIMES), "fading, shrill, tonal sound"),
        (noise(2) * (TIMES % 0.5 < 0.2), "repeated, shrill, noisy sound"),
    ],
)
def test_adjectives(mono, expected):
    assert annotate(encode(mono, unit_vector(0, 0)), RATE).events[0].sound == expected


@pytest.mark.parametrize("samples", [1, 30, 900])
def test_a_very_short_clip(samples):
    assert words(annotate(source(90)[:, :samples], RATE).caption) == ["left"]


def test_recordings_in_a_folder(tmp_path):
    for name in ("b.WAV", "sub/a.mp4", "._b.wav", "notes.txt", ".cache/c.wav", "__MACOSX/d.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert recordings_in(tmp_path) == [tmp_path / "b.WAV", tmp_path / "sub" / "a.mp4"]


def test_real_speech_is_within_two_degrees_with_the_right_words(real_data):
    folder = real_data / "audio" / "foa_directions"
    rows = list(csv.DictReader((folder / "directions.csv").read_text().splitlines()))
    assert len(rows) == 10
    for row in rows:
        recording = read_ambisonics(folder / row["file"], row["convention"])
        truth = unit_vector(float(row["azimuth_deg"]), float(row["elevation_deg"]))
        assert angle_between(intensity(recording.ambix), truth) < 2
        name = (
            row["file"]
            .split("_")[0]
            .replace("back", "behind")
            .replace("up", "above")
            .replace("down", "below")
        )
        assert words(annotate(recording.ambix, recording.rate).caption) == name.split("-")
