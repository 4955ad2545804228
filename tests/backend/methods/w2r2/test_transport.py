import math

import numpy as np
import ot
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from backend.errors import InputError
from backend.methods.w2r2 import DANN, JUMBOT, W2R2, WRR, DeepJDOT, transport_plan
from backend.methods.w2r2.batch import Batch, losses_of
from backend.methods.w2r2.diagnostics import Outputs, longest_steps, probabilistic_margin, risk_bound
from backend.methods.w2r2.transport import BLUR, effective_share, unbalanced_value


def points(seed, count=16):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=count)
    return Outputs(2 * np.eye(3)[labels] + rng.normal(size=(count, 3)), labels)


def batch_of(source, target):
    ours, theirs = (torch.tensor(side.values, requires_grad=True) for side in (source, target))
    labels = torch.tensor(source.labels)
    return Batch(ours, theirs, ours, theirs, labels, losses_of(ours, labels, "hinge"))


BATCH = batch_of(points(0), points(1))
COST = W2R2().cost(BATCH.source_outputs, BATCH.source_losses, BATCH.target_outputs).detach().numpy()
UNIFORM = np.full(16, 1 / 16)


def test_the_balanced_limit_is_wrr_and_the_nearest_neighbour_limit_is_below_it():
    apart = cdist(points(0).values, points(1).values)
    wrr = BATCH.source_losses.mean().item() + 0.7 * apart[linear_sum_assignment(apart)].mean()
    assert (BATCH.source_losses.mean() + WRR(0.7).alignment(BATCH, None)).item() == pytest.approx(wrr)
    assert W2R2(0.7, math.inf).alignment(BATCH, None).item() == pytest.approx(wrr)
    nearest = (BATCH.source_losses.detach().numpy()[:, None] + 0.7 * apart).min(axis=0).mean()
    assert W2R2(0.7, 0).alignment(BATCH, None).item() == pytest.approx(nearest)
    assert nearest < wrr


def test_a_higher_price_moves_the_plan_from_nearest_neighbour_to_balanced():
    plans = [transport_plan(COST, penalty) for penalty in (0, 0.1, 1, 10, math.inf)]
    shares = [effective_share(plan) for plan in plans]
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)
    assert (
        (plans[0] * COST).sum() * 0.98 < unbalanced_value(plans[2], COST, 1, 100) < (plans[-1] * COST).sum()
    )


@pytest.mark.parametrize("penalty", [0.3, 1])
def test_sinkhorn_gives_nearly_the_authors_plan_and_the_optimal_value(penalty):
    ours, authors = (transport_plan(COST, penalty, solver=solver) for solver in ("sinkhorn", "mm"))
    best = ot.unbalanced.mm_unbalanced(UNIFORM, UNIFORM, COST, (penalty, 100), numItermax=6000)
    assert np.abs(ours - authors).sum() / 2 < 0.05
    values = [unbalanced_value(plan, COST, penalty, 100) for plan in (ours, best)]
    assert values[0] == pytest.approx(values[1], rel=0.02)


def test_a_vanishing_price_gives_soft_nearest_neighbours():
    soft = (
        torch.softmax(torch.tensor(-COST / BLUR), dim=0).numpy() * UNIFORM * np.exp(-COST.min(axis=0) / 100)
    )
    np.testing.assert_allclose(transport_plan(COST, 1e-3), soft, atol=2e-3)


@pytest.mark.parametrize("scale", [30, 300])
def test_huge_costs_still_give_a_good_plan(scale):
    ours, authors = (transport_plan(scale * COST, solver=solver) for solver in ("sinkhorn", "mm"))
    values = [unbalanced_value(plan, scale * COST, 1, 100) for plan in (ours, authors)]
    assert values[0] == pytest.approx(values[1], rel=0.01)


def test_equal_batches_with_no_loss_cost_nothing_and_have_a_finite_gradient():
    side = Outputs(9 * np.eye(3), np.arange(3))
    batch = batch_of(side, side)
    value = W2R2().alignment(batch, None)
    assert value.item() == pytest.approx(0)
    assert torch.autograd.grad(value, batch.target_outputs)[0].isfinite().all()


def test_the_losses_have_their_known_values():
    outputs, labels = torch.tensor([[3.0, 1, 0], [1, 0.5, 0], [0, 1, 0]]), torch.tensor([0, 0, 0])
    assert losses_of(outputs, labels, "hinge").tolist() == [0, 0.5, 2]
    assert losses_of(outputs, labels, "euclidean").tolist() == pytest.approx([5**0.5, 0.5, 2**0.5])


def test_deepjdot_solves_its_assignment_and_jumbot_relaxes_it():
    source, target = points(0), points(1)
    surprise = np.log(np.exp(target.values).sum(axis=1)) - target.values[:, source.labels].T
    cost = 0.2 * cdist(source.values, target.values) ** 2 + 0.5 * surprise
    value = DeepJDOT(0.2, 0.5).alignment(BATCH, None).item()
    assert value == pytest.approx(cost[linear_sum_assignment(cost)].mean())
    assert 0 < JUMBOT(0.2, 0.5).alignment(BATCH, None).item() < value


def test_dann_gives_the_features_the_critics_gradient_reversed():
    critic = DANN().critic(3).double()
    scores = critic(torch.cat([BATCH.source_features, BATCH.target_features]))[:, 0]
    plain = torch.nn.functional.binary_cross_entropy_with_logits(scores, (torch.arange(32) >= 16).double())
    wanted = [BATCH.target_features, critic[0].weight]
    ours, theirs = (torch.autograd.grad(loss, wanted) for loss in (DANN(2).alignment(BATCH, critic), plain))
    torch.testing.assert_close(ours[0], -2 * math.tanh(5) * theirs[0])
    torch.testing.assert_close(ours[1], theirs[1])


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_holds_and_weighting_tightens_its_computable_part(seed):
    source, target = points(seed), points(seed + 10, 11)
    target.labels[0] = 3  # a class that the source lacks
    weighted, plain = (risk_bound(source, target, weighted=weighted) for weighted in (True, False))
    for bound in (weighted, plain):
        assert bound.target_risk <= bound.source_risk + bound.transport + bound.entanglement
    assert weighted.source_risk + weighted.transport < plain.source_risk + plain.transport


def test_swapped_labels_are_all_entanglement():
    outputs = 50 * np.eye(2)
    bound = risk_bound(Outputs(outputs, np.arange(2)), Outputs(outputs, np.array([1, 0])), weighted=False)
    assert (bound.source_risk + bound.transport, bound.entanglement) == pytest.approx((0, 2**0.5))
    assert bound.target_risk == pytest.approx(2**0.5)


def test_the_margin_and_the_longest_steps():
    source = Outputs(np.array([[0.0], [10]]), np.arange(2))
    target = Outputs(np.array([[3.0], [1], [2], [7], [9]]), np.array([0, 0, 0, 0, 2]))
    assert probabilistic_margin(source) == 10
    assert longest_steps(source, target).tolist() == [1, 1, 1, 4, math.inf]

    source, target = points(0, 3), points(1, 40)
    steps = longest_steps(Outputs(source.values, np.zeros(3)), Outputs(target.values, np.zeros(40)))
    both = np.concatenate([source.values, target.values])
    _, islands = connected_components(cdist(both, both) < 1.3)
    np.testing.assert_array_equal(steps < 1.3, np.isin(islands[3:], islands[:3]))


@pytest.mark.parametrize("arguments", [([[math.nan]],), (COST, -1), (COST, 1, 0), (COST, 1, 1, "simplex")])
def test_a_bad_problem_is_refused(arguments):
    with pytest.raises(InputError):
        transport_plan(*arguments)
