"""Rows grouped by client. They lie end to end, so clients of unequal size need no padding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from backend.errors import InputError


@dataclass(frozen=True, eq=False)
class ClientRows:
    """Client 0's rows, then client 1's, and so on.

    Integer targets of shape (rows,) are classes. Floating-point targets, (rows,) or (rows, outputs),
    are regressed on.
    """

    inputs: Tensor  # (rows, ...)
    targets: Tensor
    sizes: Tensor  # (clients,) on the CPU

    def __post_init__(self) -> None:
        if not len(self.inputs) == len(self.targets) == int(self.sizes.sum()):
            raise InputError(
                f"There are {len(self.inputs):,} inputs and {len(self.targets):,} targets for clients that "
                f"hold {int(self.sizes.sum()):,} rows. Give one input and one target for each row."
            )
        if empty := (self.sizes < 1).nonzero().flatten().tolist():
            raise InputError(f"Client {empty[0] + 1} has no rows. Give it some, or leave it out.")

    @classmethod
    def from_clients(cls, clients: Sequence[tuple[Tensor, Tensor]]) -> "ClientRows":
        """Join one `(inputs, targets)` pair per client."""
        if not clients or any(len(inputs) != len(targets) for inputs, targets in clients):
            raise InputError("Give one (inputs, targets) pair per client, with as many inputs as targets.")
        inputs, targets = (torch.cat(part) for part in zip(*clients, strict=True))
        sizes = torch.tensor([len(pair[0]) for pair in clients])
        return cls(inputs, targets if targets.is_floating_point() else targets.long(), sizes)

    @property
    def is_regression(self) -> bool:
        return self.targets.is_floating_point()

    @cached_property
    def starts(self) -> Tensor:
        """Each client's first row, shape (clients,)."""
        return self.sizes.cumsum(0) - self.sizes

    @cached_property
    def owners(self) -> Tensor:
        """Each row's client, shape (rows,)."""
        return torch.repeat_interleave(self.sizes)

    @cached_property
    def positions(self) -> Tensor:
        """Each row's place within its client, shape (rows,)."""
        return torch.arange(len(self.owners)) - self.starts[self.owners]

    def client_means(self, values: Tensor) -> Tensor:
        """(rows,) → (clients,), in double precision on the CPU."""
        totals = torch.bincount(self.owners, weights=values.cpu().double(), minlength=len(self.sizes))
        return totals / self.sizes

    def select(self, rows: Tensor, sizes: Tensor) -> "ClientRows":
        rows = rows.to(self.inputs.device)
        return ClientRows(self.inputs.index_select(0, rows), self.targets.index_select(0, rows), sizes)

    def sample(self, clients: Tensor, most: int | None, generator: torch.Generator) -> "ClientRows":
        """The rows of `clients` (ascending). One with more than `most` gives an evenly spaced sample."""
        full = self.sizes[clients]
        sizes = full if most is None else full.clamp(max=most)
        offsets = (torch.rand(len(clients), generator=generator, dtype=torch.float64) * full).long()
        if int(sizes.sum()) == len(self.inputs):
            return self
        owners = torch.repeat_interleave(sizes)
        positions = torch.arange(len(owners)) - (sizes.cumsum(0) - sizes)[owners]
        spread = (positions * full[owners] + offsets[owners]) // sizes[owners]
        return self.select(self.starts[clients][owners] + spread, sizes)

    def draw_batches(self, clients: Tensor, steps: int, size: int, generator: torch.Generator) -> Tensor:
        """Row numbers of shape (steps, clients, size), drawn with replacement within each client."""
        uniform = torch.rand(steps, len(clients), size, generator=generator, dtype=torch.float64)
        rows = self.starts[clients, None] + (uniform * self.sizes[clients, None]).long()
        return rows.to(self.inputs.device)

    def to(self, device: torch.device, dtype: torch.dtype) -> "ClientRows":
        """Move the rows to a model's device. Floating-point tensors also take its precision."""
        inputs, targets = (
            tensor.detach().to(device, dtype if tensor.is_floating_point() else None)
            for tensor in (self.inputs, self.targets)
        )
        return ClientRows(inputs, targets, self.sizes)


@dataclass(frozen=True, eq=False)
class Federation:
    """Each client's training rows and test rows.

    Attributes:
        names: One per client. Left out, the clients are numbered.
        classes: The names of the classes, if they have any.
        notes: What was dropped, merged or guessed on the way here.
    """

    train: ClientRows
    test: ClientRows
    names: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        count = len(self.train.sizes)
        if not self.names:
            object.__setattr__(self, "names", tuple(f"Client {number + 1}" for number in range(count)))
        if not count == len(self.test.sizes) == len(self.names):
            raise InputError(
                f"{count} clients have training rows, {len(self.test.sizes)} have test rows and "
                f"{len(self.names)} have names. Give the same clients in each."
            )

    def for_validation(self, seed: int) -> "Federation":
        """Set the test rows aside, and score on a third of each client's training rows instead."""
        train = self.train
        if int(train.sizes.min()) < 3:
            raise InputError("A client has fewer than 3 training rows, so none can be held out. Merge it.")
        noise = torch.rand(len(train.owners), generator=torch.Generator().manual_seed(seed))
        shuffled = torch.argsort(train.owners + noise.double())
        held_sizes = train.sizes // 3
        held = train.positions < held_sizes[train.owners]
        return replace(
            self,
            train=train.select(shuffled[~held], train.sizes - held_sizes),
            test=train.select(shuffled[held], held_sizes),
        )

    def shuffled(self, seed: int) -> "Federation":
        """Deal the training rows anew at random. The clients keep their sizes, and their data become IID."""
        order = torch.randperm(len(self.train.inputs), generator=torch.Generator().manual_seed(seed))
        return replace(self, train=self.train.select(order, self.train.sizes))

    def with_corrupt_labels(self, count: int, seed: int) -> "Federation":
        """Give the first `count` clients training targets drawn at random from everyone's.

        Test rows keep their true targets.
        """
        if not 0 <= count < len(self.names):
            raise InputError(
                f"corrupt_clients is {count}, but there are {len(self.names)} clients. "
                f"Use 0 to {len(self.names) - 1}."
            )
        if count == 0:
            return self
        targets, rows = self.train.targets.clone(), int(self.train.starts[count])
        donors = torch.randint(len(targets), (rows,), generator=torch.Generator().manual_seed(seed))
        targets[:rows] = self.train.targets[donors]
        names = tuple(f"{name} (corrupt)" for name in self.names[:count]) + self.names[count:]
        return replace(self, train=replace(self.train, targets=targets), names=names)
