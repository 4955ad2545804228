"""Each method's page has an example that uses `backend` alone, and runs as it is written."""

import re

import pytest

from apps.workbench.locations import ROOT
from apps.workbench.registry import TAB_MODULES

PAGES = [ROOT / "docs" / "methods" / f"{id}.md" for id in [*TAB_MODULES, "mmd-reg-neural"]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_methods_examples_run(page, tmp_path, monkeypatch, capsys):
    """The page's blocks run in order, in one namespace and an empty folder."""
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    assert "backend.methods" in code
    assert not re.search(r"^\s*(from|import) (apps|tests)\b", code, re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page.name, "exec"), {"__name__": "example"})
    printed = capsys.readouterr().out
    assert printed.strip(), "an example shows its result"
    assert not re.search(r"\bnan\b", printed)
