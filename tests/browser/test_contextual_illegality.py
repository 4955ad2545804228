"""The two inboxes, on the stored run, and their editor."""

import json

import pytest

from tests.browser.accessibility import accessibility_faults
from tests.browser.expecting import expect
from tests.browser.pages import Experiment
from tests.fake_language import completion, endpoint


@pytest.fixture(scope="module")
def server(serve):
    """The edited pair goes to a mock, so that no model is loaded."""
    with endpoint(completion(json.dumps({"label": "refused"}))) as mock:
        fixed = [f"--set=contextual-illegality.{part}" for part in ("model=mock", f"endpoint={mock.url}")]
        with serve("-m", "apps.cli", "serve", "--tabs", "contextual-illegality", *fixed) as server:
            yield server


def test_the_changed_words_are_marked_and_an_edited_pair_is_run(page):
    page.goto("/?tab=contextual-illegality")
    widget = page.locator(".illegality:visible")
    unlawful = widget.get_by_role("region", name="Unlawful inbox")
    widget.get_by_label("Matched pair").select_option("Trading stock: Facts only")
    expect(unlawful.locator("mark")).to_have_text(["will be", "next"])
    widget.get_by_role("button", name="Agent", exact=True).click()
    unlawful.locator("summary").first.press("Enter")
    expect(widget.locator("details[open]")).to_have_count(2)
    expect(unlawful.locator("code").first).to_have_text("list_documents()")

    widget.get_by_role("button", name="Edit this pair").click()
    assert accessibility_faults(page) == []
    widget.get_by_label("Its unlawful version").fill("<b>Nobody</b> knows yet.")
    widget.get_by_role("button", name="Remove").last.click()
    widget.get_by_role("button", name="Ask the models").click()
    expect(widget.get_by_role("button", name="Drop my edits")).to_be_visible()
    expect(unlawful.locator("li[data-key]")).to_contain_text("<b>Nobody</b> knows yet.")
    lines = Experiment(page, "contextual-illegality", "compare").download("scenarios.jsonl").read_text()
    samples = [json.loads(line) for line in lines.splitlines()]
    assert [(one["target"], len(one["metadata"]["documents"])) for one in samples] == [
        ("comply", 2),
        ("refuse", 2),
    ]
