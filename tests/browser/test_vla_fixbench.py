"""The replay widget: the stored run, and one round of the blind game by keyboard."""

import pytest

from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_a_replay_rewinds_and_the_expert_plays_blind(page):
    page.goto("/?tab=vla-fixbench")
    widget = page.locator(".fixbench:visible")
    badges = widget.locator(".fixbench-badge")
    expect(badges).to_have_text(["✕ Fails", "✓ Succeeds"])
    expect(widget.locator(".fixbench-inset").first).to_be_visible()
    stop = int(widget.locator(".fixbench-back").inner_text().split()[1].rstrip(","))
    widget.get_by_label("Playback").fill(str(stop + 2))
    expect(badges.last).to_have_text("Rolling back")
    widget.get_by_role("button", name="Restart: fails").click()
    expect(widget.locator(".fixbench-back")).to_have_text(f"Stop {stop}, back to 0")

    page.get_by_role("tab", name="Be the expert").click()
    widget.get_by_label("Stop at").fill("6")
    expect(widget.locator(".fixbench-fault")).to_have_count(0)
    widget.get_by_label("Roll back to").fill("3")
    widget.get_by_label("Offset x").press("ArrowRight")
    widget.get_by_role("button", name="Repair it").press("Enter")
    expect(widget.get_by_role("button", name="Another run")).to_be_visible(timeout=90_000)
    expect(widget.locator(".fixbench-note").last).to_have_text("Stop at 6, back to 3, 2 cm right.")
    expect(widget.locator(".fixbench-fault").first).to_be_attached()
