import copy
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import metrics

from backend.errors import InputError
from backend.methods.camp import (
    CAMP,
    MLP,
    Boosting,
    Cases,
    Constraints,
    Encoded,
    EndToEnd,
    LateFusion,
    Linear,
    SharedMetric,
    Training,
    constraints,
)
from backend.methods.camp.cases import stratified_split
from backend.methods.camp.diagnostics import health, scores
from backend.methods.camp.layers import drop_modalities
from backend.methods.camp.network import prototype_cosines

QUICK = Training(epochs=10, learning_rate=0.01, batch_size=64)


def halves(rows=400):
    """Each of two modalities holds one bit of a label with four classes."""
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(2, rows))
    left, right = rng.normal(size=(2, rows, 3)).astype("f4") + 4 * bits[..., None]
    return left, right, 2 * bits[0] + bits[1]


def parts(cases):
    return [cases[rows] for rows in stratified_split(cases.labels, seed=0)]


def small(**settings):
    return CAMP(**{"training": QUICK, "hidden": 32, "dimensions": 16} | settings)


def accuracy(model, cases):
    return scores(model.predict(cases), cases.labels)["accuracy"]


@pytest.fixture(scope="module")
def data():
    left, right, labels = halves()
    left[::20] = np.nan
    return parts(Cases.of({"left": left, "right": right}, labels))


@pytest.fixture(scope="module", params=[False, True], ids=["per-modality", "shared-bank"])
def model(data, request):
    return small(shared_bank=request.param).fit(*data[:2])


def test_it_needs_both_modalities_and_uses_them(model, data):
    assert accuracy(model, data[2]) > 0.9
    assert 0.35 < accuracy(model, data[2].without("right")) < 0.65


def test_gates_sum_to_one_and_shares_sum_to_the_similarity(model, data):
    evidence = model.explain(data[2])
    assert evidence.gates.min() >= 0
    assert not evidence.gates[~data[2].present].any()
    torch.testing.assert_close(evidence.gates.sum(dim=1), torch.ones(len(data[2])))
    fused = evidence.gates[..., None] * evidence.embeddings
    whole = torch.einsum("nmd,mcjd->ncj", fused, model.head.prototypes.expand(2, -1, -1, -1))
    torch.testing.assert_close(evidence.shares.sum(dim=1), whole)


def test_a_missing_modalitys_values_have_no_effect_and_none_gives_the_prior(model, data):
    hidden = data[2].without("left")
    changed = replace(hidden, features={**hidden.features, "left": hidden.features["left"] + 9})
    assert torch.equal(model.log_probabilities(hidden), model.log_probabilities(changed))
    torch.testing.assert_close(model.log_probabilities(hidden.without("right"))[0], model.log_prior)


def test_reordering_prototypes_changes_no_logit(model, data):
    turned = copy.deepcopy(model)
    turned.head.bank.data = turned.head.bank.data.flip(2)
    torch.testing.assert_close(turned.explain(data[2]).logits, model.explain(data[2]).logits)


def test_exemplars_are_complete_training_cases_of_their_class(model, data):
    places = model.exemplars(data[0])
    assert torch.equal(data[0].labels[places], torch.arange(4)[:, None].expand(4, 4))
    assert data[0].present[places].all()


def test_one_prototype_or_one_modality_leaves_nothing_to_align(data):
    train, once = data[0], Training(epochs=1)
    single = small(prototypes=1, training=once).fit(train, train)
    both = Constraints(geometry=0, anchoring=0).loss(single.head, single.explain(train), train.labels)
    assert both.item() == pytest.approx(0, abs=1e-6)
    alone = train.only("right")
    single = small(training=once).fit(alone, alone)
    assert Constraints(1, 0, 0, 0).loss(single.head, single.explain(alone), alone.labels) == 0


def test_the_terms_have_known_values(model, data):
    same = prototype_cosines(torch.full((2, 3, 2, 4), 0.5))
    assert constraints.geometry_loss(same) == pytest.approx(0.3**2 + 0.8**2)
    assert constraints.geometry_loss(prototype_cosines(torch.eye(6).view(1, 3, 2, 6))) == 0
    labels, evidence = data[0].labels, model.explain(data[0])
    first_wins = replace(evidence, similarities=torch.tensor([1.0, -1, -1, -1]).expand(len(labels), 4, 4))
    assert constraints.assignment_loss(first_wins, labels, 0.1) == pytest.approx(math.log(4), abs=1e-5)
    assert constraints.anchoring_loss(first_wins, labels) == pytest.approx(1.5)


def test_transport_sees_how_a_class_uses_its_prototypes_and_not_which_case_does(model, data):
    cases = data[0][(data[0].labels == 0) & data[0].present.all(dim=1)]
    evidence, cosines = model.explain(cases), prototype_cosines(model.head.prototypes)
    one = evidence.cosines[:, 0]

    def loss(other):
        paired = replace(evidence, cosines=torch.stack([one, other], dim=1))
        return constraints.transport_loss(paired, cases.labels, cosines, 0.1).item()

    assert loss(one.flip(0)) == pytest.approx(0, abs=1e-6)
    assert loss(torch.eye(4)[0].expand_as(one)) > 0.01


def test_each_term_lowers_what_it_measures(data):
    train, plain = data[0], small(constraints=Constraints().scaled(0)).fit(*data[:2])
    for term in ("transport", "geometry", "assignment", "anchoring"):
        weights = replace(plain.constraints, **{term: 1.0})
        trained = small(constraints=weights).fit(*data[:2])
        after, before = (weights.loss(m.head, m.explain(train), train.labels) for m in (trained, plain))
        assert after < before, term


def test_equal_prototypes_count_as_dead(model, data):
    merged = copy.deepcopy(model)
    merged.head.bank.data[:] = merged.head.bank.data[:, :1, :1].clone()
    merged.head.bank.data[:, :, 1:] *= -1
    state = health(merged, data[0])
    assert state.dead >= 0.5
    assert state.effective_rank == pytest.approx(1, abs=0.01)


def test_a_seed_fixes_the_run_and_the_global_generator_is_left_alone(data):
    state = torch.get_rng_state()
    first, again, other = (small(training=Training(epochs=2), seed=s).fit(*data[:2]) for s in (1, 1, 2))
    assert torch.equal(first.head.bank, again.head.bank)
    assert not torch.equal(first.head.bank, other.head.bank)
    assert torch.equal(state, torch.get_rng_state())


def test_the_head_stays_under_a_million_parameters():
    wide = Cases.of({name: np.random.default_rng(0).normal(size=(8, 2048)) for name in "abc"}, [0, 1] * 4)
    assert 900_000 < CAMP(training=Training(epochs=1)).fit(wide, wide).parameter_count < 1_000_000


def test_dropout_never_hides_all_and_never_adds():
    present = torch.tensor([[True, True, False]]).expand(500, 3)
    kept = drop_modalities(present, 0.7, torch.Generator().manual_seed(0))
    assert kept.any(dim=1).all()
    assert not kept[:, 2].any()
    assert not kept[:, :2].all()


def test_balanced_batches_still_predict_by_the_true_frequencies():
    blind = Cases.of({"x": np.zeros((200, 2))}, [0] * 180 + [1] * 20)
    trained = small(training=replace(QUICK, balanced=True)).fit(blind, blind)
    assert trained.log_probabilities(blind)[0].exp()[0] == pytest.approx(0.9, abs=0.05)


def test_the_baselines_fuse_and_one_modality_cannot(data):
    members = [MLP(only=name, training=QUICK).fit(*data[:2]) for name in ("left", "right")]
    assert all(accuracy(member, data[2]) < 0.65 for member in members)
    fusing = (
        LateFusion(members),
        MLP(training=QUICK),
        Linear(),
        Boosting(rounds=20),
        SharedMetric(training=QUICK),
    )
    for baseline in fusing:
        assert accuracy(baseline.fit(*data[:2]), data[2]) > 0.9, baseline


def test_end_to_end_tuning_mends_a_blind_encoder_and_changes_only_copies():
    left, right, labels = halves()
    encoder = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 2))
    encoder[1].weight.data = torch.tensor([[1.0, -1, 0], [0, 1, -1]])  # blind to the class's shift
    before = copy.deepcopy(encoder.state_dict())
    train, validation, test = parts(Cases.of({"left": Encoded(left, encoder), "right": right}, labels))
    frozen = small().fit(train, validation)
    answers = frozen.log_probabilities(test)
    tuned = EndToEnd(frozen, epochs=8, encoder_rate=0.03).fit(train, validation)
    assert accuracy(frozen, test) < 0.65 < 0.85 < accuracy(tuned, test)
    assert tuned.parameter_count == frozen.parameter_count + 14
    assert torch.equal(answers, frozen.log_probabilities(test))
    torch.testing.assert_close(encoder.state_dict(), before, atol=0, rtol=0)
    assert encoder.training


def test_scores_agree_with_scikit_learn():
    truth, guess = torch.randint(4, (2, 90), generator=torch.Generator().manual_seed(0))
    expected = metrics.accuracy_score(truth, guess), metrics.balanced_accuracy_score(truth, guess)
    expected += (metrics.f1_score(truth, guess, average="macro"),)
    assert tuple(scores(guess, truth).values()) == pytest.approx(expected)


def test_folds_share_no_test_row_and_each_part_has_every_class():
    labels = np.repeat([0, 1, 2], [5, 7, 40])
    folds = [stratified_split(labels, 3, fold) for fold in range(5)]
    assert sorted(np.concatenate([test for *_, test in folds])) == list(range(52))
    assert all(sorted(np.concatenate(fold)) == list(range(52)) for fold in folds)
    assert all(set(labels[part]) == {0, 1, 2} for fold in folds for part in fold)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda data: Cases.of({"a": [[1.0, np.nan]]}), "Row 0 of 'a' is infinite or partly NaN"),
        (lambda data: Cases.of({"a": [1, 2], "b": [1]}), "numbers of rows differ"),
        (lambda data: Cases.of({"a": ["word"]}), "Encoded"),
        (lambda data: Cases.of({"a": [1]}, ["cat"]), "class number"),
        (lambda data: small().fit(data[0].without("left"), data[1]), "'left' is missing in every"),
        (lambda data: small().fit(data[0][data[0].labels != 1], data[1]), "Class 1 has no training case"),
        (lambda data: small().fit(data[0], data[1].only("left")), "same ones in the same order"),
        (lambda data: small().predict(data[2]), "not trained"),
        (lambda data: MLP(training=Training(learning_rate=50)).fit(*data[:2]), "diverged.*learning_rate"),
        (lambda data: small(training=Training(learning_rate=1e30)).fit(*data[:2]), "diverged.*learning_rate"),
    ],
)
def test_bad_input_names_its_cause(data, act, message):
    with pytest.raises(InputError, match=message):
        act(data)
