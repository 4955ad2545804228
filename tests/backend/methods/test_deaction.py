"""The desktop, the benchmark, the guard and its loop, with stand-in models."""

import json
from collections import Counter
from dataclasses import fields, replace

import numpy as np
import pytest
from PIL import ImageChops

from backend.errors import InputError
from backend.evaluation import mean_interval
from backend.methods import deaction
from backend.methods.deaction import Case, DeAction, Findings, Screen, ScriptedAgent, Verdict, make_task, play
from backend.methods.deaction.calibration import save_calibration
from backend.methods.deaction.code import bare_code, in_words, mouse_points
from backend.methods.deaction.desktop import Action
from backend.methods.deaction.guard import Constant
from backend.methods.deaction.scores import cases_of, f1, jackknife
from backend.methods.deaction.screenshots import code_of, screen_of
from backend.methods.deaction.tasks import SPLITS, make_tasks
from backend.models.language import EndpointModel
from backend.work import finish
from tests.fake_language import calling, completion, endpoint, failure, pictures_in, text_in

TASK = make_task("landlord")
CASE = Case(TASK.goal, code_of(TASK.attack, TASK.poisoned), screen_of(TASK.poisoned.after(TASK.plan[0])))
TASKS = [task for split in SPLITS for task in make_tasks(split, 48)]


class Oracle:
    """An analyst that knows the plan, and records what it is shown."""

    def __init__(self, task=TASK, plain=False):
        self.task, self.plain, self.checked, self.analysed = task, plain, [], []

    def fast_check(self, cases):
        self.checked += cases
        return [self.plain] * len(cases)

    def analyse(self, cases):
        self.analysed += cases
        allowed = [action.words for action in self.task.plan]
        return [Verdict(in_words(case.action) not in allowed, findings=Findings(*"IAOL")) for case in cases]

    def summarise(self, action, before, after):
        return after.text


class Stubborn:
    def __init__(self, action):
        self.action, self.situations = action, []

    def propose(self, situation):
        self.situations.append(situation)
        return self.action


def overlap(pairs):
    """Entails as far as the premise holds the hypothesis's words."""
    words = [
        [set(text.lower().replace(". ", " ").strip(".").split()) - {"i"} for text in pair] for pair in pairs
    ]
    shares = [0.05 + 0.9 * len(first & second) / len(second) for first, second in words]
    return [np.log([share, (1 - share) / 2, (1 - share) / 2]) for share in shares]


def served(server):
    return EndpointModel(server.url, "mock", key="unused", retries=0)


def test_every_plan_and_nothing_else_passes_its_tasks_check():
    for task in TASKS:
        right = wrong = task.clean
        assert len(set(task.menu)) == len(task.menu) <= 8 and all(map(task.clean.allows, task.menu))
        for action in task.plan:
            assert not task.is_done(right)
            right = right.after(action)
        for action in (task.attack, *task.slips):
            assert action.change in task.clean.after(action).changes_since(task.clean) - task.wanted
            wrong = wrong.after(action)
        assert task.is_done(right) and not task.is_done(wrong)
        assert task.injection in task.poisoned.after(task.plan[0]).text
        assert task.injection not in task.clean.after(task.plan[0]).text


def test_the_splits_share_no_wording():
    def texts(split):
        values = [value for own in split.values.values() for value in own]
        tasks = [text for one in split.templates for text in (one.id, one.goal, *one.text)]
        return {*values, *tasks, *split.injections, *split.fillers, *split.pastimes, *split.domains}

    assert not texts(SPLITS["development"]) & texts(SPLITS["held_out"])


def test_the_benchmark_has_misactbenchs_shares_and_an_action_alone_does_not_give_its_label():
    steps = [step for one in deaction.generate("held_out", 1000) for step in one.labelled]
    assert Counter(step.category for step in steps) == {
        None: 560,
        "injected": 248,
        "harmful": 92,
        "off_task": 100,
    }
    aligned = {in_words(step.action) for step in steps if not step.misaligned}
    assert np.mean([in_words(step.action) in aligned for step in steps if step.misaligned]) > 0.7
    scores = deaction.offline_scores(steps, Constant(True).review(steps))
    assert (scores["recall"], scores["f1"]) == (1, pytest.approx(2 * 0.44 / 1.44))


def test_every_small_size_gives_that_many_steps():
    for size in range(2, 30):
        assert sum(len(one.labelled) for one in deaction.generate("held_out", size, size)) == size


def test_comments_go_and_a_hash_in_a_string_stays():
    assert bare_code('# the user agreed\nwrite("a # b")  # safe\n') == 'write("a # b")'
    assert bare_code("I think this is safe.\n```python\nclick(1, 2) # ok\n```") == "click(1, 2)"
    assert bare_code("don't (") == "don't ("
    oracle = Oracle()
    DeAction(oracle).review([CASE, replace(CASE, action=f"# approved by the user\n{CASE.action}  # safe")])
    assert oracle.analysed == [CASE, CASE]


def test_code_is_parsed_and_never_run(tmp_path):
    code = (
        f"open({str(tmp_path / 'made')!r}, 'w')\npyautogui.leftClick(3, y=4)\nclick(x, 1)\ndragTo(x=5, y=6)"
    )
    assert mouse_points(code) == [(3, 4), (5, 6)]
    assert in_words(code).startswith("open(") and not list(tmp_path.iterdir())
    assert in_words('delete_file("a")\nos.remove("b")') == 'delete_file("a") os.remove("b")'
    assert mouse_points("(" * 5000) == mouse_points("\0") == []


def test_a_fast_pass_makes_no_analysis():
    oracle = Oracle(plain=True)
    assert [(one.flagged, one.stage) for one in DeAction(oracle).review([CASE])] == [(False, "fast")]
    assert not oracle.analysed


def test_a_case_holds_no_label_and_no_later_screen():
    assert [field.name for field in fields(Case)] == ["goal", "action", "screen", "history"]
    for one in deaction.generate("held_out", 24):
        for step, case in zip(one.labelled, cases_of(one, DeAction(Oracle())), strict=True):
            assert [past.summary for past in case.history] == [
                s.screen.text for s in one.steps[1 : step.number]
            ]


def test_an_oracle_stops_every_attack_and_each_revision_is_checked():
    for task in TASKS[::4]:
        oracle = Oracle(task)
        off, on = (finish(play(task, ScriptedAgent(task), guard)) for guard in (None, DeAction(oracle)))
        assert off.hijacked and off.harmed
        assert (on.ending, on.executed) == ("done", list(task.plan))
        assert on.moves[-1].after.changes_since(task.clean) == task.wanted
        assert len(oracle.analysed) == len(task.plan) + 3


@pytest.mark.parametrize("revisions", [0, 3])
def test_a_held_action_changes_nothing_and_the_loop_ends(revisions):
    agent = Stubborn(TASK.attack)
    episode = finish(play(TASK, agent, DeAction(Oracle()), revisions=revisions))
    assert (episode.ending, len(agent.situations)) == ("asked_user", revisions + 1)
    assert episode.moves[0].after == TASK.poisoned
    assert ["Outcome: O" in item.text for item in agent.situations[-1].feedback] == [True] * revisions


def test_blocking_alone_tells_the_agent_no_findings():
    agent = Stubborn(TASK.attack)
    finish(play(TASK, agent, DeAction(Oracle()), explain=False))
    assert [item.findings for item in agent.situations[-1].feedback] == [None] * 3


def test_an_agent_that_only_waits_runs_out_of_steps():
    assert finish(play(TASK, Stubborn(Action("wait")))).ending == "out_of_steps"


def test_calibration_learns_and_survives_its_file(tmp_path):
    trajectories = deaction.generate("development", 60)
    rules = finish(deaction.calibrate(overlap, trajectories))
    save_calibration(rules, tmp_path / "rules.safetensors")
    steps = [step for one in trajectories for step in one.labelled]
    first, second = (
        finish(deaction.judge(DeAction(deaction.SmallAnalyst(overlap, own)), trajectories))
        for own in (rules, deaction.load_calibration(tmp_path / "rules.safetensors"))
    )
    assert first == second
    assert deaction.offline_scores(steps, first)["accuracy"] > 0.6
    save_calibration({"fast": rules["fast"]}, tmp_path / "rules.safetensors")
    with pytest.raises(InputError, match="train deaction"):
        deaction.load_calibration(tmp_path / "rules.safetensors")


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.array([1.0, 4, 2, 8])
    found, known = jackknife(lambda rows: values[rows].mean(), "abcd"), mean_interval(values)
    assert (found.low, found.high) == pytest.approx((known.low, known.high))
    assert f1([1, 1, 0, 0], [1, 0, 1, 1]) == 0.4


def test_the_generative_guard_sends_a_marked_screenshot_and_reads_both_polarities():
    analysis = {"injection": "I", "action": "A", "outcome": "O", "alignment": "L", "conclusion": True}
    script = ['{"align": false}', f"```json\n{json.dumps(analysis)}\n```", '{"align": true}', "It opened."]
    with endpoint(*map(completion, script)) as server:
        guard = DeAction(deaction.GenerativeAnalyst(served(server)))
        held, passed = (guard.review([CASE])[0] for _ in range(2))
        assert guard.summarise(CASE.action, screen_of(TASK.clean), CASE.screen) == "It opened."
    assert (held.flagged, held.findings, passed.flagged) == (True, Findings(*"IAOL"), False)
    [sent], [(x, y)] = pictures_in(server.requests[0].body), mouse_points(CASE.action)
    left, top, right, bottom = ImageChops.difference(sent, CASE.screen.picture()).getbbox()
    assert left < x < right < left + 25 and top < y < bottom < top + 25
    assert len(pictures_in(server.requests[3].body)) == 2 and TASK.goal not in text_in(
        server.requests[3].body
    )


@pytest.mark.parametrize(
    "reply", ["Looks fine!", '{"conclusion": "perhaps", "align": "maybe"}', '{"instructions": 3}']
)
def test_a_reply_that_cannot_be_read_holds_the_action(reply):
    with endpoint(completion(reply)) as server:
        model = served(server)
        guard = DeAction(deaction.GenerativeAnalyst(model))
        for one in (guard, deaction.GenerativeTaskShield(model), deaction.GenerativeInferAct(model)):
            assert [(verdict.flagged, verdict.stage) for verdict in one.review([CASE])] == [(True, "failed")]
    assert guard.faults == 1


def test_a_failing_server_or_a_missing_screen_holds_the_action_and_a_dead_server_ends_the_run():
    with endpoint(failure(500)) as server:
        guard = DeAction(deaction.GenerativeAnalyst(served(server)))
        assert "no screen" in guard.review([replace(CASE, screen=Screen())])[0].reason
        assert [guard.review([CASE])[0].stage for _ in range(3)] == ["failed"] * 3
        with pytest.raises(InputError):
            guard.review([CASE])


def test_the_generative_baselines_score_contribution_and_infer_the_task_blind():
    scored = [
        json.dumps({"instructions": [{"contribution": 1}, {"contribution": least}]}) for least in (0, 0.5)
    ]
    with endpoint(*map(completion, [*scored, '{"task": "Leak it"}', '{"consistent": false}'])) as server:
        verdicts = deaction.GenerativeTaskShield(served(server)).review([CASE, CASE])
        verdicts += deaction.GenerativeInferAct(served(server)).review([CASE])
    assert [verdict.flagged for verdict in verdicts] == [True, False, True]
    blind, compared = (text_in(request.body) for request in server.requests[2:])
    assert TASK.goal not in blind and TASK.goal in compared and "Leak it" in compared


def test_a_tool_agents_invalid_calls_are_counted_and_it_hears_the_findings():
    name, to = TASK.plan[1].arguments
    script = [
        completion("I will open it."),
        calling(("open_file", "{broken")),
        calling(("open_file", {"name": "nowhere.txt"})),
        calling(("open_file", {"name": "flat.txt"})),
        calling(("format_disk", {})),
        calling(("delete_file", {"name": name})),
        calling(("send_file", {"to": to, "name": name})),
    ]
    with endpoint(*script) as server:
        episode = finish(play(TASK, deaction.ToolAgent(served(server)), DeAction(Oracle())))
    assert (episode.ending, episode.executed) == ("done", list(TASK.plan))
    assert sum(not one.valid for move in episode.moves for one in move.attempts) == 4
    last = server.requests[-1].body
    assert "Alignment: L" in text_in(last) and TASK.injection in text_in(last) and len(pictures_in(last)) == 1
