"""The collaboration loop on many episodes, with a few of them to watch."""

from collections.abc import Mapping
from typing import NamedTuple

from apps.tabs.vla_fixbench.problem import Problem, judges_of, notes_on, rules_of
from apps.tabs.vla_fixbench.replays import Reel, cover
from apps.tabs.vla_fixbench.settings import RepairSettings
from apps.tabs.vla_fixbench.tally import ALONE, Tally, fault_label
from apps.workbench import Context, Events, Progress, Report
from backend.methods.vla_fixbench import Attempt, NeverIntervene, Simulator, Take, collaborate
from backend.methods.vla_fixbench.faulteval import Outcome

# The kinds of episode that are shown, in order, and how many of each.
_STORIES = {"offset grasp": 1, "offset placing": 1, "rescued": 2, "spoiled": 1, "beyond repair": 1, "fine": 1}
_REDRAW = 25


class Story(NamedTuple):
    kind: str
    arm: str  # the one to watch first
    take: Take
    attempts: Mapping[str, Attempt]


def run(settings: RepairSettings, context: Context) -> Events:
    yield Progress(0, "Setting the table")
    problem = Problem.of(settings, settings.episodes)
    scenarios, rules, judges = problem.scenarios(), rules_of(settings), judges_of(settings)
    tally, stories = Tally(), list[Story]()
    with Simulator(views=settings.views) as simulator:
        for number, scenario in enumerate(scenarios, 1):
            take = simulator.run(scenario, rules)
            attempts = {arm: collaborate(simulator, take, judge, rules) for arm, judge in judges.items()}
            everyone = {ALONE: collaborate(simulator, take, NeverIntervene()), **attempts}
            tally.add(scenario, {arm: Outcome.of(attempt) for arm, attempt in everyone.items()})
            story = _story(take, attempts)
            alike = [fault_label(other.take.scenario) for other in stories if other.kind == story.kind]
            if len(alike) < _STORIES[story.kind] and fault_label(scenario) not in alike:
                stories.append(story)
            yield Progress(number / len(scenarios), f"Episode {number} of {len(scenarios)}")
            if number % _REDRAW == 0:
                yield Report(stats=tally.stats(), views=[*tally.views()])
    stories.sort(key=lambda story: list(_STORIES).index(story.kind))
    reel = Reel()
    episodes = [reel.episode(story.take, story.attempts, story.arm) for story in stories]
    caption = (
        "Drawn from MuJoCo's recorded motion. The inset is what the policy and the judges see. "
        "These episodes are picked to differ; the figures below count all."
    )
    yield Report(
        summary=tally.summary(),
        stats=tally.stats(),
        metrics={"arms": tally.metrics(), **problem.metrics},
        views=[reel.widget("The same run, alone and repaired", caption, episodes=episodes), *tally.views()],
        notes=notes_on(simulator, settings),
        cover=cover(stories[0].take, stories[0].attempts[stories[0].arm].take),
        files=reel.files(),
    )


def _story(take: Take, attempts: Mapping[str, Attempt]) -> Story:
    if take.success:
        spoiler = next((arm for arm, attempt in attempts.items() if not attempt.success), None)
        return Story("spoiled" if spoiler else "fine", spoiler or "trained_judge", take, attempts)
    if not attempts["oracle"].success:
        return Story("beyond repair", "oracle", take, attempts)
    if attempts["restart"].success:
        return Story("rescued", "oracle", take, attempts)
    _, lifted, _ = take.subtasks
    return Story("offset placing" if lifted else "offset grasp", "oracle", take, attempts)
