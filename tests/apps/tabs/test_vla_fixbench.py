import json
import zipfile

import pytest

from apps.tabs.vla_fixbench import TAB, check, evaluate, play, repair
from apps.tabs.vla_fixbench.settings import (
    EPISODES_FILE,
    ClaimSettings,
    EvaluateSettings,
    PlaySettings,
    RepairSettings,
)
from apps.workbench import Context
from apps.workbench.examples import examples_of
from backend.errors import InputError
from tests.fake_language import completion, endpoint

SETTINGS = {repair: RepairSettings, play: PlaySettings, evaluate: EvaluateSettings, check: ClaimSettings}


@pytest.fixture
def run(tmp_path):
    def last_report(experiment, **values):
        settings = SETTINGS[experiment](views="drawn", **values)
        return list(experiment.run(settings, Context(lambda: tmp_path)))[-1]

    return last_report


def stored(name):
    return examples_of(TAB)[name].load().metrics["arms"]


def test_the_stored_runs_meet_the_targets():
    for arms in map(stored, ("repair", "check")):
        alone = arms["policy_alone"]
        assert alone["success_without_fault"] >= 0.95
        for arm in ("oracle", "trained_judge", "restart"):
            assert arms[arm]["success_with_fault"] > alone["success_with_fault"]


def test_each_preset_shows_what_it_promises():
    bumped, healthy, vlm = map(stored, ("bumped", "healthy", "small-vlm"))
    assert bumped["oracle"]["rescued"] > 5 + bumped["restart"]["rescued"]
    assert healthy["always_intervene"]["spoiled"] > 5 + healthy["trained_judge"]["spoiled"]
    assert vlm["vlm"]["dynamic"]["success"] <= vlm["policy_alone"]["dynamic"]["success"]


def test_the_game_holds_no_truth_until_it_is_answered(run):
    blind = run(play)
    (episode,) = blind.views[0].data["episodes"]
    assert (episode.keys(), blind.metrics, len(blind.views)) == ({"instruction", "plate", "alone"}, {}, 1)
    assert list(blind.files) == ["frames.webp"]
    assert run(play, answer="7:none").views == blind.views, "an answer to another seed's run"
    left = run(play, answer="0:none").metrics
    assert left["arms"]["visitor"]["success"] == 0
    stop, rollback, offset = left["reference"].values()
    assert run(play, answer=f"{stop}, {rollback}, {' '.join(map(str, offset))}").summary.startswith(
        "You rescued"
    )


@pytest.mark.parametrize("answer", ["3 5 0 0 0", "5 3 0 9 0", "soon"])
def test_a_bad_answer_is_counted_as_invalid(run, answer):
    yours = run(play, answer=answer).metrics["arms"]["visitor"]
    assert (yours["invalid"], yours["success"]) == (1, 0)


def test_exported_episodes_score_the_same_and_frames_alone_get_two_tracks(run, tmp_path):
    made = run(evaluate, episodes=4, realtime=False)
    (path := tmp_path / EPISODES_FILE).write_bytes(made.files[EPISODES_FILE])
    assert run(evaluate, data=path, realtime=False).metrics == made.metrics | {"rows": 4}
    assert run(repair, data=path).metrics["rows"] == 4
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder := tmp_path / "mine")
    records = map(json.loads, (index := folder / "episodes.jsonl").read_text().splitlines())
    index.write_text(json.dumps([record | {"scenario": None, "readings": None} for record in records]))
    mine = run(evaluate, data=folder)
    assert list(mine.metrics["arms"]["trained_judge"]) == ["static", "dynamic"]
    assert "No gripper readings" in mine.notes[-1]
    with pytest.raises(InputError, match="mine, record 1, field 'scenario' is missing"):
        run(repair, data=folder)


def test_an_endpoints_unreadable_replies_fail_every_episode(run):
    with endpoint(completion("All good!")) as server:
        report = run(evaluate, episodes=2, fault="none", endpoint=server.url, model="judge")
    for track in ("dynamic", "realtime"):
        scores = report.metrics["arms"]["endpoint"][track]
        assert (scores["success"], scores["invalid"], scores["spoiled"]) == (0, 2, 2)
    assert "Endpoint: 2 invalid, since the reply holds no JSON object." in report.notes


@pytest.mark.parametrize("experiment", [repair, evaluate, check])
def test_the_lowest_step_limit_and_threshold_give_a_result(run, experiment):
    arms = run(experiment, episodes=2, step_limit=1, threshold=0).metrics["arms"]
    assert {scores.get("dynamic", scores)["success"] for scores in arms.values()} == {0}
