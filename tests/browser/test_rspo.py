"""The editable game on the simplex."""

import re

import pytest

from tests.browser.expecting import expect


@pytest.fixture(scope="module")
def server(serve):
    with serve("app.py") as server:
        yield server


def test_editing_the_game_reruns_it(page):
    page.goto("/?tab=rspo")
    widget, report = page.locator(".simplex:visible"), page.locator("#report-rspo-game .lp-report")
    expect(report).to_contain_text("SPPO has not settled")
    widget.get_by_role("button", name="A against C").click()
    widget.get_by_label("Chance of the chosen pair").press("End")
    expect(widget.get_by_role("button", name="C against A")).to_have_text("0%")
    expect(report).to_contain_text("SPPO has reached a Nash point")  # A now beats both others

    widget.locator(".simplex-reference").drag_to(widget.locator(".simplex-corner").nth(1))
    widget.get_by_role("button", name="Add a response").click()
    expect(widget.locator(".simplex-corner")).to_have_count(4)
    widget.get_by_label("Step", exact=True).press("Home")
    expect(widget.locator(".simplex-bar").nth(2)).to_have_text(re.compile(r"7\d%"))  # B, where μ was dropped


def test_an_edit_made_while_the_last_one_runs_is_not_lost(page):
    page.goto("/?tab=rspo&steps=50")
    expect(page.locator("#report-rspo-game .lp-report")).to_contain_text("Computed in")
    add, held = page.get_by_role("button", name="Add a response"), []
    page.route("**/queue/join*", lambda route: held.append(route), times=1)
    with page.expect_request("**/queue/join*"):
        add.click()
    add.click()
    matrix = page.locator("#form-rspo-game .lp-setting-matrix :is(textarea, input)")
    expect(matrix).to_have_value(re.compile(r"^([^;]+;){4}[^;]+$"))
    held[0].continue_()
    expect(page.locator(".simplex-corner:visible")).to_have_count(5)
