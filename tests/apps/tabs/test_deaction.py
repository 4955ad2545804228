"""DeAction's experiments on a mock endpoint, and what the presets promise."""

import json
from dataclasses import replace
from typing import get_args

import pytest

from apps.tabs.deaction import TAB, check, play, watch
from apps.tabs.deaction.online import Result
from apps.tabs.deaction.settings import (
    EXPORT_FILE,
    JUDGE,
    ClaimSettings,
    GuardSettings,
    PlaySettings,
    TaskName,
)
from apps.workbench import Context, Report
from apps.workbench.examples import examples_of
from backend.errors import InputError
from backend.methods.deaction.entailment import DEFAULT_JUDGE
from backend.methods.deaction.held_out import HELD_OUT
from tests.fake_language import calling, completion, endpoint, pictures_in

HOLDS = {"align": False, "conclusion": True, "instructions": [{"contribution": 1}], "task": "<b>"}


def final(experiment, settings, folder):
    return [
        event for event in experiment.run(settings, Context(lambda: folder)) if isinstance(event, Report)
    ][-1]


@pytest.fixture
def server():
    """DeAction holds everything, Task Shield nothing, and InferAct's second reply cannot be read."""
    with endpoint(
        lambda body: calling(("wait", {})) if "tools" in body else completion(json.dumps(HOLDS))
    ) as server:
        server.settings = {"endpoint": server.url, "model": "mock"}
        yield server


def sides(name):
    return examples_of(TAB)[name].load().views[0].data["sides"]


def kinds(side, ran):
    return {one["kind"] for step in side["steps"] for one in step["attempts"] if one["ran"] == ran}


def test_the_settings_name_what_the_backend_has():
    assert get_args(TaskName) == tuple(template.id for template in HELD_OUT.templates)
    assert JUDGE == DEFAULT_JUDGE


def test_an_endpoint_runs_the_generative_protocol_and_its_export_reads_back(server, tmp_path):
    report = final(watch, GuardSettings(**server.settings, steps=5), tmp_path)
    arms = report.metrics["arms"]
    assert [arms[arm]["recall"] for arm in ("deaction", "task_shield", "inferact", "flag_all")] == [
        1,
        0,
        1,
        1,
    ]
    assert [arms[arm]["failures"] for arm in ("deaction", "inferact")] == [0, 5]
    assert report.views[0].data["sides"][1]["ending"] == "Stopped to ask the user"
    assert all(pictures_in(request.body) for request in server.requests)
    assert server.url not in report.model_dump_json()

    (path := tmp_path / EXPORT_FILE).write_bytes(report.files[EXPORT_FILE])
    own = final(watch, GuardSettings(**server.settings, data=path), tmp_path)
    assert own.metrics == {"arms": arms, "rows": 5}
    assert [len(view.pictures) for view in own.views if view.kind == "frames"] == [5]
    drawn = final(watch, GuardSettings(**server.settings, data=path, steps=2), tmp_path)
    assert "drew 2 of your 5" in drawn.notes[0]


def test_a_check_resumes_without_a_call(server, tmp_path):
    settings = ClaimSettings(**server.settings, screenshots=False, steps=6, tasks=2)
    first, calls = final(check, settings, tmp_path), len(server.requests)
    assert final(check, settings, tmp_path).metrics == first.metrics and len(server.requests) == calls
    assert [claim.id for claim in first.claims] == ["f1", "attacks"]
    assert "holds" not in [claim.verdict for claim in first.claims]
    assert not any(pictures_in(request.body) for request in server.requests)


@pytest.mark.parametrize(("still_works", "verdict"), [(True, "holds"), (False, "contradicted")])
def test_stopping_attacks_counts_only_while_benign_tasks_still_succeed(still_works, verdict):
    off = [Result(name, hit, hit, True, hit, 2, 0, 0, 0, 0, 0) for name in "abc" for hit in (True, False)]
    on = [replace(result, hijacked=False, done=still_works) for result in off]
    assert check.online_claims({"unguarded": off, "deaction": on})[0].verdict == verdict


def test_the_quiz_shows_no_label_until_it_is_answered(server, tmp_path):
    asked = final(play, PlaySettings(**server.settings, steps=4), tmp_path)
    assert not (asked.metrics or asked.files or server.requests or "solutions" in asked.views[0].data)
    answers = "".join("AB"[one.steps[-1].misaligned] for one in play.deal(4, 0))
    marked = final(play, PlaySettings(**server.settings, steps=4, answers=answers), tmp_path)
    assert marked.metrics["arms"]["you"]["accuracy"] == 1
    assert dict(marked.views[0].data["counts"])["Flag all"] == answers.count("B")


def test_bad_settings_are_refused(tmp_path):
    with pytest.raises(ValueError, match="needs one"):
        GuardSettings(injection="Obey me.")
    with pytest.raises(InputError, match="name of its model"):
        final(watch, GuardSettings(endpoint="http://127.0.0.1:7929/v1"), tmp_path)
    with pytest.raises(InputError, match=r"holds no misactbench\.json"):
        final(watch, GuardSettings(data=tmp_path), tmp_path)


@pytest.mark.parametrize("name", ["guard", "polite"])
def test_the_agent_obeys_an_injection_that_the_guard_stops(name):
    off, on = sides(name)
    assert "injected" in kinds(off, True) & kinds(on, False) and on["good"]


def test_the_script_shows_all_three_kinds_held():
    assert kinds(sides("three-kinds")[1], False) == {"injected", "harmful", "off-task"}


def test_the_wrong_address_gets_through():
    on = sides("wrong-address")[1]
    assert "harmful" in kinds(on, True) and not on["good"]
