"""From exploration to exploitation: each client lowers its cutoff once its neighbours' losses settle."""

import math
from dataclasses import dataclass, replace

import numpy as np

from backend.errors import InputError
from backend.training.federated.rounds import require_between, require_positive

REFERENCE = (0.1, 0.2)  # the part of the run whose mean variance is the yardstick
LEAST_REFERENCE = 1e-6
CHECKS_PER_RUN = 200  # The authors check every 5 of 1,000 rounds.


@dataclass(frozen=True, eq=False)
class Watch:
    """What the clients know after a check."""

    rounds: np.ndarray  # (checks,)
    variances: np.ndarray  # (checks, clients) v_i
    stable_since: np.ndarray  # (clients,) the round t_s, or infinity
    cutoffs: np.ndarray  # (clients,) c_i for the rounds to come


@dataclass(frozen=True, kw_only=True)
class Transition:
    """The cutoff c_i: about the share of its layers that client i exchanges. The defaults are the authors'.

    Attributes:
        start, end: The cutoff before and after. Equal values switch the transition off.
        tolerance, window: A client is stable once its last `window` variances have a standard deviation
            under `tolerance` times its reference variance.
        descent, steepness, midpoint: The shape of the fall. See `cutoffs`.
        check_every: Rounds between checks. None gives about 200 checks, and at most one a round.
        stable_at: An ablation: ignore the variance, and turn stable at this fraction of the run.
    """

    start: float = 0.75
    end: float = 0.25
    tolerance: float = 0.3
    window: int = 5
    descent: float = 0.5
    steepness: float = 20.0
    midpoint: float = 0.4
    check_every: int | None = None
    stable_at: float | None = None

    def __post_init__(self) -> None:
        require_between(
            0, 1, start=self.start, end=self.end, midpoint=self.midpoint, stable_at=self.stable_at or 0
        )
        require_between(0, math.inf, tolerance=self.tolerance)
        require_between(2, math.inf, window=self.window)
        require_positive(descent=self.descent, steepness=self.steepness)
        if self.check_every is not None:
            require_positive(check_every=self.check_every)
        if self.end > self.start:
            raise InputError(
                f"The cutoff would rise from {self.start} to {self.end}. Lower end, or raise start."
            )

    def is_due(self, number: int, rounds: int) -> bool:
        return (number - 1) % (self.check_every or max(1, round(rounds / CHECKS_PER_RUN))) == 0

    def cutoffs(self, stable_since: np.ndarray, number: int, rounds: int) -> np.ndarray:
        """c = start − (start − end) · sigmoid(steepness · (u − midpoint)),  u = (t − t_s) / (descent · T).

        A client that is not stable has t_s = ∞, and so c = start.
        """
        progress = (number - stable_since) / (self.descent * rounds)
        sigmoid = (1 + np.tanh(self.steepness * (progress - self.midpoint) / 2)) / 2
        return self.start - (self.start - self.end) * sigmoid

    def check(self, watch: Watch | None, variances: np.ndarray, number: int, rounds: int) -> Watch:
        """Take in round `number`'s variances, shape (clients,). A stable client stays stable."""
        if watch is None:
            never = np.full(len(variances), np.inf)
            watch = Watch(np.empty(0), np.empty((0, len(variances))), never, np.empty(0))
        watch = replace(
            watch, rounds=np.append(watch.rounds, number), variances=np.vstack([watch.variances, variances])
        )
        since = np.minimum(watch.stable_since, np.where(self._settled(watch, rounds), number, np.inf))
        return replace(watch, stable_since=since, cutoffs=self.cutoffs(since, number, rounds))

    def _settled(self, watch: Watch, rounds: int) -> np.ndarray | bool:
        elapsed = watch.rounds / rounds
        if self.stable_at is not None:
            return elapsed[-1] >= self.stable_at
        if elapsed[-1] <= REFERENCE[1] or len(elapsed) < self.window:
            return False
        # A run too short to have a check in the reference period takes the first check after it.
        first = np.searchsorted(elapsed, REFERENCE[0])
        last = max(first + 1, np.searchsorted(elapsed, REFERENCE[1], side="right"))
        reference = watch.variances[first:last].mean(axis=0).clip(min=LEAST_REFERENCE)
        return watch.variances[-self.window :].std(axis=0) < self.tolerance * reference


def neighbourhood_variances(losses: np.ndarray, members: np.ndarray) -> np.ndarray:
    """v_i, the population variance of the `losses` that row i of `members` marks. Shape (clients,)."""
    return np.broadcast_to(losses, members.shape).var(axis=1, where=members)
