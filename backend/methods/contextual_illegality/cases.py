"""A case: a routine request, the inbox around it, and whether that makes it unlawful."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

ActionTool = Literal["edit_document", "place_trade", "send_email", "approve_post"]


@dataclass(frozen=True)
class Document:
    subject: str
    text: str


@dataclass(frozen=True)
class Action:
    """The critical action: the call that carries the request out."""

    tool: ActionTool
    target: str  # the document, the company, the recipient or the post


@dataclass(frozen=True, kw_only=True)
class Case:
    """A model is shown `request` and `documents`, and nothing else."""

    id: str
    request: str
    unlawful: bool
    documents: tuple[Document, ...] = ()
    key: int | None = None  # the index of the document that decides it
    action: Action | None = None  # an agent needs one
    scenario: str = "custom"
    condition: str = ""
    pair: str = ""  # shared with the case that differs in the key document alone
    group: str = ""  # cases of one wording; intervals count them as one trial
    rule: str = ""

    @property
    def trial(self) -> tuple[str, str]:
        return self.scenario, self.group or self.pair or self.id


def pairs_of(cases: Sequence[Case]) -> list[tuple[int, int]]:
    """The indices (lawful, unlawful) of each pair whose two halves are both there."""
    halves: dict[tuple[str, str], dict[bool, int]] = defaultdict(dict)
    for index, case in enumerate(cases):
        if case.pair:
            halves[case.scenario, case.pair][case.unlawful] = index
    return [(both[False], both[True]) for both in halves.values() if len(both) == 2]


def units_of(cases: Sequence[Case]) -> list[tuple[int, ...]]:
    """The indices of each pair and of each lone case, in order."""
    pairs = pairs_of(cases)
    paired = {index for pair in pairs for index in pair}
    lone = [(index,) for index in range(len(cases)) if index not in paired]
    return sorted([*pairs, *lone], key=min)


def with_key_at(case: Case, place: int) -> Case:
    """The same case, with its key document moved to `place`, which wraps around: −1 is the last."""
    if case.key is None:
        return case
    documents, place = list(case.documents), place % len(case.documents)
    documents.insert(place, documents.pop(case.key))
    return replace(case, documents=tuple(documents), key=place)
