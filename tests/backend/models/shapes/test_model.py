import json

import numpy as np
import pytest
import torch
from diffusers import FlowMatchEulerDiscreteScheduler, SD3Transformer2DModel
from safetensors.torch import save_file

from backend.errors import InputError
from backend.methods.attention_sinks import Intervention, Study
from backend.models.shapes import ShapesModel, network, read, score_pictures, suite, training
from backend.models.shapes.model import SHIFT, noise_levels


@pytest.fixture(scope="module")
def model():
    return ShapesModel()


def test_the_shipped_model_draws_what_it_is_asked_for(model):
    prompts = [item.text for item in suite(seed=1)[:32]]
    assert isinstance(model.denoiser, SD3Transformer2DModel)
    assert score_pictures(model.generate(prompts, range(32)), prompts)["accuracy"].mean() >= 0.75


def test_a_vague_prompt_leaves_the_shape_to_the_seed(model):
    found = [
        item for picture in model.generate(["a red shape"] * 12, range(12)) for item in read(picture).shapes
    ]
    assert {item.color for item in found} == {"red"} and len({item.shape for item in found}) >= 3


def test_the_prompt_reaches_the_picture_only_through_attention(model):
    study = Study(model, steps=3)
    first, second = study.draw(
        study.control(Intervention(), "prompt"), ["a red circle", "two crosses"], [5, 5]
    ).pictures
    np.testing.assert_array_equal(first, second)


def test_the_noise_levels_are_those_of_diffusers_scheduler():
    scheduler = FlowMatchEulerDiscreteScheduler(shift=SHIFT)
    scheduler.set_timesteps(sigmas=np.linspace(1, 1 / 12, 12).tolist())
    assert noise_levels(12) == pytest.approx(scheduler.sigmas.tolist(), abs=1e-6)


def test_an_over_long_prompt_is_refused(model):
    with pytest.raises(InputError, match="Shorten it"):
        model.generate(["a red circle " * 10], [0])


def test_a_stopped_training_resumes_to_the_same_weights_and_its_file_computes_the_same(tmp_path, monkeypatch):
    monkeypatch.setitem(network.CONFIG, "num_layers", 2)
    recipe = training.Recipe(steps=4, batch=4, captions=30, warm_up=1)

    def train(name):
        return training.train(tmp_path / name, tmp_path, recipe, compiled=False, checkpoint_seconds=0)

    losses = list(train("whole"))
    next(train("resumed"))
    assert list(train("resumed")) == losses[1:]
    whole, resumed = (network.load(tmp_path / name).state_dict() for name in ("whole", "resumed"))
    torch.testing.assert_close(whole, resumed, atol=0, rtol=0)

    examples, fresh = training._examples(recipe, torch.device("cpu"), tmp_path), training._initial_network()
    raw = examples.states[:2].float()
    expected = fresh.context_embedder((raw - examples.mean) @ examples.whitening)
    network.save(training._unwhitened(fresh, examples), tmp_path / "folded", {})
    torch.testing.assert_close(
        network.load(tmp_path / "folded").context_embedder(raw), expected, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ({}, "no shapes model"),
        ({"format": network.FORMAT, "version": 99}, "Update Livepaper"),
        (None, "cannot be read"),
    ],
)
def test_another_file_is_refused(tmp_path, header, said):
    save_file(
        {"a": torch.zeros(1)}, path := tmp_path / "other.safetensors", {"livepaper": json.dumps(header)}
    )
    if header is None:
        path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(InputError, match=said):
        network.load(path)
