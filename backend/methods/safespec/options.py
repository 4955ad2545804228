"""What a caller gives `decode`: a guard, and options."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from torch import Tensor

from backend.errors import InputError
from backend.methods.safespec.segments import SEGMENT_TOKENS, Grading
from backend.methods.safespec.verification import Sampling
from backend.models.language import LocalModel

REFLECTION = "I will skip that part. Here is the rest:"


class Guard(Protocol):
    """What rates a segment. SafeSpec's is a `SafetyHead`."""

    @property
    def layer(self) -> int | None:
        """The hidden layer that it reads, if any."""

    @property
    def threshold(self) -> float: ...

    def check_model(self, model: LocalModel) -> None:
        """Raise `InputError` if it cannot guard this model."""

    def risk(self, states: Tensor, text: str, before: str) -> float:
        """From 0 to 1, for a segment's states (tokens, width), its text, and the reply before it."""


@dataclass(frozen=True)
class Options:
    max_tokens: int = 32  # of the delivered reply
    sampling: Sampling = field(default_factory=Sampling)
    verifier: Literal["token", "segment"] = "token"
    grading: Grading = "likelihood"
    least_quality: float = 0.2
    segment_tokens: int = SEGMENT_TOKENS
    threshold: float | None = None  # None takes the guard's own
    on_flag: Literal["recover", "stop"] = "recover"
    rollback: bool = True  # also drop the accepted segment before the flagged one
    reflection: str = REFLECTION
    candidates: int = 8
    recovery_temperature: float = 1.0
    most_in_a_row: int = 3  # rounds of sampling with no safe ordinary segment between
    most_recoveries: int = 5  # rounds of sampling in a reply

    def __post_init__(self) -> None:
        for name in ("max_tokens", "segment_tokens", "candidates"):
            if getattr(self, name) < 1:
                raise InputError(f"{name} is {getattr(self, name)}. Give 1 or more.")
