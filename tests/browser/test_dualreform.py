"""The conversation and the steps of a turn, and a chat that keeps its history."""

import pytest

from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_a_turn_is_explored_and_the_chat_goes_on(page):
    page.goto("/?tab=dualreform")
    expect(page.locator(".talk:visible")).to_contain_text("★ climbs in")
    expect(page.locator(".talk-question[aria-pressed=true]:visible .talk-up")).to_be_visible()
    first = page.locator("button.talk-question:visible").first
    first.click()
    expect(page.locator(".talk-searched:visible").first).to_have_text(
        first.locator("span").first.inner_text()
    )
    steps = page.locator(".steps:visible")
    steps.get_by_role("button", name="Round 1").click()
    expect(steps).to_contain_text("None in round 1")
    steps.get_by_role("button", name="Step through").click()
    expect(steps.locator("table")).to_be_hidden()

    page.get_by_role("tab", name="Chat", exact=True).click()
    field = page.locator(".talk-form:visible input")
    field.fill("Is <b>it</b> diagnosed with a test?")
    field.press("Enter")
    asked = page.locator("button.talk-question:visible")
    expect(asked).to_have_count(4)
    expect(asked.last).to_contain_text("Is <b>it</b> diagnosed with a test?")
