"""What a visitor does on a Gradio page."""

import os
import re

from apps.workbench import Figure, Widget
from tests.browser.expecting import expect

THOROUGH = bool(os.environ.get("LIVEPAPER_TEST_THOROUGH"))  # compute every tab under Streamlit too


class Experiment:
    def __init__(self, page, tab, experiment):
        self.page = page
        self.form = page.locator(f"#form-{tab}-{experiment}")
        self.report = page.locator(f"#report-{tab}-{experiment} .lp-report")

    def number(self, name):
        return self.form.locator(f".lp-setting-{name} input[type=number]")

    def choose(self, name, option):
        setting = self.form.locator(f".lp-setting-{name}")
        setting.locator("input").click()
        setting.get_by_role("option", name=option, exact=True).click()

    def upload(self, name, path):
        self.form.locator(f".lp-setting-{name} input[type=file]").set_input_files(path)
        expect(self.form.locator(f".lp-setting-{name} .file-preview")).to_contain_text(path.stem)

    def press(self, button):
        self.form.get_by_role("button", name=button).first.click()

    def run(self):
        """Press Run and wait for a new result."""
        expect(self.report).to_have_attribute("data-run", re.compile("."))
        before = self.report.get_attribute("data-run")
        self.press("Run")
        done = f".lp-report[data-run]:not([data-run='{before}'], [data-run=partial])"
        expect(self.report.and_(self.page.locator(done))).to_be_visible()

    def download(self, name):
        with self.page.expect_download() as download:
            self.report.locator("a, button").and_(
                self.page.get_by_label(name).or_(self.page.get_by_text(name, exact=True))
            ).click()
        return download.value.path()

    def expect_drawn(self, run, key):
        expect(self.report).to_have_attribute("data-run", key)
        for view in run.views:
            card = self.report.locator(f"[data-view='{view.id}']")
            expect(card).to_contain_text(view.title)
            if isinstance(view, Figure):
                expect(card.locator(".main-svg").first).to_be_visible()
            elif isinstance(view, Widget):
                expect(card.locator("[data-ready]")).to_be_visible()
        expect(self.report).not_to_contain_text("cannot be drawn")


class StoredRun(Experiment):
    """The same report on the static site, which has one to a page."""

    def __init__(self, page):
        self.page, self.report = page, page.locator(".lp-report")


def upload_in_a_frame(page, ui, tab, experiment, setting, path):
    """Upload a file and run, in the page's iframe. Returns the downloaded run file."""
    frame = page.frame_locator("iframe")
    if ui == "gradio":
        shown = Experiment(frame, tab, experiment)
        shown.upload(setting, path)
        shown.run()
        button = shown.report.get_by_text("Run file", exact=True)
    else:
        frame.get_by_test_id("stExpander").locator("input[type=file]").first.set_input_files(path)
        expect(frame.get_by_text(f"First rows of {path.name}")).to_be_visible()
        frame.get_by_role("button", name="Run", exact=True).click()
        expect(frame.get_by_text("Computed in")).to_be_visible()
        button = frame.get_by_role("button", name="Run file", exact=True)
    with page.expect_download() as download:
        button.click()
    return download.value.path()
