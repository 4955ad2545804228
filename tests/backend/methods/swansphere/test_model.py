"""The shipped weights, through the public API."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from backend.errors import InputError
from backend.methods.swansphere import Sampling, SwanSphere, codec, study, svac, weights
from backend.methods.swansphere.clock import PATCH, RATE, picture_times
from backend.methods.swansphere.spatial.ambisonics import angle_between, intensity
from backend.methods.swansphere.world.judge import judge
from backend.methods.swansphere.world.parsing import parse
from backend.methods.swansphere.world.pictures import film
from backend.methods.swansphere.world.scenes import SHOWCASE, Scene, Source, sound_of

FAST = Sampling(steps=6)


def test_a_bell_on_my_left_moves_behind_me(shipped):
    prompt = "a bell on my left, moving behind me"
    ambix = shipped.generate(prompt)
    assert ambix.shape == (4, 4 * RATE)
    assert judge(ambix, Scene(parse(prompt)), timed=False).heard == ("bell",)
    assert angle_between(intensity(ambix[:, :PATCH]), (0, 1, 0)) < 15
    assert angle_between(intensity(ambix[:, -PATCH:]), (-1, 0, 0)) < 15


@pytest.mark.parametrize("given", ["text", "video"])
def test_held_out_scenes_are_placed_and_recognised(shipped, given):
    cases = [study.held_out("validation", given, index) for index in range(10)]
    scores = study.scores(list(shipped.sound(study.sample(shipped, cases, FAST, 0))), cases)
    assert np.median(scores["direction_error"]) < 15
    assert np.mean(scores["right_sounds"]) >= 0.8


def test_a_long_stream_keeps_its_sound_and_place(shipped):
    prompt = "a guitar on my right"
    tail = shipped.generate(prompt, seconds=16, sampling=Sampling(steps=3))[:, -4 * RATE :]
    found = judge(tail, Scene(parse(prompt)), timed=False)
    assert found.right_sounds
    assert found.direction_error < 15


def test_later_frames_never_change_earlier_audio_and_are_not_read_early(shipped):
    frames = list(film(SHOWCASE["duet"], picture_times(6), 128))
    other = frames[:3] + list(film(SHOWCASE["bird"], picture_times(3), 128))
    first, second = (shipped.generate("", item, seconds=1.5, sampling=FAST) for item in (frames, other))
    assert np.array_equal(first[:, : 3 * PATCH], second[:, : 3 * PATCH])
    assert not np.allclose(first[:, 3 * PATCH :], second[:, 3 * PATCH :], atol=1e-3)
    remaining = iter(frames)
    piece = next(shipped.stream("", remaining, seconds=60, sampling=FAST))
    assert len(list(remaining)) == 5
    assert np.array_equal(piece.ambix, first[:, :PATCH])


def test_the_stream_is_what_the_check_scores(shipped):
    case = study.held_out("validation", "both", 0)
    pieces = shipped.stream(case.clip.caption, case.clip.pictures, seconds=1, seed=3, sampling=FAST)
    streamed = torch.cat([piece.latents for piece in pieces])
    torch.testing.assert_close(streamed, study.sample(shipped, [case], FAST, 3)[0, :16], atol=1e-2, rtol=0)


def test_the_length_is_exact_the_seed_counts_and_nothing_clips(shipped):
    wild = Sampling(steps=2, plan=5, history=5)
    first, again, other = (
        shipped.generate("drums", seconds=0.6, seed=seed, sampling=wild) for seed in (1, 1, 2)
    )
    assert first.shape == (4, 9600)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert np.abs(first).max() <= 0.6001


def test_svac_and_the_rewards_prefer_the_true_sound(shipped):
    def latents(sound, azimuth):
        scene = Scene((Source(sound, ((azimuth, 0.0),), rests=((1.0, 2.5),)),), seed=5)
        return scene, shipped.codec.encode(torch.from_numpy(sound_of(scene))[None])

    scene, true = latents("flute", 40.0)
    video = shipped.svac.video(torch.from_numpy(film(scene, picture_times(16), 64))[None])
    noisy = true + torch.randn(true.shape, generator=torch.Generator().manual_seed(0))
    turned, drum = codec.turned(true, torch.tensor([torch.pi / 3])), latents("drum", 40.0)[1]
    similarity = svac.similarity(video, shipped.svac.audio(torch.cat([true, turned, drum, true.roll(24, 1)])))
    assert (similarity[0] > similarity[1:] + 0.1).all()
    scores = shipped.rewards(torch.cat([true, turned, drum, noisy]), true[0], video[0])
    assert scores["spatial"][:2].tolist() == pytest.approx([1, 1 / 3], abs=0.01)
    assert scores["semantic"][1] == pytest.approx(scores["semantic"][0])
    assert scores["semantic"][2] < scores["semantic"][0] - 0.05
    assert scores["quality"].argmin() == 3
    assert scores["total"].argmax() == 0
    assert all(((values >= 0) & (values <= 1)).all() for values in scores.values())


def test_the_baseline_is_of_like_size(shipped):
    ours, theirs = (
        sum(map(torch.numel, model.generator.parameters()))
        for model in (shipped, shipped.baselines()["whole_clip"])
    )
    assert theirs == pytest.approx(ours, rel=0.12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt": " "}, "neither a prompt nor a video"),
        ({"prompt": "a bell", "seconds": 0}, "above 0"),
        ({"prompt": "a bell and " * 30}, "Shorten it"),
        ({"pictures": []}, "no frames"),
        ({"pictures": [np.zeros((32, 32, 3), np.uint8)]}, "twice as wide"),
        ({"pictures": [np.zeros((32, 64, 3))]}, "uint8"),
    ],
)
def test_bad_requests(shipped, arguments, message):
    with pytest.raises(InputError, match=message):
        shipped.generate(**arguments)


def test_bad_weight_files(tmp_path):
    def written(**header):
        save_file({"codec/x": torch.zeros(1)}, tmp_path / "a.safetensors", {"livepaper": json.dumps(header)})
        return tmp_path / "a.safetensors"

    (tmp_path / "cut.safetensors").write_bytes(weights.SHIPPED.read_bytes()[:50_000])
    for path, message in [
        (lambda: tmp_path / "cut.safetensors", "cannot be read"),
        (lambda: tmp_path / "missing.safetensors", "cannot be read"),
        (lambda: weights.baselines_of(weights.SHIPPED), "cannot be read"),
        (lambda: written(format="livepaper-shapes", version=1), "holds no SwanSphere"),
        (lambda: written(format=weights.FORMAT, version=weights.VERSION + 1), "Update Livepaper"),
        (lambda: written(format=weights.FORMAT, version=1), "cannot be read"),
    ]:
        with pytest.raises(InputError, match=message):
            SwanSphere.load(path())
