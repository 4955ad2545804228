import numpy as np
import pytest
import torch

from backend.methods.mmd_reg.layer import mmd_layer
from backend.methods.mmd_reg.neural import rigid
from backend.methods.mmd_reg.neural.batched_layer import Problems, batched_layer, minimise
from backend.methods.mmd_reg.neural.losses import batch_frequencies


@pytest.fixture
def inputs(make_batch):
    """Noisy partial pairs, so that the residual and its curvature are far from 0."""
    clouds, labels = make_batch(least_kept=0.8, dtype=torch.float64)
    rng = np.random.default_rng(1)
    weights = torch.tensor(rng.uniform(0.5, 1.5, (2, 3, 96)))
    scale = torch.tensor([0.4, 0.5, 0.6], dtype=torch.float64)
    frequencies = batch_frequencies(torch.ones_like(scale), 48, "laplace", rng)
    leaves = [
        x.clone().requires_grad_() for x in (clouds.source, clouds.target, frequencies, scale, *weights)
    ]
    return leaves, labels.pose


def test_poses_and_all_gradients_match_the_reference_layer(inputs):
    (x, y, w, scale, u, v), truth = inputs
    ours = batched_layer(
        Problems.of(x, y, w / scale[:, None, None], u, v), truth, tolerance=1e-6, max_iterations=100
    )
    reference = mmd_layer(x, y, w, scale, source_weights=u, target_weights=v, start=truth)
    assert ours.valid.all()
    assert reference.valid.all()
    torch.testing.assert_close(ours.pose, reference.pose, atol=1e-6, rtol=0)
    probe = torch.tensor(np.random.default_rng(2).standard_normal((3, 4, 4)))
    slopes = [torch.autograd.grad((output.pose * probe).sum(), inputs[0]) for output in (ours, reference)]
    for own, wanted in zip(*slopes, strict=True):
        torch.testing.assert_close(own, wanted, atol=1e-3 * float(wanted.abs().max()), rtol=0)


def test_steps_never_raise_the_loss_and_pairs_do_not_affect_each_other(inputs):
    (x, y, w, *_), truth = inputs
    problems = Problems.of(x, y, 3 * w)
    path = minimise(problems, truth)
    losses = torch.stack([problems.linearise(pose)[0].square().sum(dim=1) for pose in path])
    assert (losses.diff(dim=0) <= 0).all()
    assert (losses[-1] < losses[0]).all()
    torch.testing.assert_close(minimise(problems.select(torch.tensor([1])), truth[1:2])[-1], path[-1][1:2])


def test_an_unfinished_solve_is_invalid_and_passes_no_gradient(inputs):
    (x, y, w, *_), truth = inputs
    far = truth @ rigid.join(rigid.exponential(torch.full((3, 3), 0.4).double()), torch.zeros(3, 3).double())
    output = batched_layer(Problems.of(x, y, 2 * w), far, max_iterations=0)
    assert not output.valid.any()
    assert not torch.autograd.grad(output.pose.sum(), x)[0].any()


def test_the_exponential_and_the_angle_undo_each_other_with_finite_slopes_at_the_ends():
    turns = torch.tensor([[0, 0, 0], [0.3, -0.4, 0], [0, 0, np.pi]], dtype=torch.float64, requires_grad=True)
    rotations = rigid.exponential(turns)
    torch.testing.assert_close(rotations, torch.linalg.matrix_exp(rigid.skew(turns)))
    assert rigid.angle(rotations).tolist() == pytest.approx([0, 0.5, np.pi], abs=1e-5)
    assert torch.autograd.grad(rigid.angle(rotations).sum(), turns)[0].isfinite().all()


def test_the_nearest_rotation_has_the_right_slope_where_singular_values_meet():
    matrix = rigid.exponential(torch.tensor([[0.5, 1.0, -2.0]], dtype=torch.float64)).requires_grad_()
    assert torch.autograd.gradcheck(rigid.nearest_rotation, matrix, atol=0.01)
    assert torch.linalg.det(rigid.nearest_rotation(-matrix)).item() == pytest.approx(1)


def test_fitting_recovers_a_pose_despite_a_few_wrong_pairs(make_batch):
    clouds, labels = make_batch()
    moved = rigid.move(labels.pose, clouds.source)
    moved[:, :15] = clouds.target[:, :15] + 2
    pose = rigid.fit_pose(clouds.source[:, :, None], moved[:, :, None], torch.ones(3, 96))
    assert rigid.pose_distance(pose, labels.pose).max() < 0.01
