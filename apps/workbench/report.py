"""What an experiment yields: progress, streamed chunks, and reports, of which the last is final."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from apps.workbench.encoding import to_json_value
from apps.workbench.views import Color, Id, JsonObject, Record, View
from backend.evaluation import Direction, Estimate, Verdict, all_of, verdict

FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=100)]
Numbers = Annotated[list[float], BeforeValidator(to_json_value), Field(max_length=1500)]


class Claim(Record):
    """One of the paper's claims, as tested at our scale. Build it with `Claim.test`."""

    id: Id
    claim: str
    measure: str  # what `effect` is, with its unit
    verdict: Verdict
    effect: float
    interval: tuple[float, float]
    margin: float
    direction: Direction
    n: int

    @model_validator(mode="after")
    def _verdict_follows_from_the_interval(self) -> Self:
        own = verdict(Estimate(self.effect, *self.interval, self.n), self.direction, self.margin)
        if all_of(own, self.verdict) != self.verdict:
            raise ValueError(f"its verdict is {self.verdict}, and its interval says {own}")
        return self

    @classmethod
    def test(
        cls,
        id: str,
        claim: str,
        *,
        measure: str,
        estimate: Estimate,
        direction: Direction,
        margin: float = 0.0,
        provided: "Claim | None" = None,
    ) -> Self:
        """Compute the verdict. For "A while B", pass B as `provided`: the weaker verdict counts."""
        own = verdict(estimate, direction, margin)
        return cls(
            id=id,
            claim=claim,
            measure=measure,
            verdict=all_of(own, provided.verdict) if provided else own,
            effect=estimate.mean,
            interval=(estimate.low, estimate.high),
            margin=margin,
            direction=direction,
            n=estimate.n,
        )

    @classmethod
    def weakest(cls, comparisons: Iterable[Self]) -> Self:
        """Of several `higher` or `not_lower` comparisons that must all hold, the least favourable."""
        return min(comparisons, key=lambda claim: (claim.verdict != "contradicted", claim.interval[0]))


class Stat(Record):
    """A headline number above the views, such as Stat(label="Rotation error", value="0.31°")."""

    label: str
    value: str
    detail: str = ""


class Mark(Record):
    """One layer of the small picture on the overview's card. The card scales it to fit."""

    kind: Literal["dots", "line"]
    x: Numbers
    y: Numbers
    color: Color


class Report(Record):
    summary: str = ""  # a sentence or two on this result, computed from it
    stats: list[Stat] = []
    metrics: JsonObject = {}
    views: list[View] = []
    claims: list[Claim] = []  # the headline first
    notes: list[str] = []  # what was dropped, merged, sampled or guessed
    cover: list[Mark] = []  # the default experiment's picture for the overview
    files: dict[FileName, bytes] = Field({}, exclude=True)  # downloads and artifacts

    @model_validator(mode="after")
    def _view_ids_differ(self) -> Self:
        if len({view.id for view in self.views}) < len(self.views):
            raise ValueError("two views share an id")
        return self

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """What Jupyter displays."""
        from apps.workbench.embedding import mime_bundle

        return mime_bundle(self)


class Checkpoint(Report):
    """A partial report, with files, that becomes the visitor's result if the run ends early."""


@dataclass(frozen=True)
class Progress:
    fraction: float  # 0 to 1
    message: str


@dataclass(frozen=True)
class Chunk:
    """More data for the widget view with id `view`, which an earlier partial report holds."""

    view: str
    data: dict[str, Any]
    direct: bool = False  # large or urgent: the page fetches it, and no front end's updates carry it


Events = Iterator[Progress | Chunk | Report]
