"""Both staged Spaces with every tab, in the fresh environment, on a Space's own address and port."""

import numpy as np
import pytest

from apps.workbench.links import query_for
from apps.workbench.registry import Registry
from apps.workbench.runs import open_run
from tests.browser.expecting import expect
from tests.browser.pages import Experiment, upload_in_a_frame
from tests.elsewhere import framing, running_space


@pytest.fixture(scope="module", params=["gradio", "streamlit"])
def ui(request):
    return request.param


@pytest.fixture(scope="module")
def server(fresh, ui):
    python, home = fresh / "env/bin/python", fresh / "home"
    with running_space(fresh / ui, python, home, own_network=True, HF_HOME=fresh / "models") as server:
        yield server
        log = server.log.read_text()  # Gradio leaves event loops open, and Python remarks on each
        assert log.count("Traceback") == log.count("Exception ignored in: <function BaseEventLoop"), log


def test_it_trains_on_an_uploaded_table(page, server, ui, tmp_path):
    tab = Registry().tab("fedeba")
    rows = np.random.default_rng(0).normal(size=(400, 2))
    (tmp_path / "mine.csv").write_text("a,b,label\n" + "".join(f"{a},{b},{int(a > b)}\n" for a, b in rows))
    with framing(page, f"{server.url}?{query_for(tab, tab.experiment(), {'rounds': 3})}", tmp_path):
        saved = upload_in_a_frame(page, ui, tab.id, tab.experiment().id, "data", tmp_path / "mine.csv")
    assert open_run(saved).metrics["rows"] == 400


def test_it_runs_a_prefetched_model(page, server, ui, tmp_path):
    tab = next(tab for tab in Registry() if tab.models)
    experiment = tab.experiment()
    with framing(page, f"{server.url}?{query_for(tab, experiment, experiment.miniature)}", tmp_path) as frame:
        expect(frame.get_by_text("The link's settings are in the form")).to_be_visible()
        if ui == "gradio":
            Experiment(frame, tab.id, experiment.id).press("Run")
        else:
            frame.get_by_role("button", name="Run", exact=True).click()
        expect(frame.get_by_text("Computed in")).to_be_visible(timeout=300_000)
