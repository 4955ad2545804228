from contextlib import closing

import pytest

from apps.workbench.registry import Registry
from apps.workbench.shelf import Shelf
from apps.workbench.tours import all_tours, stop_payload, tours_of

REGISTRY = Registry()
STOPS = [stop for tour in all_tours() for stop in tour.stops]


@pytest.fixture(scope="module")
def shelf():
    with closing(Shelf(REGISTRY)) as shelf:
        yield shelf


def test_three_tours_are_whole():
    assert tours_of(REGISTRY) == all_tours()
    assert [len(tour.stops) >= 4 for tour in all_tours()] == [True] * 3


@pytest.mark.parametrize("stop", STOPS, ids=lambda stop: f"{stop.tab}-{stop.run}")
def test_the_stored_run_bears_out_the_moral(stop, shelf):
    shown = stop_payload(stop, REGISTRY, shelf)
    assert [option["label"] for option in shown["options"]] == list(stop.options)
    assert [option["label"] for option in shown["options"] if option["right"]] == [stop.expected]
    assert shown["moral"] == stop.moral


def test_the_answer_comes_from_the_run_and_not_from_the_tour(shelf):
    stop = STOPS[0]
    turned = stop_payload(stop.model_copy(update={"pick": "lowest"}), REGISTRY, shelf)
    assert [option["label"] for option in turned["options"] if option["right"]] != [stop.expected]
    assert turned["moral"] == ""


def test_a_server_with_a_few_tabs_has_shorter_tours():
    (tour,) = tours_of(REGISTRY.only("mmd-reg,fedeba,ncd"))
    assert [stop.tab for stop in tour.stops] == ["mmd-reg", "fedeba"]
