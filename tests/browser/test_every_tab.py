"""Every registered tab in a real browser. A new tab is covered without new code."""

import pytest

from apps.workbench import Widget
from apps.workbench.controls import recorded_values, validate
from apps.workbench.encoding import flatten
from apps.workbench.examples import examples_of
from apps.workbench.links import query_for
from apps.workbench.registry import TAB_MODULES, Registry
from apps.workbench.runs import open_run
from apps.workbench.shelf import stored_key
from apps.workbench.staleness import is_close
from tests.browser.accessibility import accessibility_faults
from tests.browser.expecting import expect
from tests.browser.pages import THOROUGH, Experiment

AWAITS_RUN = "The link's settings are in the form"  # a live experiment runs at once instead
each_tab = pytest.mark.parametrize("tab", [Registry().tab(id) for id in TAB_MODULES], ids=lambda tab: tab.id)


def assert_the_command_lines_metrics(tab, run):
    """`refresh` has stored what the miniature gave there."""
    experiment, metrics = tab.experiment(), dict(flatten(run.metrics))
    for name, value in examples_of(tab)[experiment.id].load().stored.miniature_metrics.items():
        assert is_close(value, metrics[name], experiment.tolerance), name


def widgets_of(run):
    return {view.widget for view in run.views if isinstance(view, Widget)}


@each_tab
class TestGradio:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(serve):
        with serve("app.py") as server:
            yield server

    def test_it_gives_the_command_lines_metrics_and_draws_every_stored_run(self, page, tab):
        """One visit, since loading the page costs more than all that is done on it."""
        self.run_a_link_on_a_dark_phone(page, tab)
        self.browse_from_the_overview(page, tab)

    def run_a_link_on_a_dark_phone(self, page, tab):
        experiment = tab.experiment()
        example = examples_of(tab)[experiment.id]
        page.set_viewport_size({"width": 375, "height": 740})
        page.goto(f"/?{query_for(tab, experiment, experiment.miniature)}&__theme=dark")
        shown = Experiment(page, tab.id, experiment.id)
        if experiment.live:
            expect(shown.report).to_contain_text("Computed in")
        else:
            expect(shown.report).to_contain_text(AWAITS_RUN)
            shown.expect_drawn(example.load(), stored_key(example))
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        expect(page.locator(f"#papers [role=tab][data-tab-id='{tab.id}']")).to_be_in_viewport()
        card = page.locator(".lp-card:visible").first
        assert card.evaluate("e => getComputedStyle(e).backgroundColor") != "rgb(255, 255, 255)"
        if not experiment.live:
            shown.run()
        run = open_run(shown.download("Run file"))
        shown.expect_drawn(run, shown.report.get_attribute("data-run"))
        assert_the_command_lines_metrics(tab, run)
        assert accessibility_faults(page) == []

    def browse_from_the_overview(self, page, tab):
        examples = examples_of(tab)
        page.set_viewport_size({"width": 1440, "height": 900})
        page.locator("a[data-tab=overview]").click()
        card = page.locator(f"a.lp-paper-card[data-tab='{tab.id}']")
        expect(card).to_contain_text(examples["check"].load().claims[0].verdict)
        expect(card.locator("path").first).to_be_attached()
        card.click()
        paper = page.locator(f"#paper-{tab.id}")
        expect(paper.locator(".lp-lesson .katex-display").first).to_be_visible()
        expect(paper.locator(".katex-error")).to_have_count(0)
        source = paper.locator("a[href*='livepaper/source']").get_attribute("href")
        assert tab.equation.split(":")[1].split(".")[-1] in page.request.get(source).text()
        # The default experiment shows the visitor's run by now.
        audited = widgets_of(examples[tab.experiment().id].load())
        for name, example in list(examples.items())[1:]:
            if example.settings:
                page.locator(f"[data-tab='{tab.id}'][data-preset='{name}']").click()
            else:
                paper.get_by_role("tab", name=example.experiment.title, exact=True).click()
            shown = Experiment(page, tab.id, example.experiment.id)
            shown.expect_drawn(example.load(), stored_key(example))
            expect(shown.report).to_contain_text("Stored run")
            if THOROUGH or not widgets_of(example.load()) <= audited:
                audited |= widgets_of(example.load())
                assert accessibility_faults(page) == []


@each_tab
class TestStreamlit:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(serve):
        with serve("app.py", "--ui", "streamlit") as server:
            yield server

    def test_it_sends_the_command_lines_settings_and_draws_every_widget(self, page, tab):
        default = tab.experiment()
        page.goto("/?" + query_for(tab, default, default.miniature))
        if not default.live:
            expect(page.get_by_text(AWAITS_RUN)).to_be_visible()
            page.get_by_role("button", name="Run", exact=True).click()
        expect(page.get_by_text("Computed in")).to_be_visible()
        # Until the script ends, the button is still the earlier run's.
        expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        with page.expect_download() as download:
            page.get_by_role("button", name="Run file", exact=True).click()
        run = open_run(download.value.path())
        assert run.settings == recorded_values(validate(default.settings, default.miniature))
        if THOROUGH:
            assert_the_command_lines_metrics(tab, run)
        drawn = set()
        for experiment in tab.experiments:
            views = examples_of(tab)[experiment.id].load().views
            widgets = {view.widget for view in views if isinstance(view, Widget)}
            if experiment is not default and widgets <= drawn and not THOROUGH:
                continue
            drawn |= widgets
            page.get_by_test_id("stButtonGroup").get_by_text(experiment.title, exact=True).click()
            expect(page.get_by_test_id("stSidebar")).to_contain_text(experiment.summary)
            figures = page.locator("[data-testid=stPlotlyChart] .js-plotly-plot")
            expect(figures).to_have_count(sum(view.kind == "figure" for view in views))
            expect(page.locator(".lp-widget-view[data-ready]")).to_have_count(
                sum(isinstance(view, Widget) for view in views)
            )
            expect(page.get_by_test_id("stException")).to_have_count(0)
            expect(page.get_by_text("cannot be drawn")).to_have_count(0)
