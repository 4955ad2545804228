"""The circuit widget, on the stored run."""

import pytest

from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_the_slider_silences_the_path_and_the_banned_word_goes(page):
    page.goto("/?tab=tracerouter")
    widget = page.locator(".circuit:visible")
    result, silent = widget.locator(".circuit-result"), widget.locator(".circuit-path[r='0']")
    expect(result).to_contain_text("The source alone is cut")
    expect(result.locator("mark").first).to_be_visible()
    before = silent.count()
    widget.get_by_label("How far the path is cut").press("End")
    expect(result).to_contain_text("Keeps the rule")
    assert silent.count() > before + 50
