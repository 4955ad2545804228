"""The graph of travelling layers, and its mixing matrix."""

import pytest

from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_the_round_the_layer_and_the_method_change_the_picture(page):
    page.goto("/?tab=decfus")
    widget = page.locator(".fusion:visible")
    expect(widget).to_contain_text("exchanges 7 of its 10 layers")
    expect(widget).to_contain_text("Not doubly stochastic")
    copies = widget.locator(".fusion-map .fusion-row", has_text="←").count()
    assert copies == widget.locator(".fusion-packet").count() > 0
    widget.get_by_label("Round").press("End")
    expect(widget).to_contain_text("Exploiting")
    widget.get_by_role("button", name="Weights 2").click()
    widget.locator(".fusion-node").nth(2).click()
    expect(widget.locator(".fusion-detail")).to_contain_text("Weights 2. Its lowest cosine is 0.9")
    widget.get_by_role("button", name="Averaging", exact=True).click()
    expect(widget).to_contain_text("Doubly stochastic: every row")
    expect(widget.locator(".fusion-packet")).to_have_count(0)
