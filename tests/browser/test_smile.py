"""The prompt optimizer's widgets, and a newcomer's way from an upload to a query."""

import csv

import pytest

from apps.workbench.runs import open_run
from backend.data.text_tasks import generated_task
from tests.browser.expecting import expect
from tests.browser.pages import Experiment
from tests.fake_language import completion, endpoint


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_prompts_compare_and_the_greedy_steps_advance(page):
    page.goto("/?tab=smile")
    page.locator(".prompts-chips:visible").get_by_role("button", name="Zero-shot").click()
    ours, theirs = (page.locator(".prompts-chat:visible").nth(side) for side in (0, 1))
    expect(ours.locator(".prompts-assistant")).to_have_count(4)
    expect(theirs.locator(".prompts-assistant")).to_have_count(0)
    expect(page.locator(".greedy-taken:visible")).to_have_count(1)
    page.locator(".greedy input:visible").fill("3")
    expect(page.locator(".greedy-taken:visible")).to_have_count(3)


def test_an_upload_with_two_input_columns_feeds_a_typed_query(page, tmp_path):
    with (path := tmp_path / "mine.csv").open("w", newline="") as file:
        rows = [("<img src=x>", *pair) for pair in generated_task("reviews", 5, 40)]
        csv.writer(file).writerows([("subject", "body", "mood"), *rows])
    page.goto("/?tab=smile&budget=6&test=2&templates=2&model=served")
    optimize, ask = Experiment(page, "smile", "optimize"), Experiment(page, "smile", "ask")
    expect(optimize.report).to_contain_text("Press Run")
    optimize.upload("data", path)
    expect(page.locator(".lp-preview:visible")).to_contain_text("mood")
    for name in ("subject", "body"):
        optimize.choose("input", name)
    optimize.choose("label", "mood")
    with endpoint(completion("dax")) as model:
        optimize.press("More settings")
        optimize.form.locator(".lp-setting-endpoint :is(input, textarea)").fill(model.url)
        optimize.run()
        assert open_run(optimize.download("Run file")).settings["input"] == ["subject", "body"]
        page.get_by_role("tab", name="Try a query").click()
        ask.form.locator(".lp-setting-query textarea").fill("A <b>fine</b> lamp")
        ask.press("More settings")
        ask.form.locator(".lp-setting-endpoint :is(input, textarea)").fill(model.url)
        ask.run()
    expect(ask.report.locator(".prompts-query").first).to_have_text("A <b>fine</b> lamp")
    expect(ask.report.locator(".prompts-user").first).to_contain_text("<img src=x>")
