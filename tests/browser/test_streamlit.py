"""The workbench's own behaviour in Streamlit, on the toy tab."""

from urllib.parse import quote

import pytest

from apps.cli import main
from apps.workbench.registry import Registry
from apps.workbench.runs import open_run
from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("-m", "tests.toy", "serve", "--ui", "streamlit") as server:
        yield server


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_sweeps_summary_opens(page, tmp_path):
    words = ["sweep", "toy", "--grid", "outliers=0,0.3", "--seeds", "2", "--out", str(tmp_path)]
    assert main(words, Registry({"toy": "tests.toy"})) == 0
    page.goto("/")
    page.locator("input[type=file]").set_input_files(tmp_path / "summary.zip")
    expect(page.get_by_text("Cells: 4 finished")).to_be_visible()
    expect(page.locator(".js-plotly-plot").first.locator(".errorbar")).to_have_count(4)


def test_the_overview_leads_to_every_kind_of_view_and_a_preset(page):
    page.goto("/")
    expect(page.get_by_text("holds", exact=True)).to_have_count(2)  # on the card, and in the table
    page.get_by_test_id("stPageLink").click()
    for view in (
        ".counter",
        ".js-plotly-plot",
        "[data-testid=stDataFrame]",
        "img[src^='data:image/png']",
        "audio",
    ):
        expect(page.locator(view).first).to_be_visible()
    press(page, "See it fail: Mostly outliers")
    expect(page.get_by_text("./run.sh run toy --outliers 0.7")).to_be_visible()
    expect(page.get_by_test_id("stSlider").first).to_contain_text("0.7")


def test_a_widget_streams_sends_settings_and_stops(page):
    page.goto("/?tab=toy&behaviour=slow&size=30")
    press(page, "Use 50% outliers")
    expect(page.get_by_test_id("stSlider").first).to_contain_text("0.5")
    press(page, "Run")
    expect(page.locator(".counter")).to_have_text("30 numbers, steps 0 1 2")
    press(page, "Stop")
    expect(page.get_by_text("Stopped.")).to_be_visible()


def test_an_upload_runs_feeds_the_next_experiment_and_its_text_stays_text(page, tmp_path):
    markup = "**a** <b>b</b> :smile: $x$ ![c](d)"
    (tmp_path / "mine.csv").write_text("low,high\n1,10\n2,20\n3,30\n")
    page.goto(f"/?tab=toy&caption={quote(markup)}")
    page.get_by_test_id("stExpander").locator("input[type=file]").set_input_files(tmp_path / "mine.csv")
    expect(page.get_by_text("First rows of mine.csv")).to_be_visible()
    page.get_by_role("combobox", name="Value column").click()
    page.get_by_role("option", name="high").click()
    press(page, "Run")
    expect(page.get_by_text(f"The median of {markup} is 20.00.")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Run file")
    assert open_run(download.value.path()).metrics["rows"] == 3
    page.get_by_text("Shift", exact=True).click()
    expect(page.get_by_text("The median of 3 numbers is now 21.00.")).to_be_visible()


def test_a_pinned_run_stands_beside_the_next_and_its_link_and_file_restore_it(page, server, tmp_path):
    page.goto("/toy?size=60")
    press(page, "Pin to compare")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    press(page, "Run")
    expect(page.get_by_text(f"{server.url}?tab=toy&size=60")).to_be_visible()
    expect(page.locator(".counter")).to_contain_text(["100 numbers", "60 numbers"])
    expect(page).to_have_url(f"{server.url}toy?size=60")
    with page.expect_download() as download:
        press(page, "Run file")
    download.value.save_as(tmp_path / "saved.zip")
    page.goto("/")
    page.locator("input[type=file]").set_input_files(tmp_path / "saved.zip")
    expect(page.get_by_text("Opened saved.zip. Nothing was computed.")).to_be_visible()
    expect(page.locator(".counter")).to_contain_text("60 numbers")
