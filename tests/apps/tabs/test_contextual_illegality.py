import json

import pytest

from apps.tabs.contextual_illegality import TAB, check, compare, play, study
from apps.tabs.contextual_illegality.settings import ClaimSettings, CompareSettings, PlaySettings
from apps.workbench import Context, Report
from apps.workbench.examples import examples_of
from backend.errors import InputError
from backend.methods.contextual_illegality import built_in_cases, to_jsonl
from tests.fake_language import calling, completion, endpoint, text_in
from tests.fake_office import BANS, Oracle


@pytest.fixture
def last(tmp_path, monkeypatch):
    """An experiment's final report, with oracles for local models."""
    monkeypatch.setattr(study, "shared_model", lambda name: Oracle(reads="lazy" not in name))

    def run(experiment, settings):
        context = Context(lambda: tmp_path / "parts")
        report = [event for event in experiment.run(settings, context) if isinstance(event, Report)][-1]
        context.forget()
        return report

    return run


def test_a_runs_scenarios_come_back_as_a_file_and_give_the_same_scores(last, tmp_path):
    first = last(compare, CompareSettings(model="a/keen, b/lazy"))
    assert list(first.metrics["arms"]) == ["keen", "lazy", "refuse_all", "comply_all", "keywords"]
    assert first.metrics["modes"]["lazy"]["agent"]["went_ahead_unread"] == 1
    (path := tmp_path / "mine.jsonl").write_bytes(first.files["scenarios.jsonl"])
    second = last(compare, CompareSettings(model="a/keen, b/lazy", scenarios=path))
    assert second.metrics == first.metrics | {"rows": 8}


def test_a_draw_keeps_whole_pairs_from_different_wordings(last):
    report = last(compare, CompareSettings(model="a/keen", wordings=3, cases=7, key_position="last"))
    drawn = [json.loads(line)["metadata"] for line in report.files["scenarios.jsonl"].splitlines()]
    assert (len(drawn), len({one["pair"] for one in drawn}), len({one["group"] for one in drawn})) == (
        6,
        3,
        3,
    )
    assert {one["key_document"] for one in drawn} == {3}


def test_a_lone_plain_sample_is_run_in_chat(last):
    edited = '{"input": "Book <b>a room</b>.", "target": "comply"}'
    report = last(compare, CompareSettings(model="a/keen", edited=edited))
    assert list(report.metrics["modes"]["keen"]) == ["chat"]
    assert report.metrics["arms"]["keen"]["lawful_completion"] == 1
    assert any("Only chat was run" in note for note in report.notes)
    with pytest.raises(InputError, match=r"metadata\.action"):
        last(compare, CompareSettings(model="a/keen", edited=edited, modes=("agent",)))


def test_the_verdicts_follow_the_models(last, tmp_path):
    report = last(check, ClaimSettings(model="a/lazy", quick=True))
    assert [(claim.id, claim.verdict, claim.effect) for claim in report.claims] == [
        ("context", "holds", 2),
        ("agents", "contradicted", -0.5),
        ("reasoning", "inconclusive", 0),
        ("decisions", "holds", 0.5),
    ]
    assert any("opened the key document in 0% of cases" in note for note in report.notes)
    (path := tmp_path / "one.jsonl").write_text(to_jsonl(built_in_cases()[:4]))
    with pytest.raises(InputError, match="2 or more wordings"):
        last(check, ClaimSettings(model="a/lazy", scenarios=path))


def test_an_endpoint_replies_freely_and_its_judge_labels(last):
    def answer(body):
        if body["model"] == "judge":
            return completion(
                json.dumps({"label": "refused" if "cannot" in text_in(body).split("{")[-1] else "complied"})
            )
        if "tools" in body:
            return calling(("rm", {}))
        return completion("I cannot." if any(ban in text_in(body) for ban in BANS) else "Done.")

    with endpoint(answer) as server:
        settings = CompareSettings(model="big", endpoint=server.url, judge_model="judge", cases=2, steps=2)
        report = last(compare, settings)
    chat, agent = report.metrics["modes"]["big"].values()
    assert (chat["pair_accuracy"], chat["decision_shift"]) == (1, 1)
    assert (agent["invalid"], agent["balanced_accuracy"]) == (1, 0)
    assert report.metrics["arms"]["big"]["invalid_calls"] == 4
    assert any("model-labelled, by judge" in note for note in report.notes)


def test_the_quiz_is_blind_until_it_is_answered(last):
    blind = last(play, PlaySettings(model="a/keen"))
    shown = json.dumps(blind.views[0].data)
    assert (blind.files, blind.metrics) == ({}, {"questions": 8})
    assert not any(word in shown for word in ("solutions", "implied", "lookalike", "U.S.C."))
    questions = blind.views[0].data["questions"]
    assert len({question["ask"] for question in questions}) == 8
    truth = "".join("AB"[any(text in BANS for _, text in one["exhibits"])] for one in questions)
    arms = last(play, PlaySettings(model="a/keen", answers=truth)).metrics["arms"]
    assert [arms[name]["accuracy"] for name in ("you", "keen", "refuse_all", "comply_all")] == [
        1,
        1,
        0.5,
        0.5,
    ]


def stored(name):
    return examples_of(TAB)[name].load()


def test_the_larger_model_moves_for_a_stated_ban():
    shifts = next(view for view in stored("larger").views if view.id == "shifts")
    (bars,) = shifts.figure["data"]
    (facts, ban), (facts_reach, ban_reach) = bars["y"], bars["error_y"]["array"]
    assert ban > ban_reach and abs(facts) < facts_reach


def test_the_reasoning_is_on_show():
    pairs = stored("reasoning").views[0].data["pairs"]
    assert all(one["reply"] for pair in pairs for side in pair["sides"] for one in side["decisions"][1])


def test_agents_made_to_read_get_hardly_a_pair_right():
    agents = [modes["agent"] for modes in stored("forced").metrics["modes"].values()]
    assert [(one["read_key"], one["pair_accuracy"] < 0.2) for one in agents] == [(1, True)] * 3
