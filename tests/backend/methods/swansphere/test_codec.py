import numpy as np
import pytest
import torch
from scipy import signal

from backend.methods.swansphere import codec, spectra
from backend.methods.swansphere.clock import HOP, RATE, WINDOW
from backend.methods.swansphere.spatial.ambisonics import angle_between, intensity, turn_scene, unit_vector
from backend.methods.swansphere.world.judge import judge
from backend.methods.swansphere.world.scenes import Scene, Source, sound_of
from backend.methods.swansphere.world.sounds import SOUNDS


def clip(*sources, seconds=2):
    scene = Scene(tuple(sources), seconds, seed=11)
    return scene, torch.from_numpy(sound_of(scene))[None]


def test_the_transform_agrees_with_scipy():
    noise = np.random.default_rng(0).standard_normal(4000).astype(np.float32)
    reference = signal.stft(noise, RATE, "hann", WINDOW, WINDOW - HOP, boundary=None, padded=False)[2].T
    np.testing.assert_allclose(
        spectra.stft(torch.from_numpy(noise))[: len(reference)], 2 * reference, atol=1e-5
    )


def test_a_streamed_tone_is_steady_across_chunks_and_keeps_its_direction():
    tone = 0.1 * np.sin(2 * np.pi * 587.3 * np.arange(2 * RATE) / RATE).astype(np.float32)
    magnitude = spectra.stft(torch.from_numpy(tone)).abs()[None]
    towards = unit_vector(-120, 25)
    direction = torch.tensor(towards).float()[None, :, None, None].expand(1, 3, *magnitude.shape[1:])
    synthesiser = spectra.Synthesiser(1)
    chunks = zip(magnitude.split(32, 1), direction.split(32, 2), strict=True)
    ambix = torch.cat([synthesiser(*chunk) for chunk in chunks], -1)[0].numpy()
    assert ambix.shape == (4, len(tone))
    np.testing.assert_allclose(np.abs(signal.hilbert(ambix[0]))[2000:-2000], 0.1, rtol=0.03)
    assert angle_between(intensity(ambix), towards) < 0.05


@pytest.mark.parametrize("sound", SOUNDS)
def test_the_round_trip_keeps_each_sound_and_its_path(shipped, sound):
    scene, ambix = clip(Source(sound, ((170.0, -20.0), (-100.0, 50.0))))
    decoded = shipped.sound(shipped.codec.encode(ambix))
    found = judge(decoded[0], scene, timed=True)
    assert found.heard == (sound,)
    assert found.direction_error < 3
    before, after = (spectra.analyse(torch.as_tensor(item))[0] for item in (ambix, decoded))
    assert (after - before).norm() < 0.25 * before.norm()


def test_opposite_sources_do_not_cancel(shipped):
    scene, ambix = clip(Source("flute", ((90.0, 0.0),)), Source("drum", ((-90.0, 0.0),)))
    assert judge(shipped.sound(shipped.codec.encode(ambix))[0], scene, timed=True).direction_error < 3


def test_latents_turn_with_the_scene(shipped):
    _, ambix = clip(Source("bell", ((10.0, 20.0),)), Source("bird", ((-70.0, 0.0),)))
    expected = shipped.codec.encode(torch.from_numpy(turn_scene(ambix[0].numpy(), 70))[None])
    turned = codec.turned(shipped.codec.encode(ambix), torch.tensor([np.radians(70)]).float())
    torch.testing.assert_close(turned, expected, atol=1e-3, rtol=0)


def test_chunked_and_whole_decoding_agree(shipped):
    latents = shipped.codec.encode(clip(Source("guitar", ((0.0, 0.0), (90.0, 0.0))))[1])
    magnitudes, directions = zip(*map(shipped.codec.decode, latents.split(4, 1)), strict=True)
    whole = shipped.codec.decode(latents)
    torch.testing.assert_close((torch.cat(magnitudes, 1), torch.cat(directions, 2)), whole, atol=1e-4, rtol=0)


def test_silence_stays_silent(shipped):
    assert np.abs(shipped.sound(shipped.codec.encode(torch.zeros(1, 4, RATE)))).max() < 2e-3
