import json
from dataclasses import replace

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from backend.errors import InputError
from backend.methods.mmd_reg.neural import losses, storage, training
from backend.methods.mmd_reg.neural.batches import draw_batch
from backend.methods.mmd_reg.neural.network import Architecture
from backend.methods.mmd_reg.neural.training import Phase, Recipe
from backend.models import recipes
from backend.training.muon import orthogonalised


def tiny(form, steps=2, **changes):
    return Phase(form, steps, batch=3, points=96, tokens=16, features=32, **changes)


def recipe_of(*phases):
    return Recipe(phases, Architecture(width=32, inducing=4, blocks=1, landmarks=16), shapes=7)


def trained(folder, *phases):
    out = folder / "weights.safetensors"
    list(training.train(out, folder, recipe_of(*phases)))
    return {name: value.clone() for name, value in load_file(out).items()}


def changed(first, second):
    return {name for name in first if not torch.equal(first[name], second[name])}


def test_no_label_reaches_the_unsupervised_form(tmp_path, monkeypatch):
    phase = tiny("unsupervised", least_kept=1.0, rate=0.05)
    usual, untrained = trained(tmp_path, phase), trained(tmp_path, replace(phase, rate=0.0))
    assert {"unsupervised.embed.0.weight", "unsupervised.turn_head.weight"} <= changed(usual, untrained)

    monkeypatch.setattr(training, "draw_batch", lambda *args, **kw: (draw_batch(*args, **kw)[0], None))
    assert not changed(usual, trained(tmp_path, phase))
    with pytest.raises(AttributeError):  # the control: a form that reads labels does notice
        trained(tmp_path, tiny("supervised"))


def test_stage_two_trains_only_the_length_scale(tmp_path, monkeypatch):
    monkeypatch.setattr(losses, "NEAR", 181)  # so young a network starts far from every pose
    first = tiny("supervised")
    before, after = trained(tmp_path, first), trained(tmp_path, first, tiny("supervised", scale_only=True))
    assert not before["supervised.scale_head.weight"].any()
    assert changed(before, after) == {"supervised.scale_head.weight", "supervised.scale_head.bias"}


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    phases = tiny("baseline"), tiny("supervised", 4)
    whole, drawn = trained(tmp_path, *phases), []

    def counted(pool, size, *args, **kwargs):
        drawn.append(size)
        if drawn.count(3) == 5:
            raise KeyboardInterrupt
        return draw_batch(pool, size, *args, **kwargs)

    monkeypatch.setattr(training, "draw_batch", counted)
    with pytest.raises(KeyboardInterrupt):
        list(
            training.train(
                tmp_path / "weights.safetensors", tmp_path, recipe_of(*phases), checkpoint_seconds=0
            )
        )
    monkeypatch.setattr(training, "draw_batch", lambda *a, **kw: drawn.append(a[1]) or draw_batch(*a, **kw))
    assert not changed(whole, trained(tmp_path, *phases))
    assert drawn.count(3) == 5 + 2
    assert not list(tmp_path.glob("*.pt"))


def test_the_registered_recipe_makes_all_three_networks(tmp_path):
    out = tmp_path / "own.safetensors"
    assert list(recipes.train("mmd-reg", out, tmp_path / "work", 1, 0))[-1][0] == 1
    assert out.stat().st_mode & 0o777 == 0o644
    for form in ("supervised", "unsupervised", "baseline"):
        assert storage.load_network(form, out).form == form


def test_the_shipped_weights_come_from_the_recipe_and_the_baseline_had_the_same_training():
    with safe_open(storage.SHIPPED, "pt") as file:
        recorded = json.loads(file.metadata()["livepaper"])["training"]
    phases = [Phase(**{**phase, "scales": tuple(phase["scales"])}) for phase in recorded["phases"]]
    assert tuple(phases) == Recipe().phases
    assert replace(phases[0], form="baseline") == phases[1]
    assert storage.SHIPPED.stat().st_size < 4e6


def test_muon_evens_out_the_singular_values():
    matrices = torch.randn(2, 48, 16, generator=torch.Generator().manual_seed(0)) * torch.logspace(
        -1.5, 0, 16
    )
    values = torch.linalg.svdvals(orthogonalised(matrices))
    assert 0.6 < values.min() <= values.max() < 1.3


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({}, "holds no Neural MMD-Reg weights"),
        ({"format": storage.FORMAT, "version": 99}, "Update Livepaper"),
        ({"format": storage.FORMAT, "version": 1, "networks": {"baseline": {}}}, "Choose one of: baseline"),
        ({"format": storage.FORMAT, "version": 1, "networks": {"supervised": {}}}, "cannot be read"),
        (
            {"format": storage.FORMAT, "version": 1, "networks": {"supervised": {"blocks": 10**9}}},
            "no usable",
        ),
        (None, r"cannot be read .* train mmd-reg"),
    ],
)
def test_a_wrong_weight_file_is_explained(header, message, tmp_path):
    path = tmp_path / "wrong.safetensors"
    if header is not None:
        save_file({"x": torch.zeros(1)}, path, {"livepaper": json.dumps(header)})
    with pytest.raises(InputError, match=message):
        storage.load_network("supervised", path)
