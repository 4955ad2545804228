"""A report in a page that has no server behind it, as in a saved notebook."""

import pytest

from apps import notebook
from apps.workbench import Report, Table, Widget
from tests.browser.expecting import PATIENCE_MS, expect
from tests.browser.pages import StoredRun


@pytest.fixture
def display(browser):
    faults = []
    with browser.new_context(viewport={"width": 1000, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))

        def display(report, before=""):
            page.set_content(before + report._repr_mimebundle_()["text/html"])
            return page, StoredRun(page.frame_locator("iframe"))

        yield display
    assert faults == []


def test_figures_widgets_and_a_widgets_files_are_drawn(display):
    run = notebook.stored("swansphere")
    page, shown = display(run)
    shown.expect_drawn(run, "shown")
    expect(shown.report).to_contain_text("run swansphere")
    expect(page.locator("iframe")).not_to_have_css("height", "640px")


def test_text_stays_text(display):
    text = '</script></iframe>"><img src=x onerror=alert(1)>'
    views = [
        Table(id="table", title=text, columns=[text], rows=[[text]]),
        Widget(id="widget", title="Unknown", widget="quiz", data={}),
    ]
    page, shown = display(Report(summary=text, views=views, notes=[text]))
    expect(shown.report.get_by_role("cell")).to_have_text(text)
    expect(shown.report).to_contain_text("this tab has no widget called quiz")
    expect(page.locator("img").or_(page.locator("iframe ~ iframe"))).to_have_count(0)
    expect(shown.report.locator("img")).to_have_count(0)


def test_a_frame_out_of_sight_takes_its_height_and_jupyters_theme(display):
    page, _ = display(Report(summary="Short."), '<body data-jp-theme-light="false"><p style="height:5000px">')
    expect(page.locator("iframe")).not_to_have_css("height", "640px")
    expect(page.frame_locator("iframe").locator("body")).to_have_class("dark")


def test_a_widget_names_its_settings_in_python_and_in_its_own_card(display):
    run = notebook.stored("fedeba")
    (view,) = [view for view in run.views if isinstance(view, Widget) and view.widget == "temperature"]
    _, shown = display(run.model_copy(update={"views": [view]}))
    card = shown.report.locator(".lp-card")
    card.get_by_role("button").last.click()
    expect(card.get_by_role("status").last).to_contain_text("entropy_weights=True")
