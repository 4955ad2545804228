import dataclasses
from contextlib import closing

import pytest

from apps.workbench.overview import cards_by_group
from apps.workbench.shelf import Shelf
from apps.workbench.source import equation_source
from apps.workbench.wording import evidence, reasons_for


def test_a_new_group_gets_its_own_heading(toy_registry, toy):
    other = dataclasses.replace(toy, group="Robust statistics")
    with closing(Shelf(toy_registry)) as shelf:
        assert list(cards_by_group([toy, other], shelf)) == ["Start here", "Robust statistics"]


def test_an_equation_may_be_named_by_its_package(toy):
    assert equation_source(dataclasses.replace(toy, equation="tests.toy:errors")) == equation_source(toy)
    with pytest.raises(LookupError, match="defines no errors"):
        equation_source(dataclasses.replace(toy, equation="tests.nowhere:errors"))


def test_a_reason_explains_the_stored_check_and_no_other_run(toy_registry, toy, tmp_path):
    (tmp_path / "reasons.md").write_text("- robust: Too few: only five.\n")
    tab = dataclasses.replace(toy, folder=tmp_path)
    with closing(Shelf(toy_registry)) as shelf:
        stored = shelf.find("toy.check")
        assert reasons_for(tab, stored) == {"robust": "Likely reason: Too few: only five."}
        assert reasons_for(tab, shelf.add(stored.run, opened=True)) == {}
        assert reasons_for(tab, shelf.add(stored.run.model_copy(update={"stored": None}))) == {}


def test_evidence_says_when_another_condition_decides():
    claim = {"measure": "Gain", "effect": 2.0, "interval": (1, 3), "n": 5, "direction": "higher", "margin": 0}
    assert evidence({**claim, "verdict": "holds"}).endswith("above 0.")
    assert evidence({**claim, "verdict": "contradicted"}).endswith("other condition, which is contradicted.")
