import numpy as np
import pytest
import torch

from backend.errors import InputError
from backend.methods.decfus import Averaging, DecFus, Exchange, Graph, Transition
from backend.methods.decfus.method import exchange_group, layer_scores
from backend.methods.decfus.mixing import AVERAGED, Meeting
from backend.methods.decfus.transition import neighbourhood_variances

GRAPH, SIZES = Graph.paper(), np.arange(10, 110, 10)


def meeting(layers=10):
    generator = torch.Generator().manual_seed(0)
    stacks = [1 + 0.01 * torch.randn(10, 3 + layer % 9, generator=generator) for layer in range(layers)]
    return Meeting(stacks, GRAPH, SIZES, 1, 100, np.random.default_rng(0))


def test_a_round_agrees_with_a_plain_loop_over_clients_and_layers():
    met = meeting()
    before = [stack.clone() for stack in met.layers]
    mixing = DecFus(probability=1).plan(met, None)
    fused = mixing.apply(met.layers)
    for client in range(10):
        neighbours = np.flatnonzero(GRAPH.adjacency[client])
        cosines = np.array(
            [
                torch.cosine_similarity(w[client, None].double(), w[neighbours].double()).tolist()
                for w in before
            ]
        )
        threshold, group = np.percentile(cosines.min(axis=1), 75), [client, *neighbours]
        for old, new, row in zip(before, fused, cosines, strict=True):
            if row.min() > threshold:
                np.testing.assert_allclose(new[client], np.average(old[group], 0, SIZES[group]), rtol=1e-6)
            else:
                assert torch.equal(new[client], old[neighbours[row.argmin()]])
    assert all(map(torch.equal, before, met.layers))


@pytest.mark.parametrize("layers", [1, 2, 10, 21])
def test_the_exchange_group_is_what_lies_up_to_the_quantile(layers):
    scores, cutoffs = np.random.default_rng(0).random((layers, 6)), np.array([0, 0.25, 0.33, 0.5, 0.75, 1])
    group = exchange_group(scores, cutoffs)
    assert (group == (scores <= np.quantile(scores, cutoffs, axis=0).diagonal())).all()
    assert (group.sum(axis=0) == np.floor(cutoffs * (layers - 1)) + 1).all()


@pytest.mark.parametrize(
    ("method", "farthest_share", "own_share"),
    [
        (DecFus(transition=Transition(start=1)), 0.4, 0.15),
        (DecFus(transition=Transition(start=1), probability=0.2), 0.2, 0.2),
        (Exchange(), 0.2, 0.2),
    ],
)
def test_sources_are_drawn_with_the_papers_probabilities(method, farthest_share, own_share):
    met = meeting(layers=1000)
    sources, farthest = method.plan(met, None).sources, layer_scores(met.layers, GRAPH)[1]
    assert (sources == farthest).mean() == pytest.approx(farthest_share, abs=0.015)
    assert (sources == np.arange(10)).mean() == pytest.approx(own_share, abs=0.015)
    assert GRAPH.neighbourhoods[np.arange(10), sources].all()


def test_the_mixing_matrix_does_the_mixing_and_only_its_rows_must_sum_to_one():
    met = meeting()
    mixing = DecFus().plan(met, None)
    matrices = np.array([mixing.matrix(layer) for layer in range(10)])
    for matrix, old, new in zip(matrices, met.layers, mixing.apply(met.layers), strict=True):
        np.testing.assert_allclose(matrix @ old.numpy(), new, rtol=1e-6)
    np.testing.assert_allclose(matrices.sum(axis=2), 1)
    assert matrices.min() == 0 and not matrices[:, ~GRAPH.neighbourhoods].any()
    assert abs(matrices.sum(axis=1) - 1).max() > 0.5
    np.testing.assert_allclose(Averaging().plan(met, None).matrix(0).sum(axis=0), 1)


def test_random_groups_are_as_large_but_hold_other_layers():
    ranked, random = (
        DecFus(random_groups=on).plan(meeting(), None).sources != AVERAGED for on in (False, True)
    )
    assert (ranked.sum(axis=0) == random.sum(axis=0)).all() and (ranked != random).any()


def test_all_zero_tensors_have_a_score():
    scores, _ = layer_scores([torch.zeros(2, 3), torch.tensor([[0.0, 0], [1, 2]])], Graph.ring(2))
    assert scores.tolist() == [[1, 1], [0, 0]]


def test_the_variance_is_over_a_client_and_its_neighbours():
    variances = neighbourhood_variances(np.array([0.0, 3, 6, 100]), Graph.ring(4).neighbourhoods)
    assert variances[1] == pytest.approx(6)


def watch_through(transition, variances):
    watch, cutoffs = None, []
    for number, row in enumerate(variances, 1):
        watch = transition.check(watch, row, number, len(variances))
        cutoffs.append(watch.cutoffs)
    return watch, np.array(cutoffs)


def test_each_client_lowers_its_cutoff_once_its_own_variance_has_settled():
    rounds = np.arange(1, 101)
    swinging = 2.0 * (rounds % 2)
    settles_for_a_while = np.where((rounds >= 40) & (rounds < 50), 50, swinging)
    watch, cutoffs = watch_through(
        Transition(), np.stack([np.ones(100), settles_for_a_while, swinging], axis=1)
    )
    assert watch.stable_since.tolist() == [21, 44, np.inf]
    assert (np.diff(cutoffs, axis=0) <= 0).all() and (cutoffs[:, 2] == 0.75).all()
    assert [cutoffs[41 - 1, 0], cutoffs[64 - 1, 1], cutoffs[-1, 0]] == pytest.approx([0.5, 0.5, 0.25])
    assert watch_through(Transition(stable_at=0.2), swinging[:, None])[0].stable_since == 20


def test_a_run_with_no_check_in_the_reference_period_still_settles():
    assert watch_through(Transition(window=2), np.ones((4, 1)))[0].stable_since == 2


def test_a_thousand_rounds_are_checked_every_five():
    assert [number for number in range(1, 12) if Transition().is_due(number, 1000)] == [1, 6, 11]


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: DecFus(probability=2), "probability"),
        (lambda: DecFus(learning_rate=0), "learning_rate"),
        (lambda: Exchange(momentum=1), "momentum"),
        (lambda: Transition(start=0.2), "Lower end"),
        (lambda: Transition(window=1), "window"),
    ],
)
def test_a_bad_setting_is_named(make, name):
    with pytest.raises(InputError, match=name):
        make()
