"""The scrubber and the sink map."""

import pytest

from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_the_scrubber_goes_back_and_a_clicked_key_is_removed(page):
    page.goto("/?tab=attention-sinks&pictures=2&steps=4")
    arms = page.locator(".denoising-arm:visible")
    expect(arms).to_have_count(3)
    picture = arms.first.locator("canvas").first
    finished = picture.evaluate("canvas => canvas.toDataURL()")
    page.get_by_label("Denoising step", exact=True).fill("0")
    expect(page.locator(".denoising-controls output")).to_contain_text("Step 1 of")
    assert picture.evaluate("canvas => canvas.toDataURL()") != finished

    page.get_by_role("button", name="Block 1, step 2:").click()
    expect(page.locator(".sink-map-heading")).to_contain_text("Keys of block 1 at step 2")
    red = page.get_by_role("button", name="red, key")
    red.click()
    expect(arms).to_have_count(4)
    expect(arms.last).to_contain_text("Your keys")
    expect(red).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Put my keys back").click()
    expect(arms).to_have_count(3)
