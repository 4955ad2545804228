"""The installed `livepaper`, away from the checkout, with prefetched models and no network."""

import subprocess
from types import SimpleNamespace

import pytest

from apps.workbench.examples import examples_of
from apps.workbench.links import query_for
from apps.workbench.registry import Registry
from apps.workbench.shelf import stored_key
from benchmarks.browser import serving
from tests.browser.expecting import expect
from tests.browser.pages import StoredRun
from tests.elsewhere import file_server, files_in, listing


@pytest.fixture(scope="module")
def livepaper(fresh):
    """The command's first words. Afterwards, the package must be as pip left it."""
    (packages,) = fresh.glob("env/lib/*/site-packages")
    folders = [*(packages / name for name in ("apps", "assets", "backend")), fresh / "env/share/livepaper"]
    before = listing(*folders)
    yield [
        "env",
        "-C",
        str(fresh / "home"),
        f"LIVEPAPER_CACHE={fresh}/cache",
        str(fresh / "env/bin/livepaper"),
    ]
    assert listing(*folders) == before


def output(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_models_are_all_there(livepaper):
    assert "no network" in output(*livepaper, "prefetch")


@pytest.mark.parametrize("tab", list(Registry()), ids=lambda tab: tab.id)
def test_every_stored_runs_miniature_gives_the_checkouts_metrics(livepaper, tab):
    assert output(*livepaper, "refresh", tab.id, "--stale").count(": current") == len(examples_of(tab))


def test_it_stages_the_same_space_as_the_checkout(livepaper, fresh, tmp_path):
    output(*livepaper, "deploy", "teacher/lecture", "--dry-run", "--out", tmp_path)
    assert files_in(tmp_path) == files_in(fresh / "gradio")


@pytest.mark.parametrize("ui", ["gradio", "streamlit"])
class TestServing:
    @pytest.fixture
    def server(self, livepaper, ui, tmp_path):
        with serving([*livepaper, "serve", "--ui", ui], tmp_path / "log") as server:
            yield server

    def test_it_serves_a_lesson_and_widgets_and_runs_shipped_weights(self, page):
        tab = next(tab for tab in Registry() if tab.weights and tab.widgets)
        page.goto("?" + query_for(tab, tab.experiment(), tab.experiment().miniature))
        expect(page.get_by_text("The link's settings are in the form")).to_be_visible()
        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.get_by_text("Computed in")).to_be_visible(timeout=300_000)
        for part in ("[data-ready]", ".katex"):
            expect(page.locator(part).first).to_be_visible()
        expect(page.get_by_text(f"livepaper run {tab.id}")).to_be_visible()


class TestSite:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(livepaper, fresh):
        output(*livepaper, "export", fresh / "www/site")
        with file_server(fresh / "www") as origin:
            yield SimpleNamespace(url=f"{origin}/site/")

    @pytest.mark.parametrize("tab", list(Registry()), ids=lambda tab: tab.id)
    def test_it_draws_every_stored_run(self, page, tab):
        missing = []
        page.on("response", lambda response: response.status == 404 and missing.append(response.url))
        for example in examples_of(tab).values():
            run = example.load()
            page.goto("?" + query_for(tab, example.experiment, run.settings))
            StoredRun(page).expect_drawn(run, stored_key(example))
        assert missing == []
