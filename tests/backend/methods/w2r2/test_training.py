import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from backend.errors import InputError
from backend.methods.w2r2 import DANN, W2R2, WRR, DeepJDOT, Schedule, SourceOnly, Trainer, adapt
from backend.methods.w2r2.adam import Adam
from backend.methods.w2r2.models import mlp, outputs_of
from backend.methods.w2r2.recipe import TUNED_FILE
from backend.methods.w2r2.shifts import DigitShifts
from backend.methods.w2r2.tuning import CANDIDATES, TABLE_CANDIDATES, table_tasks

RNG = np.random.default_rng(0)
LABELS = np.arange(120) % 2
SOURCE = RNG.normal(size=(120, 2)) * 0.4 + np.array([[-1, 0], [1, 0]])[LABELS]
TINY = Schedule(pretraining_steps=2, steps=3, batch_size=8)


def accuracy(method, labels, offset):
    target = (
        np.random.default_rng(1).normal(size=(120, 2)) * 0.4 + np.array([[-1, 0], [1, 0]])[labels] + offset
    )
    schedule = Schedule(pretraining_steps=40, steps=80, batch_size=32, learning_rate=0.02)
    model = adapt(mlp(2, 2, 16), SOURCE, LABELS, target, method, schedule)
    return (outputs_of(model, target).argmax(axis=1) == labels).mean()


def test_adapting_repairs_a_shift_and_only_the_weighted_form_survives_label_shift():
    assert accuracy(W2R2(), LABELS, (0.9, 3)) > accuracy(SourceOnly(), LABELS, (0.9, 3)) + 0.1
    rare = (np.arange(120) < 12).astype(int)
    assert accuracy(W2R2(), rare, (0, 3)) > accuracy(WRR(), rare, (0, 3)) + 0.15


@pytest.mark.parametrize("alignment_rate", [None, 0.01])
@pytest.mark.parametrize("method", [W2R2(), DeepJDOT(), DANN()], ids=lambda method: type(method).__name__)
def test_any_module_trains_repeatably_and_nothing_shared_changes(method, alignment_rate):
    layers = [nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Dropout(), nn.Flatten(), nn.Linear(8, 2)]
    model, images = nn.Sequential(*layers), RNG.normal(size=(2, 120, 1, 4, 4))
    before, random_state = outputs_of(model, images[1]), torch.get_rng_state()
    schedule = replace(TINY, alignment_rate=alignment_rate)
    first, second, other_target = (
        outputs_of(adapt(model, images[0], LABELS, target, method, schedule), images[1])
        for target in (images[1], images[1], -images[1])
    )
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, other_target)
    np.testing.assert_array_equal(outputs_of(model, images[1]), before)
    assert model.training
    assert torch.equal(torch.get_rng_state(), random_state)


def test_a_half_precision_model_trains_under_no_grad_and_a_frozen_one_is_refused():
    model = mlp(2, 2, 0).bfloat16()
    with torch.no_grad():
        assert not torch.equal(adapt(model, SOURCE, LABELS, SOURCE + 1, schedule=TINY).weight, model.weight)
    with pytest.raises(InputError, match="frozen"):
        adapt(model.requires_grad_(False), SOURCE, LABELS, SOURCE)


def test_source_only_never_meets_the_target():
    model = nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 2))
    trained = (adapt(model, SOURCE, LABELS, target, SourceOnly(), TINY) for target in (SOURCE, 9 + SOURCE))
    np.testing.assert_array_equal(*(outputs_of(model, SOURCE) for model in trained))


def test_the_authors_second_step_is_plain_sgd_on_the_transport_term():
    model, target = nn.Linear(2, 2).double(), SOURCE[:20] + 1
    schedule = Schedule(steps=1, learning_rate=1e-12, alignment_rate=0.1)
    trained = Trainer(model, SOURCE[:30], LABELS[:30], target, W2R2(1, 0, loss_in_cost=False), schedule).run()
    nearest = torch.cdist(model(torch.tensor(SOURCE[:30])), model(torch.tensor(target))).amin(dim=0).mean()
    torch.testing.assert_close(
        trained.weight, model.weight - 0.1 * torch.autograd.grad(nearest, model.weight)[0]
    )


def test_adam_moves_by_its_rate_along_a_steady_gradient():
    weight = torch.zeros(2, requires_grad=True)
    adam = Adam([weight])
    for _ in range(3):
        (weight @ torch.tensor([5.0, -0.1])).backward()
        adam.step(0.1)
    torch.testing.assert_close(weight, torch.tensor([-0.3, 0.3]))


@pytest.mark.parametrize(
    ("data", "schedule", "message"),
    [
        ((SOURCE, LABELS, SOURCE[:, :1]), TINY, "same features"),
        ((SOURCE[:, :1], LABELS, SOURCE[:, :1]), TINY, "model fails on inputs of shape"),
        ((SOURCE.astype(str), LABELS, SOURCE), TINY, "source_inputs is not an array of numbers"),
        ((SOURCE, LABELS + 1, SOURCE), TINY, "class numbers from 0 to 1"),
        ((SOURCE, LABELS, SOURCE * np.nan), TINY, "target_inputs"),
        ((SOURCE, LABELS, SOURCE), replace(TINY, learning_rate=100), "diverged.*learning_rate lower"),
        ((SOURCE, LABELS, SOURCE + 1), replace(TINY, alignment_rate=1e4), "W2R2 diverged.*alignment_rate"),
    ],
)
def test_bad_input_and_divergence_name_what_to_change(data, schedule, message):
    with pytest.raises(InputError, match=message):
        adapt(mlp(2, 2), *data, schedule=schedule)


def test_the_built_in_splits_stay_apart_and_label_shift_removes_five_classes():
    digits = DigitShifts()
    test, validation = digits.domains("digits"), digits.domains("digits", split="validation", seed=5)
    parts = [set(map(bytes, x)) for x in (test.scored_inputs, validation.scored_inputs, test.target_inputs)]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 1797
    assert len(set(digits.domains("none", label_shift=1).scored_labels)) == 5
    upright, turned = (digits.domains("jump", angle=angle).scored_pictures for angle in (0, 90))
    np.testing.assert_allclose(turned, np.rot90(upright, axes=(1, 2)), atol=1e-4)


def test_the_table_tasks_are_varied_and_give_every_method_three_candidates():
    tasks = list(table_tasks())
    widths = [task.source_inputs.shape[1] for task in tasks]
    assert (len(tasks), min(widths), max(widths)) == (12, 12, 1200)
    assert all(len(task.scored_inputs) == len(task.scored_labels) for task in tasks)
    for name, record in json.loads(TUNED_FILE.read_text()).items():
        assert len(set(TABLE_CANDIDATES[name])) == 3
        assert CANDIDATES[name][TABLE_CANDIDATES[name][0]] == record["settings"]


def test_every_method_had_the_same_number_of_candidates_and_keeps_its_best():
    for name, record in json.loads(TUNED_FILE.read_text()).items():
        assert len(record["validation_accuracies"]) == len(CANDIDATES[name]) == 5
        assert record["settings"] == CANDIDATES[name][np.argmax(record["validation_accuracies"])]
