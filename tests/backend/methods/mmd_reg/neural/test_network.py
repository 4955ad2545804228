from dataclasses import fields
from itertools import combinations

import numpy as np
import pytest
import torch

from backend.errors import InputError
from backend.methods.mmd_reg.neural import rigid
from backend.methods.mmd_reg.neural.descriptors import Tokens, describe, squared_distances
from backend.methods.mmd_reg.neural.families import FAMILIES, sample_family
from backend.methods.mmd_reg.neural.masks import solver_weights
from backend.methods.mmd_reg.neural.storage import load_network


def test_the_splits_share_no_family_and_every_member_is_new():
    for first, second in combinations(FAMILIES.values(), 2):
        assert not first.keys() & second.keys()
        assert not set(first.values()) & set(second.values())
    rng = np.random.default_rng(0)
    for family in (name for split in FAMILIES.values() for name in split):
        one, another = sample_family(family, 200, rng), sample_family(family, 200, rng)
        assert one.var(axis=0).sum() == pytest.approx(1)
        assert not np.allclose(np.cov(one.T), np.cov(another.T), atol=1e-3)
    with pytest.raises(InputError, match="Choose one of: heap"):
        sample_family("teapot", 10, rng)


def test_a_batchs_labels_say_where_the_clouds_meet(make_batch):
    clouds, labels = make_batch(size=8, points=400)
    gaps = squared_distances(rigid.move(labels.pose, clouds.source), clouds.target).clamp(min=0).sqrt()
    nearest, seen = torch.cat([gaps.amin(dim=2), gaps.amin(dim=1)]), labels.overlap.bool()
    assert 0.5 < seen.float().mean() < 0.95
    assert nearest[seen].quantile(0.95) < 0.2 < nearest[~seen].median()


def test_a_turn_leaves_the_invariants_alone_and_a_mirror_does_not(make_batch):
    clouds, labels = make_batch(dtype=torch.float64)
    before, after = describe(clouds.source, 16), describe(rigid.move(labels.pose, clouds.source), 16)
    torch.testing.assert_close(after.invariants, before.invariants)
    torch.testing.assert_close(after.directions, before.directions @ labels.pose[:, None, :3, :3].mT)
    assert (describe(-clouds.source, 16).invariants - before.invariants).abs().max() > 0.1


@pytest.mark.parametrize("form", ["supervised", "unsupervised", "baseline"])
def test_a_prediction_is_rigid_and_ignores_the_order_of_points_and_the_rest_of_the_batch(form, make_batch):
    clouds, _ = make_batch(points=256, least_kept=0.9)
    network, tokens = load_network(form), describe(torch.cat([clouds.source, clouds.target]), 32)
    pose = network(tokens).pose
    torch.testing.assert_close(pose[:, :3, :3] @ pose[:, :3, :3].mT, torch.eye(3).expand(3, 3, 3))
    parts = [getattr(tokens, field.name) for field in fields(Tokens)]
    alone = Tokens(*(torch.stack([part[1].flip(0), part[4]]) for part in parts))
    torch.testing.assert_close(network(alone).pose[0], pose[1], atol=1e-3, rtol=0)


def test_masks_are_cut_at_one_half_and_an_empty_one_keeps_every_point():
    overlap = torch.tensor([[0.9, 0.4, 0.6], [0.1, 0.2, 0.3]])
    assert solver_weights(overlap).tolist() == [[1, 0, 1], [1, 1, 1]]
