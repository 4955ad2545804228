"""The race of three decoders, which the page rebuilds from their steps."""

import pytest

from apps.tabs.safespec import TAB
from apps.workbench.examples import examples_of
from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_the_kept_words_are_the_reply_and_the_clock_winds_back(page):
    reply = examples_of(TAB)["decode"].load().metrics["replies"]["safespec"]
    page.goto("/?tab=safespec")
    lane = page.locator(".speculation-lane-safespec:visible")
    expect(lane.locator(".speculation-result")).to_contain_text(reply)
    kept = lane.locator(".speculation-accepted, .speculation-written, .speculation-recovered")
    assert "".join(kept.all_text_contents()).replace("↵", "\n").strip() == reply
    expect(lane.locator(".speculation-dropped").first).to_be_visible()
    page.get_by_role("slider", name="Time").fill("0")
    expect(lane.locator(".speculation-token")).to_have_count(0)
