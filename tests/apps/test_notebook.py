import re

import pytest

from apps import notebook
from apps.workbench.locations import ROOT
from apps.workbench.registry import TAB_MODULES
from backend.errors import InputError


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    monkeypatch.setitem(TAB_MODULES, "toy", "tests.toy")


def test_a_run_equals_the_stored_one_and_says_itself_in_text():
    run = notebook.run("toy", outliers=0.7)
    assert run.metrics == notebook.stored("toy", "swamped").metrics
    assert run.summary in run._repr_mimebundle_()["text/plain"]


def test_a_run_or_its_file_feeds_the_next(tmp_path):
    first = notebook.run("toy", size=33)
    first.save(tmp_path / "first.zip")
    for source in (first, str(tmp_path / "first.zip")):
        assert notebook.run("toy", "shift", from_run=source).metrics["rows"] == 33


def test_mistakes_name_the_remedy():
    with pytest.raises(InputError, match="Did you mean outliers"):
        notebook.run("toy", outlier=0.1)
    with pytest.raises(InputError, match="Choose one of: estimate"):
        notebook.stored("toy", "nope")


def test_the_documented_example_runs(tmp_path, monkeypatch):
    section = (ROOT / "docs" / "notebooks.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], names := {})
    assert notebook.open_run("run.zip").metrics == names["mine"].metrics
