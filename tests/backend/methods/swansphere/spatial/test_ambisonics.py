import numpy as np
import pytest

from backend.methods.swansphere.spatial import ambisonics as foa
from backend.methods.swansphere.spatial.paths import path_directions
from tests.media import noise, source


@pytest.mark.parametrize(
    ("place", "gains"), [((0, 0), [1, 0, 0, 1]), ((90, 0), [1, 1, 0, 0]), ((0, 90), [1, 0, 1, 0])]
)
def test_the_channels_are_w_y_z_x(place, gains):
    assert foa.encode([1.0], foa.unit_vector(*place))[:, 0] == pytest.approx(gains, abs=1e-7)


def test_intensity_returns_the_direction_and_opposite_sources_cancel():
    assert foa.angles(foa.intensity(source(-135, 20))) == pytest.approx((-135, 20), abs=1e-3)
    assert foa.diffuseness(source(-135, 20)) == pytest.approx(0, abs=1e-5)
    assert foa.diffuseness(source(90) + source(-90, seed=1)) > 0.95


def test_the_angle_wraps_and_silence_is_a_miss():
    assert foa.angle_between(foa.unit_vector(179, 0), 5 * foa.unit_vector([-179, -1], 0)) == pytest.approx(
        [2, 180]
    )
    assert foa.angle_between([0, 0, 0], [1, 0, 0]) == 90


def test_turning_the_head_undoes_turning_the_scene():
    assert foa.turn_scene(source(0), 70, 30) == pytest.approx(source(70, 30), abs=1e-6)
    assert foa.turn_head(source(70, 30), 70, 30) == pytest.approx(source(0), abs=1e-6)
    assert foa.turn_head(source(0), 90) == pytest.approx(source(-90), abs=1e-6)


def test_conventions():
    wave = foa.encode([1.0], [0.48, 0.6, 0.64])
    assert foa.from_ambix(wave, "fuma")[:, 0] == pytest.approx([2**-0.5, 0.48, 0.6, 0.64])
    assert foa.from_ambix(wave, "n3d")[:, 0] == pytest.approx([1, *(3**0.5 * np.array([0.6, 0.64, 0.48]))])
    channels = np.stack([noise(0.01, seed) for seed in range(4)])
    assert foa.to_ambix(foa.from_ambix(channels, "fuma"), "fuma") == pytest.approx(channels, abs=1e-6)


@pytest.mark.parametrize(
    ("path", "middle", "end"),
    [
        ("still", (60, 10), (60, 10)),
        ("circle", (-120, 10), (60, 10)),
        ("across", (0, 10), (-60, 10)),
        ("overhead", (0, 90), (-120, 10)),
    ],
)
def test_paths(path, middle, end):
    expected = foa.unit_vector(*np.transpose([(60, 10), middle, end]))
    assert path_directions(path, 60, 10, np.array([0, 0.5, 1])) == pytest.approx(expected)
