"""Guided tours: stored runs of several tabs in a row, each with a question that its metrics answer."""

from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter

from apps.workbench.encoding import flatten
from apps.workbench.examples import examples_of
from apps.workbench.links import query_for
from apps.workbench.locations import ROOT
from apps.workbench.registry import Registry
from apps.workbench.shelf import Shelf
from apps.workbench.views import Id, Record

TOURS_FILE = ROOT / "apps" / "tabs" / "tours.json"
_FEWEST_STOPS = 2


class Stop(Record):
    tab: Id
    run: Id  # a stored run: a preset, or an experiment's defaults
    story: str
    question: str
    options: dict[str, str]  # each label's metric; "other-run:metric" reads another stored run of the tab
    pick: Literal["highest", "lowest"]
    format: str = "{:.1%}"
    expected: str  # the option that `moral` takes to be the answer
    moral: str


class Tour(Record):
    id: Id
    title: str
    summary: str
    stops: list[Stop]


@cache
def all_tours() -> list[Tour]:
    return TypeAdapter(list[Tour]).validate_json(TOURS_FILE.read_bytes())


def tours_of(registry: Registry) -> list[Tour]:
    """The tours, less the stops at tabs that are not served."""
    served = {tab.id for tab in registry}
    tours = [
        tour.model_copy(update={"stops": [stop for stop in tour.stops if stop.tab in served]})
        for tour in all_tours()
    ]
    return [tour for tour in tours if len(tour.stops) >= _FEWEST_STOPS]


def tours_payload(registry: Registry, shelf: Shelf) -> dict[str, Any]:
    """By id, as `assets/web/tour.js` draws them."""
    return {
        tour.id: {"title": tour.title, "stops": [stop_payload(stop, registry, shelf) for stop in tour.stops]}
        for tour in tours_of(registry)
    }


def stop_payload(stop: Stop, registry: Registry, shelf: Shelf) -> dict[str, Any]:
    """The answer is computed from the stored runs. A moral that they do not bear out is left out."""
    tab = registry.tab(stop.tab)
    examples = examples_of(tab)
    example = examples[stop.run]

    def metric(reference: str) -> float | None:
        name, _, path = reference.rpartition(":")
        stored = shelf.stored(examples[name or stop.run])
        return dict(flatten(stored.run.metrics)).get(path) if stored else None

    values = {label: value for label, path in stop.options.items() if (value := metric(path)) is not None}
    best = (max if stop.pick == "highest" else min)(values.values(), default=None)
    right = [label for label, value in values.items() if value == best]
    return {
        **stop.model_dump(include={"tab", "story", "question"}),
        "paper": tab.title,
        "experiment": example.experiment.id,
        "preset": stop.run if example.settings else None,
        "query": query_for(tab, example.experiment, example.settings),
        "options": [
            {"label": label, "value": stop.format.format(value), "right": label in right}
            for label, value in values.items()
        ],
        "moral": stop.moral if right == [stop.expected] else "",
    }
