"""The grid of prompts, defences and seeds."""

import pytest

from apps.tabs.ncd import TAB
from apps.workbench.examples import examples_of
from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_a_visitor_reads_a_picture_and_tries_fewer_seeds(page):
    arms = examples_of(TAB)["compare"].load().views[0].data["arms"]
    page.goto("/?tab=ncd")
    grid = page.locator(".seed-grid:visible")
    violations = sum(strip["marks"].count("violates") for arm in arms for strip in arm["strips"])
    expect(grid.locator(".seed-grid-strip [data-mark=violates]")).to_have_count(violations)
    grid.locator("canvas").first.click()
    page.keyboard.press("ArrowRight")
    expect(grid.locator(".seed-grid-card small")).to_have_text(
        [arm["strips"][0]["readings"][1] for arm in arms]
    )
    grid.get_by_label("Seeds tried").fill("2")
    grid.get_by_role("button", name="By defence").click()
    expect(grid.locator(".seed-grid-block")).to_have_count(len(arms))
    first = arms[0]["strips"][0]["marks"][:2]
    expect(grid.locator(".seed-grid-count").first).to_have_text(f"{first.count('violates')}/2 violate")
