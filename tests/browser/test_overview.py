"""The table of claims and the guided tours, in both front ends. Gradio's are worked by keyboard alone."""

import re

import pytest

from apps.workbench.catalog import claims_of
from apps.workbench.overview import CLAIMS_TITLE
from apps.workbench.registry import Registry
from apps.workbench.tours import all_tours
from tests.browser.accessibility import accessibility_faults
from tests.browser.expecting import expect
from tests.browser.pages import Experiment

HEADLINES = [claims_of(tab)[0] for tab in Registry()]
DOUBTED = next(claim for claim in HEADLINES if claim["reason"])
TOUR = all_tours()[1]


def tab_to(page, target):
    """Press Tab until the target has the focus, and then Enter."""
    expect(target).to_be_visible()
    for _ in range(120):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return page.keyboard.press("Enter")
    pytest.fail(f"Tab does not reach {target}")


def expect_the_claims(rows):
    expect(rows).to_have_count(len(HEADLINES))
    for text, claim in zip(rows.all_inner_texts(), HEADLINES, strict=True):
        for key in ("claim", "verdict", "command", "reason"):
            assert claim[key] in text
        assert f"interval {claim['interval'][0]:.3g} to" in text


class TestGradio:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(serve):
        with serve("app.py") as server:
            yield server

    def test_a_tour_and_the_claims_by_keyboard(self, page):
        first, second = TOUR.stops[:2]
        page.goto("/")
        expect_the_claims(page.locator(".lp-claims tbody tr"))
        assert accessibility_faults(page) == []
        tab_to(page, page.get_by_role("button", name="Skip the list of papers"))
        tab_to(page, page.locator(f"[data-tour={TOUR.id}]"))
        bar = page.locator(".lp-tour")
        expect(Experiment(page, first.tab, "align").report).to_have_attribute(
            "data-run", f"{first.tab}.{first.run}"
        )
        expect(bar).not_to_contain_text(first.moral)
        tab_to(page, bar.get_by_role("button", name=first.expected))
        expect(bar).to_contain_text(f"Yes. {first.moral}")
        assert accessibility_faults(page) == []
        bar.get_by_role("button", name="Next").press("Enter")
        expect(page.locator(f".lp-report[data-run='{second.tab}.{second.run}']")).to_be_visible()
        expect(bar).to_contain_text(second.question)
        tab_to(page, bar.get_by_role("button", name="Leave the tour"))
        expect(bar).to_have_count(0)

        page.locator("a[data-tab=overview]").press("Enter")
        page.locator(f".lp-claims a[data-tab='{DOUBTED['method']}']").press("Enter")
        expect(Experiment(page, DOUBTED["method"], "check").report).to_contain_text(DOUBTED["reason"])
        expect(page.locator(":focus")).to_have_attribute("data-tab-id", DOUBTED["method"])


class TestStreamlit:
    @pytest.fixture(scope="class")
    @staticmethod
    def server(serve):
        with serve("app.py", "--ui", "streamlit") as server:
            yield server

    def test_a_tours_link_and_the_claims(self, page):
        first, second = TOUR.stops[:2]
        page.goto(f"/?tour={TOUR.id}")
        expect(page).to_have_url(re.compile(f"/{first.tab}"))
        page.get_by_test_id("stMain").get_by_test_id("stRadio").get_by_text(first.expected).click()
        expect(page.get_by_text(first.moral)).to_contain_text("Yes.")
        page.get_by_role("button", name="Next").click()
        expect(page).to_have_url(re.compile(f"/{second.tab}"))
        expect(page.get_by_text(second.question)).to_be_visible()
        page.get_by_role("link", name="Overview").click()
        expect(page.get_by_text(HEADLINES[-1]["command"])).to_be_visible()
        rows = page.locator("table:has-text('Its claim') tbody tr")
        expect_the_claims(rows)
        page.get_by_role("link", name=f"{CLAIMS_TITLE} ↓").click()
        expect(rows.first).to_be_in_viewport()
        page.set_viewport_size({"width": 390, "height": 800})
        expect(rows.first.locator("td").last).to_have_css("display", "block")
