"""The static site under a sub-path of a plain file server. tests/checks/ opens every stored run."""

import re
from types import SimpleNamespace

import pytest

from apps.cli import main
from apps.workbench.examples import examples_of
from apps.workbench.registry import TAB_MODULES, Registry
from apps.workbench.runs import open_run
from apps.workbench.tours import all_tours
from tests.browser.expecting import expect
from tests.browser.pages import StoredRun
from tests.elsewhere import file_server

REGISTRY = Registry({**TAB_MODULES, "toy": "tests.toy"})

TYPESET_EVERY_LESSON = """async () => {
  const { default: katex } = await import("./livepaper/katex/katex.js");
  return [...document.querySelectorAll("template[data-runs]")].map(({ content }) => {
    const maths = [...content.querySelectorAll("[data-maths]")];
    for (const { textContent, dataset } of maths) {
      katex.renderToString(textContent, { displayMode: dataset.maths === "display" }); // throws on an error
    }
    return maths.length;
  });
}"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("www")
    assert main(["export", str(root / "a course" / "week-3")], REGISTRY) == 0
    with file_server(root) as origin:
        yield SimpleNamespace(url=f"{origin}/a%20course/week-3/")


def test_the_overview_leads_to_lessons_presets_pins_and_downloads(page):
    examples, shown = examples_of(REGISTRY.tab("toy")), StoredRun(page)
    page.goto("index.html?tab=nope")
    expect(page.get_by_text("nothing is computed on this site")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("no tab called nope")
    counts = page.evaluate(TYPESET_EVERY_LESSON)
    assert len(counts) == len(REGISTRY.modules) and all(counts)
    page.locator("a.lp-paper-card[data-tab=toy]").click()
    shown.expect_drawn(examples["estimate"].load(), "toy.estimate")
    expect(page.locator(".katex-display .katex")).to_have_css("font-family", re.compile("KaTeX_Main"))
    source = page.get_by_role("link", name="errors").evaluate("link => link.href")
    assert "errors" in page.request.get(source).text()

    page.get_by_role("button", name="Use 50% outliers").click()
    expect(page.get_by_role("status")).to_contain_text("run toy --outliers=0.5")
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Pin to compare").click()
    page.get_by_role("button", name="See it fail").click()
    expect(page.locator("[data-view=changed-settings] tbody")).to_have_text("Outliers0.20.7")
    expect(page.locator(".lp-changed")).to_contain_text("Outliers0.7")
    page.reload()
    swamped = examples["swamped"].load()
    shown.expect_drawn(swamped, "toy.swamped")
    assert open_run(shown.download("Run file")) == swamped
    assert shown.download("sample.npy").read_bytes() == swamped.files["sample.npy"]
    table = next(view for view in swamped.views if view.kind == "table")
    assert shown.download(f"Download {table.title} as CSV").read_bytes() == table.to_csv()
    assert shown.download("as SVG").read_text().startswith("<svg")

    page.get_by_role("button", name="A long shift").click()
    shown.expect_drawn(examples["far"].load(), "toy.far")
    page.goto("?tab=toy&experiment=shift&by=3")
    expect(shown.report).to_contain_text("No stored run has this link's settings")


def test_a_cloud_turns_and_a_sound_plays_on_a_phone_in_the_dark(page):
    page.set_viewport_size({"width": 375, "height": 740})
    page.goto("?tab=mmd-reg&__theme=dark")
    stage = page.locator("[data-ready] .reg-stage[data-camera]")
    first = stage.get_attribute("data-camera")
    stage.press("ArrowLeft")
    expect(stage).not_to_have_attribute("data-camera", first)
    page.goto("?tab=swansphere")
    page.locator("[data-ready]").get_by_role("button", name="Loop").first.click()
    page.get_by_role("button", name="Play", exact=True).first.click()
    expect(page.locator("[data-playing=true]")).to_be_visible()
    expect(page.locator("body")).to_have_class("dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_tour_goes_on_from_page_to_page(page):
    tour = all_tours()[0]
    page.goto(f"?tour={tour.id}")
    for stop in tour.stops[:2]:
        expect(page.locator(".lp-report")).to_have_attribute("data-run", f"{stop.tab}.{stop.run}")
        page.locator(".lp-tour").get_by_role("button", name=stop.expected).click()
        expect(page.locator(".lp-tour")).to_contain_text(stop.moral)
        page.get_by_role("button", name="Next").click()
