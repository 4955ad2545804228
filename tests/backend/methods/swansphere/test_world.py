import numpy as np
import pytest

from backend.methods.swansphere.clock import RATE
from backend.methods.swansphere.spatial.ambisonics import (
    angle_between,
    encode,
    intensity,
    turn_scene,
    unit_vector,
)
from backend.methods.swansphere.training.corpus import GeneratedScenes
from backend.methods.swansphere.world import phrasing, pictures
from backend.methods.swansphere.world.judge import MISS, judge, sounds_in
from backend.methods.swansphere.world.parsing import parse
from backend.methods.swansphere.world.scenes import (
    BEHIND,
    FRONT,
    HELD_OUT_PAIRS,
    LEFT,
    RIGHT,
    Scene,
    Source,
    move,
    random_scene,
    sound_of,
)


def test_a_source_on_the_left_is_heard_and_drawn_on_the_left():
    scene = Scene((Source("water", (LEFT,)),))
    np.testing.assert_allclose(sound_of(scene), encode(scene.stems[0], (0, 1, 0)), atol=1e-6)
    hidden = Scene((Source("water", (LEFT,), visible=False),))
    rows, columns = np.nonzero((pictures.draw(scene, 0, 256) != pictures.draw(hidden, 0, 256)).any(-1))
    assert (rows.mean() + 0.5, columns.mean() + 0.5) == pytest.approx((64, 64), abs=0.5)


def test_a_move_takes_four_seconds_and_opposites_pass_the_front():
    source = Source("bell", move(LEFT, RIGHT))
    expected = unit_vector([90, 45, 0, -90, -90], 0)
    assert angle_between(source.directions([0, 1, 2, 4, 9]), expected).max() < 0.01
    assert angle_between(intensity(sound_of(Scene((source,), 6))[:, 5 * RATE :]), (0, -1, 0)) < 0.01


def test_a_badge_is_dark_while_its_source_rests():
    scene = Scene((Source("flute", (FRONT,), rests=((1.0, 2.0),)),))
    assert not scene.stems[0][RATE : 2 * RATE].any()
    lit, dark = pictures.film(scene, [0.6, 1.5], 64)[:, 14:18, 30:34].astype(float)
    assert dark.mean() < 0.5 * lit.mean()


def test_training_never_sees_a_held_out_pattern_or_pair():
    for kind in ("still", "moving", "circling"):
        splits = [set(patterns) for patterns in phrasing._PATTERNS[kind].values()]
        assert len(set.union(*splits)) == sum(map(len, splits))
    rng = np.random.default_rng(0)
    scenes = [phrasing.prompted_scene(rng, "train")[0] for _ in range(100)] + [
        random_scene(rng) for _ in range(100)
    ]
    assert not any({source.sound for source in scene.sources} in HELD_OUT_PAIRS for scene in scenes)
    assert max(np.abs(GeneratedScenes(9, 0).clip(index).ambix).max() for index in range(9)) < 0.7


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("A Bell on my LEFT, moving behind me", [("bell", (LEFT, BEHIND))]),
        ("drums right in front of me", [("drum", (FRONT,))]),
        (
            "a bird flying from left to right and a drum behind me",
            [("bird", (LEFT, FRONT, RIGHT)), ("drum", (BEHIND,))],
        ),
        ("on the right, a flute; water above on my left", [("flute", (RIGHT,)), ("water", ((90, 40),))]),
        ("a guitar going to the back from my right", [("guitar", (RIGHT, BEHIND))]),
        ("a bird moving left to right", [("bird", (LEFT, FRONT, RIGHT))]),
        ("a bell on my left and a dog behind me", []),
        ("a bell on my left and a bell on my right", []),
        ("a bell left right", []),
        ("a dog on the left", []),
        ("", []),
    ],
)
def test_the_parser(prompt, expected):
    assert [(source.sound, source.path) for source in parse(prompt)] == expected


def test_the_parser_reads_back_generated_prompts():
    rng = np.random.default_rng(0)
    cases = [phrasing.prompted_scene(rng, split) for split in ("train", "validation", "test") * 100]
    assert np.mean([parse(prompt) == scene.sources for scene, prompt in cases]) > 0.97


def test_the_judge_knows_true_sound_turned_sound_and_silence():
    rng = np.random.default_rng(123)
    scenes = [random_scene(rng, held_out_pairs=True) for _ in range(20)]
    found = [judge(sound_of(scene), scene, timed=True) for scene in scenes]
    assert sum(item.right_sounds for item in found) >= 19
    assert max(item.direction_error for item in found) < 5
    scene = Scene((Source("flute", (LEFT,)), Source("guitar", (FRONT,))))
    assert judge(turn_scene(sound_of(scene), 30), scene, timed=True).direction_error == pytest.approx(
        30, abs=3
    )
    swapped = Scene((Source("flute", (FRONT,)), Source("guitar", (LEFT,))))
    assert judge(sound_of(swapped), scene, timed=True).direction_error > 80
    for timed in (True, False):
        silence = judge(np.zeros((4, 4 * RATE), np.float32), scene, timed)
        assert (silence.direction_error, silence.heard) == (MISS, ())


def test_hiss_is_none_of_the_sounds():
    assert sounds_in(0.05 * np.random.default_rng(1).standard_normal(4 * RATE)) == ()
