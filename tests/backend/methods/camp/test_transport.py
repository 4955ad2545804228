import numpy as np
import ot
import pytest
import torch

from backend.methods.camp.transport import sinkhorn, sinkhorn_divergence


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(5, 3)) + 1.5
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return *rng.dirichlet(np.ones(5), size=(2, 3)), (1 - points @ points.T).clip(min=0)


def test_plans_are_pots_and_have_the_marginals(problem):
    u, v, cost = problem
    for plan, source, target in zip(sinkhorn(u, v, cost).plan, u, v, strict=True):
        np.testing.assert_allclose(plan, ot.sinkhorn(source, target, cost, 0.05, numItermax=9999), atol=1e-5)
        np.testing.assert_allclose([plan.sum(axis=1), plan.sum(axis=0)], [source, target], atol=1e-5)


def test_a_small_epsilon_approaches_exact_transport(problem):
    (u, *_), (v, *_), cost = problem
    plan = sinkhorn(u, v, cost, epsilon=0.004).plan
    assert (plan * cost).sum() == pytest.approx(ot.emd2(u, v, cost), abs=2e-3)


def test_the_divergence_is_zero_on_itself_symmetric_and_positive(problem):
    u, v, cost = map(torch.tensor, problem)
    there, back = (sinkhorn_divergence(*pair, cost, steps=5000) for pair in ((u, v), (v, u)))
    assert sinkhorn_divergence(u, u, cost).abs().max() < 1e-7
    assert there.min() > 0
    torch.testing.assert_close(there, back, atol=1e-6, rtol=0)
    torch.testing.assert_close(sinkhorn_divergence(u, v, cost), there, atol=0, rtol=0.01)


def test_value_and_gradient_follow_from_pots_plans_and_the_cost_gets_none(problem):
    (u, *_), (v, *_), cost = problem

    def entropic(a, b):
        plan = ot.sinkhorn(a, b, cost, 0.2, numItermax=20_000, stopThr=1e-11, warn=False)
        return (plan * cost).sum() + 0.2 * (plan * np.log(plan / np.outer(a, b))).sum()

    def divergence(a):
        return entropic(a, v) - entropic(a, a) / 2 - entropic(v, v) / 2

    source, costs = (torch.tensor(x, requires_grad=True) for x in (u, cost))
    value = sinkhorn_divergence(source, torch.tensor(v), costs, epsilon=0.2, steps=5000)
    value.backward()
    step = 1e-4 * np.array([1, -1, 0, 1, -1])
    assert value.item() == pytest.approx(divergence(u), abs=1e-6)
    assert source.grad.numpy() @ step == pytest.approx(
        (divergence(u + step) - divergence(u - step)) / 2, rel=0.01
    )
    assert costs.grad is None
