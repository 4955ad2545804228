from contextlib import suppress

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.data.sofa import read_sofa
from backend.errors import InputError
from backend.methods.swansphere.spatial.ambisonics import even_directions
from tests.media import RATE, write_sofa

DIRECTIONS = even_directions(40)


@pytest.mark.parametrize("cartesian", [True, False])
@pytest.mark.parametrize("swap", [True, False])
def test_coordinates_delays_and_the_order_of_the_ears(tmp_path, cartesian, swap):
    head = read_sofa(write_sofa(tmp_path / "a.sofa", DIRECTIONS, cartesian=cartesian, swap=swap))
    assert head.directions == pytest.approx(DIRECTIONS)
    assert head.impulses[:, 0, 8] == pytest.approx(1 + 0.6 * DIRECTIONS[:, 1])
    assert head.delays[:, 0] * RATE == pytest.approx(2 - 2 * DIRECTIONS[:, 1])
    assert bool(head.notes) == swap


def test_a_head_that_turns_before_one_loudspeaker(tmp_path):
    turns = np.radians(np.arange(0, 360, 30))
    seen = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    path = write_sofa(tmp_path / "a.sofa", seen, SourcePosition=[[2.0, 0, 0]], ListenerView=seen * [1, -1, 1])
    assert read_sofa(path).directions == pytest.approx(seen)


def test_the_farthest_of_several_distances_is_used(tmp_path):
    both = np.concatenate([DIRECTIONS, DIRECTIONS])
    head = read_sofa(
        write_sofa(tmp_path / "a.sofa", both, SourcePosition=both * np.repeat([[0.3], [1]], 40, 0))
    )
    assert len(head.impulses) == 40
    assert "farthest, 1 m" in head.notes[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Data.IR": None}, "no impulse responses"),
        ({"Data.IR": np.ones((40, 4, 8))}, "two ears"),
        ({"Data.IR": np.zeros((40, 2, 8))}, "silent"),
        ({"Data.IR": np.full((40, 2, 8), np.nan)}, "missing values"),
        ({"Data.SamplingRate": None}, "no Data.SamplingRate"),
        ({"Data.SamplingRate": [0.0]}, "0 Hz"),
        ({"Data.SamplingRate": h5py.ExternalLink("other.sofa", "/Data.SamplingRate")}, "another file"),
        ({"SourcePosition": np.ones((40, 3))}, "fewer than 4"),
        ({"SourcePosition": np.ones((7, 3))}, "cannot be read"),
    ],
)
def test_unusable_files_are_explained(tmp_path, changes, message):
    write_sofa(tmp_path / "other.sofa", DIRECTIONS)
    with pytest.raises(InputError, match=f"a.sofa.*{message}"):
        read_sofa(write_sofa(tmp_path / "a.sofa", DIRECTIONS, **changes))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return write_sofa(tmp_path_factory.mktemp("whole") / "a.sofa", even_directions(6)).read_bytes()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(data=st.data())
def test_damage_gives_unit_directions_or_a_message(whole, saved, damage, data):
    with suppress(InputError):
        head = read_sofa(saved("a.sofa", data.draw(damage(whole))))
        assert np.linalg.norm(head.directions, axis=1) == pytest.approx(1)


def test_kemar(real_data):
    head = read_sofa(real_data / "audio" / "hrtf" / "MIT_KEMAR_normal_pinna.sofa")
    assert (head.impulses.shape, head.rate, head.notes) == ((710, 2, 512), 44_100, ())
