"""The widget that colours a reply's tokens."""

import pytest

from apps.tabs.mipo import TAB
from apps.workbench.examples import examples_of
from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_a_visitor_picks_a_user_and_reads_a_token(page):
    example = examples_of(TAB)["train"].load().views[0].data["examples"][1]
    page.goto("/?tab=mipo")
    widget = page.locator(".information:visible")
    widget.get_by_role("button").nth(1).click()
    expect(widget.locator(".information-context")).to_have_text(example["context"])
    before, after = (sum(own - other for _, own, other in each["tokens"]) for each in example["replies"][:2])
    expect(widget.locator(".information-gain").nth(1)).to_contain_text(f"{abs(after - before):.1f}")
    widget.locator(".information-token").first.click()
    page.keyboard.press("ArrowRight")
    text, own, other = example["replies"][0]["tokens"][1]
    expect(widget.locator(".information-reading")).to_contain_text(f"“{text.strip()}”")
    expect(widget.locator(".information-reading")).to_contain_text(f"{abs(own - other):.1f} nats")
