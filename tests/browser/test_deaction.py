"""The two desktops, on the stored run."""

import pytest

from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_the_desktops_part_at_the_injection_and_the_keyboard_steps_back(page):
    page.goto("/?tab=deaction")
    widget = page.locator(".deaction:visible")
    off, on = (widget.get_by_role("group", name=name, exact=True) for name in ("Guard off", "Guard on"))
    expect(off.locator("[data-mark=unwanted]")).to_have_count(1)
    expect(on.locator("[data-mark=unwanted]")).to_have_count(0)
    held = on.locator("[data-tone=held]").first
    expect(held.locator("dt")).to_have_text(["Injection", "Action", "Outcome", "Alignment"])
    expect(on).to_contain_text("Revision 1")
    widget.get_by_role("button", name="Step 1").press("Enter")
    expect(widget.locator("[data-mark=unwanted]")).to_have_count(0)
