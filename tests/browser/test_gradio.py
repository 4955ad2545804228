"""The workbench's own behaviour in Gradio, on the toy tab."""

import re

import psutil
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from apps.cli import main
from apps.workbench.registry import Registry
from apps.workbench.runs import open_run
from tests.browser.expecting import expect
from tests.browser.pages import Experiment

MARKUP = "<img src=x onerror=alert(1)><b>${1+1}</b> **a** {{x}}"


@pytest.fixture(scope="module")
def server(serve):
    with serve("-m", "tests.toy", "serve") as server:
        yield server


@pytest.fixture
def table(tmp_path):
    (tmp_path / "mine.csv").write_text("<b>low</b>,high\n1,10\n2,20\n3,30\n")
    return tmp_path / "mine.csv"


def opened(page, query=""):
    page.goto(f"/?tab=toy{query}")
    toy = Experiment(page, "toy", "estimate")
    expect(toy.report).to_contain_text("Press Run" if query else "Stored run")
    return toy


def test_a_run_gives_a_link_a_command_and_downloads(page):
    toy = opened(page)
    toy.number("outliers").fill("0")
    toy.number("size").fill("41")
    toy.run()
    expect(toy.report.locator(".lp-command code")).to_have_text("./run.sh run toy --outliers 0 --size 41")
    expect(page).to_have_url(re.compile(r"\?tab=toy&outliers=0&size=41$"))
    assert open_run(toy.download("Run file")).metrics["rows"] == 41
    assert toy.download("Download Scores as CSV").read_text("utf-8-sig").startswith("Estimator,Error")
    assert toy.download("Download Error as SVG").read_text().startswith("<svg")
    assert toy.download("sample.npy").read_bytes().startswith(b"\x93NUMPY")
    page.reload()
    expect(toy.number("outliers")).to_have_value("0")
    expect(toy.number("size")).to_have_value("41")


def test_chunks_stream_and_stop_stops(page):
    toy = opened(page, "&behaviour=slow")
    toy.press("Run")
    expect(toy.report.locator(".lp-status")).to_contain_text("Dawdling")
    expect(toy.report).to_have_attribute("data-run", "partial")
    expect(toy.report.locator(".counter")).to_have_text("100 numbers, steps 0 1 2")
    toy.press("Stop")
    expect(toy.report).to_contain_text("Stopped. These results are incomplete.")
    expect(toy.form.get_by_role("button", name="Stop")).to_be_disabled()


def test_a_preset_takes_over_from_a_run(page):
    toy = opened(page, "&behaviour=slow")
    toy.press("Run")
    expect(toy.report.locator(".lp-status")).to_contain_text("Dawdling")
    page.get_by_text("Mostly outliers").click()
    expect(toy.report).to_have_attribute("data-run", "toy.swamped")
    expect(toy.number("outliers")).to_have_value("0.7")
    toy.run()
    assert open_run(toy.download("Run file")).settings["behaviour"] == "normal"


def test_a_visitor_who_leaves_frees_the_lane(page):
    toy = opened(page, "&behaviour=deaf")
    toy.press("Run")
    expect(toy.report.locator(".lp-status")).to_contain_text("Asleep")
    worker = psutil.Process(int(toy.report.locator(".lp-status").inner_text().split()[-1]))
    page.close()
    worker.wait(timeout=45)
    assert not worker.is_running()


@pytest.mark.parametrize(
    ("size", "behaviour", "said"), [("3", "normal", "Sample size"), ("50", "crash", "crashed")]
)
def test_a_failure_keeps_the_settings_and_the_last_result(page, size, behaviour, said):
    toy = opened(page, "&size=77")
    toy.run()
    toy.number("size").fill(size)
    toy.press("More settings")
    toy.choose("behaviour", behaviour)
    toy.press("Run")
    expect(toy.report.get_by_role("alert")).to_contain_text(said)
    expect(toy.report.locator(".counter")).to_contain_text("77 numbers")
    expect(toy.number("size")).to_have_value(size)


def test_an_upload_is_previewed_and_its_columns_offered(page, table, tmp_path):
    toy = opened(page)
    toy.upload("data", table)
    expect(page.locator(".lp-preview th")).to_have_text(["<b>low</b>", "high"])
    toy.choose("value", "high")
    toy.run()
    expect(toy.report).to_contain_text("The median of a sample is 20.00.")
    assert "mine" not in page.url
    toy.form.get_by_label("Clear").click()
    (tmp_path / "empty.csv").write_text("\n")
    toy.upload("data", tmp_path / "empty.csv")
    expect(page.locator(".lp-preview").get_by_role("alert")).to_contain_text("empty.csv")


def test_a_live_experiment_takes_the_latest_artifact_and_follows_its_slider(page):
    opened(page, "&size=37").run()
    page.get_by_role("tab", name="Shift").click()
    shift = Experiment(page, "toy", "shift")
    expect(shift.report).to_contain_text("of 37 numbers")
    shift.form.get_by_label("Shift slider").fill("-4")
    expect(shift.report.locator(".lp-command")).to_contain_text("--by=-4 --from")


def test_a_link_to_a_live_experiment_runs_it(page):
    page.goto("/?tab=toy&experiment=shift&by=7")
    expect(Experiment(page, "toy", "shift").report).to_contain_text("is now 7.")


def test_a_widget_sends_settings_back(page):
    toy = opened(page)
    toy.report.get_by_text("Use 50% outliers").click()
    expect(toy.number("outliers")).to_have_value("0.5")


def test_a_pinned_run_stands_beside_the_next(page):
    toy = opened(page)
    toy.report.get_by_text("Pin to compare").click()
    expect(toy.report).to_contain_text("Pinned: now run another")
    toy.number("size").fill("60")
    toy.run()
    expect(toy.report.locator("[data-view=changed-settings] td")).to_have_text(["Sample size", "100", "60"])
    expect(toy.report.locator("[data-view=bars] .js-plotly-plot")).to_have_count(2)
    toy.report.get_by_text("Unpin").click()
    expect(toy.report.locator("[data-view=bars]")).to_have_count(1)


def test_a_sweeps_summary_opens_and_its_page_needs_no_server(page, tmp_path):
    words = ["sweep", "toy", "--grid", "outliers=0,0.3", "--seeds", "2", "--out", str(tmp_path)]
    assert main(words, Registry({"toy": "tests.toy"})) == 0
    toy = opened(page)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open a run file").click()
    chooser.value.set_files(tmp_path / "summary.zip")
    expect(toy.report.locator("[data-view=plot-1] .errorbar")).to_have_count(4)
    assert toy.download("results.csv").read_bytes() == (tmp_path / "results.csv").read_bytes()
    page.goto((tmp_path / "plots.html").as_uri())
    expect(page.locator("#plot-1 .errorbar")).to_have_count(4)


def test_a_run_file_opens_and_its_text_stays_text(page, tmp_path):
    toy = opened(page)
    toy.press("More settings")
    toy.form.get_by_label("Caption").fill(MARKUP)
    toy.number("size").fill("55")
    toy.run()
    saved = tmp_path / "saved.zip"
    saved.write_bytes(toy.download("Run file").read_bytes())
    page.goto("/")
    (tmp_path / "<i>.zip").write_text("not a zip")
    for path, said in [
        (tmp_path / "<i>.zip", "cannot be opened as a run file"),
        (saved, "Nothing was computed"),
    ]:
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Open a run file").click()
        chooser.value.set_files(path)
        expect(page.get_by_text(said)).to_be_visible()
        # A toast would cover the button.
        page.locator(".toast-close").evaluate_all("buttons => buttons.forEach((button) => button.click())")
    expect(toy.number("size")).to_have_value("55")
    for place in (".lp-summary", ".lp-notes", ".xtitle", ".lp-table", ".lp-text", ".lp-pictures"):
        expect(toy.report.locator(place)).to_contain_text(MARKUP)
    expect(toy.report.locator("img[src=x], b")).to_have_count(0)


def test_figures_follow_the_theme(page):
    tick = opened(page).report.locator(".xtick text").first
    expect(tick).to_have_css("fill", "rgb(42, 49, 64)")
    page.get_by_text("Light / dark").click()
    expect(tick).to_have_css("fill", "rgb(215, 220, 229)")


def test_the_footer_and_a_link_open_the_apis_panel(page):
    opened(page)
    page.get_by_role("button", name="Use via API").click()
    expect(page.get_by_text("/toy_shift").first).to_be_visible()
    page.goto("/?view=api")
    expect(page.get_by_text("/toy_shift").first).to_be_visible()


def test_each_experiment_is_an_api_route(server, page, table):
    client = Client(server.url, verbose=False, analytics_enabled=False)
    routes = client.view_api(return_format="dict")["named_endpoints"]
    assert list(routes) == ["/toy_estimate", "/toy_shift", "/toy_check"]
    run = client.predict(data=handle_file(table), value="high", api_name="/toy_estimate")
    assert run["metrics"]["arms"]["median"] == {"error": 20}
    saved = table.with_suffix(".zip")
    saved.write_bytes(page.request.get(run["run_file"]).body())
    assert client.predict(by=2, from_run=handle_file(saved), api_name="/toy_shift")["metrics"]["median"] == 22
    for values, said in [
        ({"size": 1}, "Sample size"),
        ({"data": str(table)}, "upload"),
        ({"data": {"path": str(table)}}, "upload"),
    ]:
        with pytest.raises(AppError, match=said):
            client.predict(**values, api_name="/toy_estimate")
    client.close()
