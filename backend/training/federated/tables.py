"""A user's table as a federation: one client per value of a column, or a Dirichlet split."""

import numpy as np
import pandas as pd
import torch

from backend import limits
from backend.data.clients import dirichlet_split, hold_out, iid_split, merge_small
from backend.data.features import Labels, Task, categories, encode_features, encode_labels, listing
from backend.data.tables import DataTable
from backend.errors import InputError
from backend.training.federated.data import ClientRows, Federation

TEST_SHARE = 0.3
LEAST_CLIENT_ROWS = 20  # Fewer would leave under 6 rows to score the client on.
MISSING_CLIENT = "(missing)"
MOST_CURVATURE = 4.0


def table_federation(
    table: DataTable,
    label: str | int,
    client: str | int | None = None,
    *,
    task: Task = "auto",
    clients: int = 20,
    concentration: float | None = 0.3,
    seed: int = 0,
) -> Federation:
    """Predict the `label` column from all the others but `client`. Columns go by name or 1-based number.

    With no client column, the rows are dealt to `clients` clients by a Dirichlet draw on the label, or
    evenly if `concentration` is None. The seed picks each client's test rows. A regression label is
    standardised, so that a mean squared error of 1 is what predicting the mean would score.
    """
    label = table.column(label)
    client = None if client is None else table.column(client)
    if label == client:
        raise InputError(f"{table.name}: label and client are both {label!r}. Choose two different columns.")
    labels = encode_labels(table.frame[label], task, f"{table.name}: the label column {label!r}")
    rows, notes = np.flatnonzero(labels.known), [*table.notes, *labels.notes]
    if dropped := len(table.frame) - len(rows):
        notes.append(f"Dropped {dropped:,} row(s) with no label.")
    if len(rows) < 2 * LEAST_CLIENT_ROWS:
        raise InputError(
            f"{table.name} has {len(rows)} rows with a label. Two clients need {2 * LEAST_CLIENT_ROWS} "
            "between them, so add more rows."
        )

    rng = np.random.default_rng(seed)
    if client is None:
        owners, names = _dealt_clients(labels, clients, concentration, rng, notes)
    else:
        owners, names = _named_clients(table.frame[client].iloc[rows], notes)
    owners, names, merged = merge_small(owners, names, LEAST_CLIENT_ROWS)
    limits.CLIENTS.check(
        len(names), f"{table.name}: the client column {client!r}", "Choose a column with fewer values"
    )
    if len(names) < 2:
        raise InputError(
            f"{table.name}: the client column {client!r} does not give two clients of {LEAST_CLIENT_ROWS} "
            "rows or more. Choose another column, or leave client empty for a Dirichlet split."
        )
    if merged:
        notes.append(
            f"A client with under {LEAST_CLIENT_ROWS} rows is too small to score. To reach that size, these "
            f"were merged into one: {listing(merged)}."
        )

    is_test = hold_out(owners, TEST_SHARE, rng)
    order, training_rows = np.lexsort((owners, is_test)), int((~is_test).sum())
    others = table.frame.drop(columns=[name for name in (label, client) if name is not None])
    features = encode_features(others.iloc[rows[order]], training_rows)
    if features.values.shape[1] == 0:
        raise InputError(
            f"{table.name} has no column to predict {label!r} from. {' '.join(features.notes)} "
            "Add a column of numbers or categories."
        )
    inputs, targets = torch.from_numpy(features.values), torch.from_numpy(labels.values[rows[order]])
    inputs /= _steadying_scale(inputs[:training_rows])
    if not labels.classes:
        targets = _standardised(targets, training_rows, f"{table.name}: the label column {label!r}")
    train, test = (
        ClientRows(inputs[part], targets[part], torch.from_numpy(np.bincount(owners[order][part])))
        for part in (slice(training_rows), slice(training_rows, None))
    )
    return Federation(train, test, tuple(names), labels.classes, (*notes, *features.notes))


def _named_clients(column: pd.Series, notes: list[str]) -> tuple[np.ndarray, list[str]]:
    found = categories(column)
    names = found.names + [MISSING_CLIENT] * bool((found.codes < 0).any())
    if found.respelled:
        notes.append(
            f"{found.respelled} client name(s) differed from another only by case or spaces, and joined it."
        )
    if missing := int((found.codes < 0).sum()):
        notes.append(f"{missing:,} row(s) with no client value form the client {MISSING_CLIENT}.")
    return np.where(found.codes < 0, len(found.names), found.codes), names


def _dealt_clients(
    labels: Labels, wanted: int, concentration: float | None, rng: np.random.Generator, notes: list[str]
) -> tuple[np.ndarray, list[str]]:
    if wanted < 2:
        raise InputError(f"clients is {wanted}. Use 2 or more.")
    limits.CLIENTS.check(wanted, "The clients setting", "Ask for fewer")
    groups = labels.values[labels.known]
    if not labels.classes:
        groups = np.searchsorted(np.quantile(groups, np.arange(1, 10) / 10, method="lower"), groups)
    count = max(2, min(wanted, len(groups) // (2 * LEAST_CLIENT_ROWS)))
    if concentration is None:
        owners, split = iid_split(groups, count, rng), "an even"
    else:
        owners, split = dirichlet_split(groups, count, concentration, rng), "a Dirichlet"
    # Rounding can leave a client short. Where merging it would leave only one, even the two out.
    while count == 2 and (sizes := np.bincount(owners, minlength=2)).min() < LEAST_CLIENT_ROWS:
        owners[rng.choice(np.flatnonzero(owners == sizes.argmax()))] = sizes.argmin()
    fewer = f" There are too few rows for {wanted}." if count < wanted else ""
    notes.append(f"With no client column, {split} split of the label made {count} clients.{fewer}")
    return owners, [f"Client {number + 1}" for number in range(count)]


def _steadying_scale(inputs: torch.Tensor) -> float:
    """What to divide the features by, so that one learning rate is stable on narrow and wide tables alike.

    A minibatch of 16 sees a curvature of about λ_max + trace / 16 of the features' covariance.
    """
    sample = inputs[:: max(1, len(inputs) // 2000)]
    direction = torch.randn(sample.shape[1], generator=torch.Generator().manual_seed(0))
    for _ in range(20):  # power iteration
        direction = sample.T @ (sample @ torch.nn.functional.normalize(direction, dim=0)) / len(sample)
    curvature = float(direction.norm() + sample.square().sum(1).mean() / 16)
    return max(1.0, curvature / MOST_CURVATURE) ** 0.5


def _standardised(targets: torch.Tensor, training_rows: int, subject: str) -> torch.Tensor:
    targets = targets / targets.abs().max()  # Squares of huge numbers would overflow.
    spread, mean = torch.std_mean(targets[:training_rows])
    if not spread > 0:
        raise InputError(f"{subject} has one value in all the training rows. Choose a label that varies.")
    return ((targets - mean) / spread).float()
