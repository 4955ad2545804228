import copy
import math

import numpy as np
import pytest
import torch
from sklearn.decomposition import IncrementalPCA
from torch import nn

from backend.errors import InputError
from backend.methods.sateen import EATA, SAR, DeYO, NormStatistics, SaTeen, Source, Tent, structure_score
from backend.methods.sateen.disruptions import disrupt
from backend.methods.sateen.subspace import Subspace

LN_C = math.log(6)
BATCHES = torch.randn(5, 40, 1, 8, 8, generator=torch.Generator().manual_seed(0))
LEARNERS = [
    (Tent, {}),
    (EATA, {"redundancy": 0.9}),
    (SAR, {"reset_below": 0}),
    (DeYO, {}),
    (SaTeen, {"components": 3}),
]
each_learner = pytest.mark.parametrize(("method", "options"), LEARNERS, ids=[m.__name__ for m, _ in LEARNERS])


def network(norm=None):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(1, 4, 3), norm or nn.GroupNorm(2, 4), nn.Tanh(), nn.Flatten(), nn.Linear(144, 6)
    )
    model[4].weight.data *= 8
    return model


def flip(batch):
    return batch.flip(2, 3)


def entropy(logits):
    return torch.distributions.Categorical(logits=logits).entropy()


def learned(adapter):
    for batch in BATCHES:
        adapter(batch)
    return torch.cat(adapter.parameters).detach()


def by_torch_sgd(loss_of):
    model = network()
    optimizer = torch.optim.SGD(model[1].parameters(), lr=0.05, momentum=0.9)
    for step, batch in enumerate(BATCHES, 1):
        loss = loss_of(model, batch, step)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return torch.cat(list(model[1].parameters())).detach()


@pytest.mark.parametrize("align", ["all", "reliable"])
@pytest.mark.parametrize("space", ["logits", "features"])
def test_sateen_matches_its_equations_written_with_torch_sgd_and_scikit_learn(space, align):
    pca, waiting = IncrementalPCA(3), []

    def loss_of(model, x, step):
        z = model(x)
        points = z if space == "logits" else model[:-1](x)
        d = nn.functional.cross_entropy(z, model(flip(x)).softmax(1).detach(), reduction="none").clamp(
            max=LN_C
        )
        s = entropy(z) - 0.4 * d
        kept, a = s < 0, torch.exp(-s).detach()
        assert 0 < kept.sum() < len(x)
        waiting.extend(points[kept].detach().numpy())
        if len(waiting) >= 32:
            pca.partial_fit(np.array(waiting))
            waiting.clear()
        if step < 4:
            return (a * s)[kept].mean()
        u = torch.tensor(pca.components_).float()
        pull = a * (points @ (torch.eye(u.shape[1]) - u.T @ u)).norm(dim=1)
        return (a * s)[kept].mean() + 0.1 * (pull if align == "all" else pull[kept]).mean()

    options = {
        "threshold": 0,
        "inter_weight": 0.1,
        "components": 3,
        "warm_up": 4,
        "space": space,
        "align": align,
    }
    own = SaTeen(network(), learning_rate=0.05, disruption=flip, **options)
    torch.testing.assert_close(learned(own), by_torch_sgd(loss_of), atol=1e-4, rtol=0)


def test_tent_is_sgd_on_the_mean_entropy():
    expected = by_torch_sgd(lambda model, x, _: entropy(model(x)).mean())
    torch.testing.assert_close(learned(Tent(network(), learning_rate=0.05)), expected)


def test_deyo_matches_its_equations():
    def loss_of(model, x, _):
        p, h = model(x).softmax(1), entropy(model(x))
        drop = (p - model(flip(x)).softmax(1))[range(len(x)), p.argmax(1)]
        weight = (torch.exp(0.4 * LN_C - h) + drop.exp()).detach()
        return (weight * h)[(h < 0.5 * LN_C) & (drop > 0.2)].mean()

    torch.testing.assert_close(
        learned(DeYO(network(), learning_rate=0.05, disruption=flip)), by_torch_sgd(loss_of)
    )


def test_eata_matches_its_equations():
    source, usual = network(), []
    z = source(BATCHES[0])
    fisher = [
        g**2 for g in torch.autograd.grad(nn.functional.cross_entropy(z, z.argmax(1)), source[1].parameters())
    ]

    def loss_of(model, x, _):
        p, h = model(x).softmax(1).detach(), entropy(model(x))
        kept = h < 0.4 * LN_C
        if usual:
            kept &= p @ usual[-1] / p.norm(dim=1) / usual[-1].norm() < 0.45
        usual.append(0.9 * usual[-1] + 0.1 * p[kept].mean(0) if usual else p[kept].mean(0))
        pairs = zip(fisher, model[1].parameters(), source[1].parameters(), strict=True)
        penalty = sum((f * (now - was.detach()) ** 2).sum() for f, now, was in pairs)
        return (torch.exp(0.4 * LN_C - h).detach() * h)[kept].mean() + 100 * penalty

    eata = EATA(network(), learning_rate=0.05, redundancy=0.45, fisher_weight=100, clean=BATCHES[:1])
    torch.testing.assert_close(learned(eata), by_torch_sgd(loss_of))


def test_sar_takes_its_gradient_uphill_and_resets_at_a_low_loss():
    def loss_of(model, x, _):
        h = entropy(model(x))
        kept, names = h < 0.4 * LN_C, ("1.weight", "1.bias")
        g = torch.stack(torch.autograd.grad(h[kept].mean(), model[1].parameters()))
        moved = {
            name: model.get_parameter(name) + 0.3 * part / g.norm()
            for name, part in zip(names, g, strict=True)
        }
        h = entropy(torch.func.functional_call(model, moved, x))
        return h[kept & (h < 0.4 * LN_C)].mean()

    sar = SAR(network(), learning_rate=0.05, radius=0.3, reset_below=0)
    torch.testing.assert_close(learned(sar), by_torch_sgd(loss_of))
    assert learned(SAR(network(), learning_rate=0.05, reset_below=LN_C)).tolist() == [1] * 4 + [0] * 4


def test_without_both_terms_sateen_is_eata_without_its_safeguards():
    own = SaTeen(network(), learning_rate=0.05, intra_weight=0, inter_weight=0, threshold=0.4)
    torch.testing.assert_close(learned(own), learned(EATA(network(), learning_rate=0.05, redundancy=2)))


def test_the_discrepancy_has_gradient_p_minus_q_below_its_cap_and_none_at_it():
    z = torch.tensor([[1.0, 0, 0], [9, 0, 0]], requires_grad=True)
    other = torch.tensor([[2.0, 0, 0], [0, 9, 0]], requires_grad=True)
    _, d = structure_score(z, other, 0.4)
    d.sum().backward()
    assert d[1].item() == pytest.approx(math.log(3))
    assert other.grad is None
    torch.testing.assert_close(z.grad, (z.softmax(1) - other.softmax(1)) * torch.tensor([[1], [0]]))
    torch.testing.assert_close(structure_score(z, z, 0.4)[1], entropy(z))


@each_learner
def test_a_method_predicts_before_it_learns_and_leaves_the_users_model_alone(method, options):
    model = network(nn.BatchNorm2d(4))
    before = copy.deepcopy(model.state_dict())
    adapter = method(model, learning_rate=0.05, **options)
    with torch.no_grad():
        first = adapter(BATCHES[0].numpy()).logits
    torch.testing.assert_close(first, NormStatistics(model)(BATCHES[0]).logits)
    changed = {k for k, value in adapter.model.state_dict().items() if not torch.equal(value, before[k])}
    assert changed == {"1.weight", "1.bias"}
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert model.training
    assert all(p.requires_grad and p.grad is None for p in model.parameters())
    adapter.reset()
    torch.testing.assert_close(adapter.predict(BATCHES[0]), first)


def test_a_buffer_that_the_forward_pass_writes_to_is_not_the_users():
    class Counter(nn.Module):
        def forward(self, x):
            self.calls += 1
            return x

    model = nn.Sequential(network(nn.BatchNorm2d(4)), Counter())
    model[1].register_buffer("calls", torch.tensor(0))
    adapter = Tent(model)
    adapter(BATCHES[0])
    assert (adapter.model[1].calls, model[1].calls) == (1, 0)


def test_only_batch_norm_tells_norm_statistics_from_no_adaptation():
    model, x = network(nn.BatchNorm2d(4)), 3 * BATCHES[0] + 1
    torch.testing.assert_close(Source(model)(x).logits, model.eval()(x))
    torch.testing.assert_close(NormStatistics(model)(x).logits, model.train()(x))
    torch.testing.assert_close(NormStatistics(network())(x).logits, Source(network())(x).logits)


def test_a_batch_with_nothing_reliable_is_skipped():
    own = SaTeen(network(), learning_rate=1, threshold=-1, components=3)
    assert learned(own).tolist() == [1] * 4 + [0] * 4


def test_a_random_subspace_is_orthonormal_and_never_moves():
    own = SaTeen(network(), components=3, random_subspace=True)
    own(BATCHES[0])
    basis = own.subspace.basis
    learned(own)
    assert own.subspace.basis is basis
    torch.testing.assert_close(basis.T @ basis, torch.eye(3))


def test_the_subspace_waits_for_enough_rows_and_then_follows_scikit_learn():
    rows = torch.randn(160, 50, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    rows = rows * torch.linspace(3, 0.1, 50) + torch.arange(160)[:, None] / 40
    subspace, reference = Subspace(40), IncrementalPCA(40)
    subspace.add(rows[:32])
    assert subspace.residual(rows) is None
    for part in rows[32:].split(32):
        subspace.add(part)
    for part in (rows[:64], *rows[64:].split(32)):
        reference.partial_fit(part.numpy())
    np.testing.assert_allclose(abs(reference.components_ @ subspace.basis.numpy()), np.eye(40), atol=1e-7)
    assert subspace.residual(rows[:, :40] @ subspace.basis.T).max() < 1e-9


def test_disruptions_move_whole_patches_or_pixels_or_cover_the_middle():
    x, generator = (
        torch.arange(3 * 96.0).reshape(1, 3, 8, 12).repeat(2, 1, 1, 1),
        torch.Generator().manual_seed(0),
    )
    shuffled = disrupt(x, "patches", generator)
    patches = [sorted(nn.functional.unfold(y, (2, 3), stride=(2, 3))[0].T.tolist()) for y in (x, shuffled)]
    assert patches[0] == patches[1]
    assert not torch.equal(shuffled[0], shuffled[1])
    assert torch.equal(disrupt(x, "pixels", generator).flatten(2).sort().values, x.flatten(2))
    assert (disrupt(x, "occlusion", generator) != x).float().mean() == 0.25
    assert disrupt(x[:, :, :7, :9], "patches", generator).shape == (2, 3, 7, 9)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Tent(nn.Linear(2, 2)), "nothing to adapt"),
        (lambda: Tent(network(), frozen=["1"]), "nothing to adapt"),
        (lambda: Tent(network(), frozen=["layer4"]), "no submodule"),
        (lambda: Tent(network())(torch.zeros(4, 3, 8, 8)), r"cannot take a batch of shape \(4, 3, 8, 8\)"),
        (lambda: Tent(network())(np.zeros((4, 1, 8, 8), np.uint8)), "floating point"),
        (lambda: Tent(network())(BATCHES[0] * torch.nan), "NaN"),
        (lambda: SaTeen(network())(BATCHES[0]), "components is 64.*from 1 to 5"),
        (lambda: SaTeen(nn.LayerNorm(6))(torch.ones(4, 6)), "give a function as disruption"),
        (
            lambda: learned(Tent(nn.Sequential(nn.Flatten(), nn.LayerNorm(64)), learning_rate=1e9)),
            "learning_rate",
        ),
    ],
)
def test_bad_input_names_its_remedy(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
