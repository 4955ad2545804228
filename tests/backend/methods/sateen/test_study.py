import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from backend.errors import InputError
from backend.methods.sateen import SaTeen, Source, Tent
from backend.methods.sateen.classifiers import DIGIT_CLASSES, labels_for
from backend.methods.sateen.corruptions import CORRUPTIONS, corrupt
from backend.methods.sateen.digits import FORMAT, digits, load_network
from backend.methods.sateen.streams import Stream, as_floats
from backend.methods.sateen.study import Trace, follow, tuned_settings
from backend.models import recipes


@pytest.fixture(scope="module")
def validation():
    return digits("validation")


def test_the_three_parts_share_no_digit(validation):
    parts = [digits("train")[0], validation[0], digits("test")[0]]
    assert len({picture.tobytes() for part in parts for picture in part}) == 5000


@pytest.mark.parametrize("norm", ["group", "batch"])
def test_the_shipped_networks_read_clean_digits(validation, norm):
    answers = Source(load_network(norm)).predict(as_floats(validation[0])).argmax(1)
    assert (answers.numpy() == validation[1]).mean() > 0.96


@pytest.mark.parametrize("kind", [kind for kind in CORRUPTIONS if kind != "none"])
def test_a_corruption_grows_with_its_severity_and_fits_any_shape(validation, kind):
    clean, generator = as_floats(validation[0][::20]), torch.Generator().manual_seed(0)
    errors = [(corrupt(clean, kind, severity, generator) - clean).square().mean() for severity in (1, 3, 5)]
    assert 0 < errors[0] < errors[1] < errors[2]
    colour = corrupt(torch.rand(2, 3, 30, 45, generator=generator), kind, 5, generator)
    assert colour.shape == (2, 3, 30, 45)
    assert 0 <= colour.min() < colour.max() <= 1


def test_a_stream_repeats_exactly_and_uses_each_picture_before_any_twice(validation):
    stream = Stream(*validation, ["noise", "fog"], length=500, scenario="mixed", by_class=True)
    batches = list(stream)
    assert len(batches) == len(stream) == 32
    assert all(torch.equal(a.images, b.images) for a, b in zip(batches, stream, strict=True))
    rows = np.concatenate([batch.rows for batch in batches])
    assert sorted(rows) == list(range(1000))
    assert np.count_nonzero(np.diff(validation[1][rows[:500]])) == 9
    assert set(batches[0].kinds) == {0, 1}


def answers(pictures, labels, adapter, **options):
    trace = Trace()
    list(
        follow(Stream(pictures, labels, ["noise", "fog"], length=96, **options), {"a": adapter}, {"a": trace})
    )
    return np.stack(trace.predictions)


def test_labels_change_no_prediction(validation):
    pictures, labels = validation
    settings = tuned_settings("sateen", "group") | {"warm_up": 1}
    first, second = (answers(pictures, y, SaTeen(load_network(), **settings)) for y in (labels, labels[::-1]))
    assert (first == second).all()


@pytest.mark.parametrize("scenario", ["single", "continual"])
def test_only_a_single_shift_stream_returns_to_the_source(validation, scenario):
    adapted = answers(*validation, Tent(load_network(), learning_rate=0.5), scenario=scenario)
    assert (adapted[3] == answers(*validation, Source(load_network()))[3]).all() == (scenario == "single")


def test_folders_name_classes_by_synonym_or_index():
    classes = ["tench, Tinca tinca", "crane", "tabby, tabby cat", "crane"]
    folders = ["Tabby_Cat", "tinca-tinca", "003", "crane", "dog", "", "4"]
    assert labels_for(folders, classes).tolist() == [2, 0, 3, -1, -1, -1, -1]
    assert labels_for(["7", "Seven", "digit_7", "0", "00"], DIGIT_CLASSES).tolist() == [7, 7, 7, 0, 0]


def test_the_recipe_resumes_and_writes_a_file_that_loads(tmp_path, validation):
    out = tmp_path / "mine.safetensors"
    next(message for _, message in recipes.train("sateen", out, tmp_path, 25, 0) if "right" in message)
    assert not any(
        "group-norm network: step" in message for _, message in recipes.train("sateen", out, tmp_path, 25, 0)
    )
    guesses = load_network("group", out)(as_floats(validation[0])).argmax(1)
    assert (guesses.numpy() == validation[1]).mean() > 0.3
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({}, "holds no digit"),
        ({"format": FORMAT, "version": 2}, "Update"),
        ({"format": FORMAT, "version": 1}, "cannot be read"),
    ],
)
def test_another_weight_file_is_refused(tmp_path, header, message):
    save_file({"x": torch.zeros(1)}, tmp_path / "x.safetensors", {"livepaper": json.dumps(header)})
    with pytest.raises(InputError, match=message):
        load_network("group", tmp_path / "x.safetensors")
