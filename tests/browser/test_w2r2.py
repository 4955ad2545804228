"""The transport plan's slider."""

import pytest

from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_the_slider_moves_the_plan_and_a_point_shows_its_matches(page):
    page.goto("/?tab=w2r2")
    slider, price = page.locator(".plan input:visible"), page.locator(".plan output:visible")
    wrong = page.locator(".plan-edge.plan-wrong")
    slider.press("Home")
    expect(price).to_have_text("ρ₁ = 0")
    expect(page.locator(".plan-edge")).to_have_count(80)
    when_nearest = wrong.count()
    slider.press("End")
    expect(price).to_have_text("ρ₁ = ∞")
    assert wrong.count() > when_nearest
    page.locator(".plan-target").last.hover(force=True)
    expect(page.locator(".plan-detail canvas")).to_have_count(2)
