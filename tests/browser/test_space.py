"""A staged Space with the toy tab, on this environment's libraries. tests/checks/ builds a fresh one."""

import sysconfig

import pytest

from apps.cli import main
from apps.workbench.registry import Registry
from apps.workbench.runs import open_run
from tests.browser.expecting import expect
from tests.browser.pages import upload_in_a_frame
from tests.elsewhere import framing, open_folder, python_for_anyone, running_space


@pytest.fixture(params=["gradio", "streamlit"])
def ui(request):
    return request.param


@pytest.fixture
def server(ui):
    with open_folder() as folder:
        words = ["deploy", "teacher/lecture", "--ui", ui, "--dry-run", "--out", str(folder / "space")]
        assert main(words, Registry({"toy": "tests.toy"})) == 0
        libraries = sysconfig.get_path("purelib")
        with running_space(
            folder / "space", python_for_anyone(), folder / "home", PYTHONPATH=libraries
        ) as server:
            yield server


def test_it_takes_an_upload_inside_another_sites_frame(page, server, ui, tmp_path):
    (tmp_path / "mine.csv").write_text("value\n10\n20\n30\n")
    with framing(page, f"{server.url}?tab=toy", tmp_path) as frame:
        run = open_run(upload_in_a_frame(page, ui, "toy", "estimate", "data", tmp_path / "mine.csv"))
        expect(frame.get_by_text("livepaper run toy --data mine.csv")).to_be_visible()
    assert run.metrics["rows"] == 3
