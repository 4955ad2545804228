import numpy as np
import pytest

from backend.data.clients import dirichlet_split, hold_out, iid_split, merge_small, shard_split, uneven_split
from backend.errors import InputError

LABELS = np.random.default_rng(0).permutation(np.arange(10).repeat(100))


def label_counts(owners):
    return np.array([np.bincount(LABELS[owners == client], minlength=10) for client in np.unique(owners)])


def test_shards_give_equal_clients_at_most_two_labels():
    counts = label_counts(shard_split(LABELS, 10, np.random.default_rng(0)))
    assert (counts.sum(1) == 100).all() and ((counts > 0).sum(1) <= 2).all()


def test_a_lower_concentration_skews_labels_but_not_sizes():
    purity = []
    for concentration in (0.01, 0.3, 100):
        counts = label_counts(dirichlet_split(LABELS, 20, concentration, np.random.default_rng(0)))
        assert len(counts) == 20 and np.abs(counts.sum(1) - 50).max() <= 6
        purity.append((counts.max(1) / counts.sum(1)).mean())
    assert purity[0] > 0.7 > purity[1] > 0.2 > purity[2]


def test_marked_rows_are_spread_evenly():
    rng = np.random.default_rng(0)
    marked = hold_out(LABELS, 0.4, rng)
    assert (np.bincount(LABELS[marked]) == 40).all()
    assert (np.bincount(shard_split(LABELS, 10, rng, balance=marked)[marked]) == 40).all()


@pytest.mark.parametrize(
    ("sizes", "names", "new_sizes"),
    [
        ([30, 20], ["a", "b"], [30, 20]),
        ([8, 30, 8, 8], ["b", "(3 small clients)"], [30, 24]),
        ([50, 2, 30], ["a", "b + c"], [50, 32]),
    ],
)
def test_small_clients_are_pooled_until_they_are_large_enough(sizes, names, new_sizes):
    owners, new_names, _ = merge_small(np.arange(len(sizes)).repeat(sizes), "abcd"[: len(sizes)], 20)
    assert new_names == names and np.bincount(owners).tolist() == new_sizes


def test_impossible_splits_are_refused():
    with pytest.raises(InputError, match="clients is 501"):
        shard_split(LABELS, 501, np.random.default_rng(0))
    with pytest.raises(InputError, match="concentration is 0"):
        dirichlet_split(LABELS, 5, 0, np.random.default_rng(0))


def test_an_iid_split_shares_every_label_equally():
    labels = np.arange(600) % 3
    owners = iid_split(labels, 5, np.random.default_rng(0))
    assert (np.bincount(3 * owners + labels) == 40).all()


@pytest.mark.parametrize("concentration", [0.01, 0.5])
@pytest.mark.parametrize("clients", [10, 100])
def test_an_uneven_split_varies_the_sizes_and_starves_nobody(clients, concentration):
    labels = np.arange(5000) % 10
    marked = np.arange(5000) < 2000
    for seed in range(5):
        owners = uneven_split(labels, clients, concentration, np.random.default_rng(seed), balance=marked)
        sizes = np.bincount(owners, minlength=clients)
        assert 1.5 * sizes.min() < sizes.max() and sizes.min() >= 5000 / clients / 8
        assert np.bincount(owners[marked], minlength=clients).min() >= 1
