"""The look-alikes widget, which repeats the model's last steps in the page."""

import csv
import io

import pytest

from apps.tabs.camp import TAB
from apps.workbench.examples import examples_of
from tests.browser.expecting import expect


@pytest.fixture(scope="module", params=["gradio", "streamlit"])
def server(serve, request):
    with serve("app.py", "--ui", request.param) as server:
        yield server


def test_the_page_agrees_with_python_and_its_switches_predict_again(page):
    predictions = examples_of(TAB)["explain"].load().files["predictions.csv"].decode("utf-8-sig")
    rows = {row["row"]: row for row in csv.DictReader(io.StringIO(predictions))}
    page.goto("/?tab=camp")
    widget = page.locator(".lookalikes:visible")
    widget.get_by_role("button", name="Next mistake").click()
    expected = rows[widget.locator("output").inner_text().removeprefix("Row ")]
    verdict = widget.locator(".lookalikes-verdict")
    expect(verdict).to_contain_text(f"{expected['predicted']}✗ Its label is {expected['label']}")
    nearest = widget.locator(".lookalikes-neighbour", has_text=f"row {expected['looks like row']},").first
    expect(nearest).to_contain_text(f"{abs(float(expected['share of Measures'])):.2f}")

    gates = widget.locator(".lookalikes-input .lookalikes-number")
    widget.get_by_role("button", name="Swap Note").click()
    expect(verdict).to_contain_text("A mix of cases")
    for name in ("Zone", "Note"):
        widget.get_by_role("switch", name=f"Use {name}").uncheck()
    expect(gates).to_have_text(["0%", "0%", "100%"])
    widget.get_by_role("switch", name="Use Measures").uncheck()
    expect(widget).to_contain_text("With every modality off")
    widget.get_by_role("button", name="Undo my changes").click()
    expect(verdict).to_contain_text("Its label is")
