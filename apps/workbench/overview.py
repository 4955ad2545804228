"""The overview's cards: each paper's picture and verdicts, from its stored runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from apps.workbench.catalog import claim_records
from apps.workbench.examples import examples_of
from apps.workbench.registry import Registry
from apps.workbench.report import Mark
from apps.workbench.shelf import Shelf
from apps.workbench.tab import Tab

HEADLINE = "Papers that you can run"
INVITATION = "See an ICML 2026 method work, try it on your own data, and check whether its claim holds."
CLAIMS_TITLE = "Do the claims hold?"
CLAIMS_LEAD = (
    "Each paper's headline claim, tested at a laptop's scale. Code computes the verdict from a stored run, "
    "and the command remakes that run. A claim that fails here may well hold at the paper's scale."
)
CLAIM_COLUMNS = ("Paper", "Its claim", "Our result", "Verdict")
_WIDTH, _HEIGHT, _PADDING = 400, 200, 14


@dataclass(frozen=True)
class Card:
    tab: Tab
    picture: str  # SVG
    claims: list[dict[str, Any]]  # as in `claims --json`, the headline first

    @property
    def tally(self) -> str:
        return (
            f"{sum(claim['verdict'] == 'holds' for claim in self.claims)} of {len(self.claims)} claims hold"
        )


def cards_by_group(registry: Registry, shelf: Shelf) -> dict[str, list[Card]]:
    groups: dict[str, list[Card]] = {}
    for tab in registry:
        groups.setdefault(tab.group, []).append(_card(tab, shelf))
    return groups


def _card(tab: Tab, shelf: Shelf) -> Card:
    examples = examples_of(tab)
    default, check = (shelf.stored(examples[name]) for name in (tab.experiment().id, "check"))
    return Card(
        tab, cover_svg(default.run.cover if default else []), claim_records(tab, check.run) if check else []
    )


def cover_svg(marks: Sequence[Mark]) -> str:
    """The marks, centred and scaled alike on both axes to fill the card."""
    xs, ys = ([value for mark in marks for value in getattr(mark, axis)] or [0.0] for axis in "xy")
    scale = min(
        (_WIDTH - 2 * _PADDING) / (max(xs) - min(xs) or 1),
        (_HEIGHT - 2 * _PADDING) / (max(ys) - min(ys) or 1),
    )
    middle_x, middle_y = (max(xs) + min(xs)) / 2, (max(ys) + min(ys)) / 2
    paths = []
    for mark in marks:
        points = [
            f"{_WIDTH / 2 + (x - middle_x) * scale:.1f} {_HEIGHT / 2 - (y - middle_y) * scale:.1f}"
            for x, y in zip(mark.x, mark.y, strict=False)
        ]
        dots = mark.kind == "dots"  # a dot is a round-capped stroke of no length
        steps = "".join(f"M{point}h0" for point in points) if dots else "M" + "L".join(points)
        width = (2.2 if len(points) > 100 else 7) if dots else 3
        paths.append(f'<path d="{steps}" stroke="{mark.color}" stroke-width="{width}"/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" fill="none" '
        f'stroke-linecap="round" stroke-linejoin="round" aria-hidden="true">{"".join(paths)}</svg>'
    )
