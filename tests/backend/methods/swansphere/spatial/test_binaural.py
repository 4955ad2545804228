import numpy as np
import pytest
from scipy.signal import fftconvolve

from backend.data.sofa import read_sofa
from backend.methods.swansphere.spatial import head_model
from backend.methods.swansphere.spatial.ambisonics import even_directions, steering, unit_vector
from backend.methods.swansphere.spatial.binaural import (
    head_for,
    measured_head,
    model_head,
    render,
    worst_peak,
)
from backend.methods.swansphere.spatial.levels import (
    CEILING,
    LOUDEST_DB,
    QUIETEST_DB,
    decibels,
    playback_gain,
)
from tests.media import RATE, source, write_sofa

FILTERS = model_head(RATE).filters


def response(filters, rate, place, hertz):
    """(ears, frequencies), for a plane wave."""
    impulse = np.einsum("c,ect->et", steering(unit_vector(*place)), filters)
    return impulse @ np.exp(-2j * np.pi * np.outer(np.arange(impulse.shape[1]), hertz) / rate)


def level(filters, rate, place, low, high):
    return 10 * np.log10(
        np.mean(abs(response(filters, rate, place, np.linspace(low, high, 20))) ** 2, axis=1)
    )


def lead(filters, rate):
    """How much earlier the left ear hears a source on the left, at 400 Hz."""
    left, right = response(filters, rate, (90, 0), [400])[:, 0]
    return np.angle(left / right) / (2 * np.pi * 400)


def test_the_sphere_meets_its_known_limits():
    near, far = head_model.sphere(np.array([1.0, -1.0]), np.array([50.0, 20_000.0]))
    assert abs(near) == pytest.approx([1, 2], abs=0.03)
    delay = np.angle(near[0] / far[0]) / (2 * np.pi * 50)
    assert delay == pytest.approx(3 * head_model.RADIUS / head_model.SOUND_SPEED, rel=0.01)


@pytest.mark.parametrize("rate", [16_000, 22_050, 44_100, 96_000])
def test_the_model_gives_side_front_and_height_cues(rate):
    filters = model_head(rate).filters
    assert np.subtract(*level(filters, rate, (90, 0), 2000, 6000)) > 10
    assert 600e-6 < lead(filters, rate) < 800e-6
    assert level(filters, rate, (0, 0), 3000, 6000)[0] > level(filters, rate, (180, 0), 3000, 6000)[0] + 4
    assert level(filters, rate, (0, 50), 6000, 7500)[0] > level(filters, rate, (0, -40), 6000, 7500)[0] + 4


def test_the_models_cues_are_those_of_a_measured_head(real_data):
    kemar = head_for(44_100, real_data / "audio" / "hrtf" / "MIT_KEMAR_normal_pinna.sofa").filters
    model = model_head(44_100).filters
    assert lead(model, 44_100) == pytest.approx(lead(kemar, 44_100), rel=0.15)
    for one, other, band in [
        ((90, 0), (-90, 0), (2e3, 6e3)),
        ((0, 0), (180, 0), (3e3, 6e3)),
        ((0, 50), (0, -40), (6e3, 9e3)),
    ]:
        ours, theirs = (
            level(head, 44_100, one, *band)[0] - level(head, 44_100, other, *band)[0]
            for head in (model, kemar)
        )
        assert theirs > 2
        assert ours == pytest.approx(theirs, abs=5)


@pytest.mark.parametrize("rate", [8_000, 48_000])
def test_a_sofa_files_level_and_delay_survive_the_fit(tmp_path, rate):
    filters = head_for(rate, write_sofa(tmp_path / "a.sofa", even_directions(100))).filters
    assert np.subtract(*level(filters, rate, (90, 0), 1500, 3000)) == pytest.approx(12, abs=2)
    assert 200e-6 < lead(filters, rate) < 400e-6


def test_a_horizontal_sofa_file_says_that_it_has_no_height(tmp_path):
    head = measured_head(
        read_sofa(write_sofa(tmp_path / "a.sofa", unit_vector(np.arange(0, 360, 10), 0))), RATE
    )
    assert "no cue for height" in head.notes[0]
    assert abs(head.filters[:, 2]).max() < 1e-6


def test_rendering_is_convolution_and_negating_y_swaps_the_ears():
    ambix = source(50, 20, seconds=2.5) + source(-170, seconds=2.5, seed=1)
    ears = render(ambix, FILTERS)
    assert abs(ears - fftconvolve(ambix[None], FILTERS, axes=-1).sum(1)[:, : ambix.shape[1]]).max() < 1e-5
    assert abs(render(ambix * np.float32([[1], [-1], [1], [1]]), FILTERS) - ears[::-1]).max() < 1e-4
    assert abs(np.subtract(*render(source(90), FILTERS, yaw=90))).max() < 1e-4


@pytest.mark.parametrize("count", [1, 4])
def test_no_turn_of_the_head_passes_the_worst_peak(count):
    ambix = sum(source(100 * seed, 20 * seed, 1.2, seed) for seed in range(count))
    turns = [(yaw, pitch) for yaw in range(0, 360, 30) for pitch in (-60, 0, 60)]
    found = max(abs(render(ambix, FILTERS, *turn)).max() for turn in turns)
    assert found <= worst_peak(ambix, FILTERS) < 1.5 * found


def test_levels_are_safe_and_otherwise_untouched():
    def heard(ambix, **how):
        return render(ambix, FILTERS) * playback_gain(ambix, RATE, FILTERS, **how)

    assert playback_gain(source(45), RATE, FILTERS) == playback_gain(source(45) / 100, RATE, FILTERS) == 1
    assert decibels(heard(source(45) * 1000).std()) == pytest.approx(LOUDEST_DB, abs=1.5)
    assert decibels(heard(source(45) / 50, boost=True).std()) == pytest.approx(QUIETEST_DB, abs=1.5)
    click = source(90) * (np.arange(RATE // 2) == 100) * 500
    assert 0.7 < abs(heard(click)).max() <= CEILING
