"""The stream widget, on the stored run."""

import pytest

from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_the_stream_scrubs_and_explains_a_picture(page):
    page.goto("/?tab=sateen")
    widget = page.locator(".shift:visible")
    expect(widget.locator(".shift-title")).to_contain_text("(stripes)")
    widget.locator("svg").click(position={"x": 50, "y": 80})
    expect(widget.locator(".shift-title")).to_contain_text("(noise)")
    widget.locator(".shift-tile[data-state=dropped]").first.click()
    expect(widget.locator(".shift-verdict")).to_contain_text("SaTeen drops it")
    widget.get_by_role("button", name="Tent").click()
    expect(widget.locator(".shift-strip-title")).to_have_text("What Tent trusted")
    expect(widget.locator(".shift-tile[data-state=dropped]")).to_have_count(0)
    widget.get_by_role("button", name="Play").click()
    expect(widget.locator(".shift-title")).not_to_contain_text("(noise)")
