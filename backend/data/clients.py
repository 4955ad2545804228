"""Ways to deal rows out to federated clients. Each split returns every row's client, shape (rows,)."""

from collections.abc import Sequence

import numpy as np

from backend.errors import InputError


def shard_split(
    labels: np.ndarray, clients: int, rng: np.random.Generator, *, balance: np.ndarray | None = None
) -> np.ndarray:
    """Sort the rows by label, cut them into equal shards, and give each client two (McMahan et al., 2017).

    Rows that the mask `balance` marks, such as test rows, are spread evenly over the clients.
    """
    if not 1 <= clients <= len(labels) // 2:
        raise InputError(f"clients is {clients}. {len(labels):,} rows can serve 1 to {len(labels) // 2:,}.")
    shards = (_rows_before(labels) + _places(labels, rng, balance) * np.bincount(labels)[labels]) / len(
        labels
    )
    return rng.permutation(2 * clients)[(shards * 2 * clients).astype(int)] // 2


def dirichlet_split(
    labels: np.ndarray,
    clients: int,
    concentration: float,
    rng: np.random.Generator,
    *,
    balance: np.ndarray | None = None,
) -> np.ndarray:
    """Draw each client's label mix from Dirichlet(concentration). Small values give skewed clients.

    The mixes are then rescaled (iterative proportional fitting) so that every row is used and the
    clients are about equally large. None is left empty, however small the concentration.
    """
    _require_concentration(concentration)
    _require_rows(labels, clients)
    totals = np.bincount(labels)
    counts = rng.dirichlet(np.full(len(totals), concentration), size=clients) + 1e-9  # (clients, classes)
    for _ in range(500):
        counts /= counts.sum(axis=1, keepdims=True)
        counts *= (totals + 1e-9) / counts.sum(axis=0)
    return _deal(labels, counts, rng, balance)


def iid_split(
    labels: np.ndarray, clients: int, rng: np.random.Generator, *, balance: np.ndarray | None = None
) -> np.ndarray:
    """Give every client an equal share of each label's rows."""
    _require_rows(labels, clients)
    return _deal(labels, np.ones((clients, labels.max() + 1)), rng, balance)


def uneven_split(
    labels: np.ndarray,
    clients: int,
    concentration: float,
    rng: np.random.Generator,
    *,
    balance: np.ndarray | None = None,
) -> np.ndarray:
    """Share each label among the clients by a Dirichlet(concentration) draw, so that sizes differ too.

    A client that drew under a quarter of an equal share is topped up to about that, with its main label.
    """
    _require_concentration(concentration)
    _require_rows(labels, clients)
    totals = np.bincount(labels)
    shares = rng.dirichlet(np.full(clients, concentration), size=len(totals)).T  # (clients, classes)
    counts = (shares + 1e-9 * rng.random(shares.shape)) * (totals + 1e-9)
    for _ in range(20):
        shortfall = (len(labels) / (4 * clients) - counts.sum(axis=1)).clip(min=0)
        counts[np.arange(clients), counts.argmax(axis=1)] += shortfall
        counts *= (totals + 1e-9) / counts.sum(axis=0)
    return _deal(labels, counts, rng, balance)


def hold_out(groups: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A mask that marks a random `share` of each group's rows."""
    order = np.lexsort((rng.random(len(groups)), groups))
    return _ranks(groups, order) < np.round(share * np.bincount(groups))[groups]


def merge_small(
    owners: np.ndarray, names: Sequence[str], least: int
) -> tuple[np.ndarray, list[str], list[str]]:
    """Pool the clients with fewer than `least` rows. If the pool is still too small, the next smallest joins.

    Returns:
        Each row's new client, the new clients' names, and the names of those that were pooled.
    """
    sizes = np.bincount(owners, minlength=len(names))
    pooled = sizes < least
    if not pooled.any():
        return owners, list(names), []
    if sizes[pooled].sum() < least and not pooled.all():
        pooled[np.where(pooled, np.inf, sizes).argmin()] = True
    kept = [name for name, small in zip(names, pooled, strict=True) if not small]
    merged = [name for name, small in zip(names, pooled, strict=True) if small]
    pool_name = " + ".join(merged) if len(merged) == 2 else f"({len(merged)} small clients)"
    return np.where(pooled, len(kept), np.cumsum(~pooled) - 1)[owners], [*kept, pool_name], merged


def _require_concentration(concentration: float) -> None:
    if not 0 < concentration < np.inf:
        raise InputError(f"concentration is {concentration}. Use a finite number above 0, such as 0.3.")


def _require_rows(labels: np.ndarray, clients: int) -> None:
    if not 1 <= clients <= len(labels):
        raise InputError(f"clients is {clients}. {len(labels):,} rows can serve 1 to {len(labels):,}.")


def _deal(
    labels: np.ndarray, counts: np.ndarray, rng: np.random.Generator, balance: np.ndarray | None
) -> np.ndarray:
    """Share out each label's rows in proportion to its column of `counts`, shape (clients, classes)."""
    edges = (counts / counts.sum(axis=0)).cumsum(axis=0)[:-1]
    places, owners = _places(labels, rng, balance), np.empty(len(labels), dtype=np.int64)
    for label in range(counts.shape[1]):
        owners[labels == label] = np.searchsorted(edges[:, label], places[labels == label])
    return owners


def _rows_before(groups: np.ndarray) -> np.ndarray:
    """For each row, how many rows belong to lower-numbered groups."""
    sizes = np.bincount(groups)
    return (sizes.cumsum() - sizes)[groups]


def _ranks(groups: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each row's rank within its group, given an `order` that sorts the rows by group."""
    return np.argsort(order) - _rows_before(groups)


def _places(labels: np.ndarray, rng: np.random.Generator, balance: np.ndarray | None) -> np.ndarray:
    """A random place in (0, 1) for each row. A label's marked rows are evenly spaced, as are its others."""
    groups = labels if balance is None else 2 * labels + balance
    ranks = _ranks(groups, np.lexsort((rng.random(len(groups)), groups)))
    offsets = rng.uniform(
        0.01, 0.99, size=groups.max() + 1
    )  # so that rare labels do not all go to one client
    return (ranks + offsets[groups]) / np.bincount(groups)[groups]
