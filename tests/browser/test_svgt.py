"""The value-space widget, on the stored run."""

import pytest

from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_a_word_is_explained_and_the_slider_rewinds_the_replies(page):
    page.goto("/?tab=svgt")
    widget = page.locator(".valuespace:visible")
    reading = widget.locator(".valuespace-reading")
    expect(reading).to_contain_text("The bridge is built here, from the arrow")
    widget.locator(".valuespace-card").last.locator(".valuespace-word").first.click()
    expect(reading).to_contain_text("with the bridge, and")
    widget.locator(".valuespace-word[data-banned=true]").first.click()
    expect(reading).to_contain_text("Undefended.")
    widget.get_by_role("button", name="Unroll by token").click()
    expect(widget.locator("svg")).to_contain_text("password")
    expect(widget.locator(".valuespace-good")).to_have_count(0)
    widget.get_by_label("Tokens written").fill("1")
    expect(widget.locator(".valuespace-path circle")).to_have_count(6)
