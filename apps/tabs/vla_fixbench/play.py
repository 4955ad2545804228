"""Play the expert, blind. Until the visitor has chosen, the report holds the recording and nothing else."""

import re
from dataclasses import asdict

import numpy as np

from apps.tabs.vla_fixbench.problem import judges_of, notes_on, rules_of
from apps.tabs.vla_fixbench.replays import Reel
from apps.tabs.vla_fixbench.settings import ARMS, PlaySettings
from apps.tabs.vla_fixbench.tally import ALONE, fault_label
from apps.workbench import Context, Events, Progress, Report, Table
from backend.methods.vla_fixbench import (
    Attempt,
    Diagnosis,
    Invalid,
    NeverIntervene,
    Repair,
    Simulator,
    Take,
    annotate,
    collaborate,
    draw_scenarios,
)
from backend.methods.vla_fixbench.faulteval import ROLLBACK_WINDOW, STOP_WINDOW, Outcome, loop_scores
from backend.methods.vla_fixbench.loop import carry_out

_TITLE, _MOST_DEALT = "Be the expert", 60
# What is dealt, and how often: a lasting miss that can be saved, any run that can, and any run.
_HANDS = {"any": 0.2, "reparable": 0.3, "offset": 0.5}


def run(settings: PlaySettings, context: Context) -> Events:
    yield Progress(0, "Recording a run")
    rules, reel = rules_of(settings), Reel()
    with Simulator(views=settings.views) as simulator:
        take, notes = _deal(simulator, settings), notes_on(simulator, settings)
        if (answer := _answer(settings)) is None:
            caption = "Watch the run. Choose where to stop it, where to return, and which way to correct it."
            widget = reel.widget(_TITLE, caption, episodes=[reel.frames_only(take)], seed=settings.seed)
            summary = "Did this run go wrong, and can you save it? The truth comes with your answer."
            yield Report(summary=summary, views=[widget], notes=notes, files=reel.files())
            return
        attempts = {"visitor": carry_out(simulator, take, answer, rules)}
        for arm, judge in judges_of(settings).items():
            attempts[arm] = collaborate(simulator, take, judge, rules)
        reference = annotate(simulator, take, rules).labels.repair
        everyone = attempts | {ALONE: collaborate(simulator, take, NeverIntervene())}
    episode = reel.episode(take, attempts, "visitor")
    if reference:
        episode["windows"] = {
            "stop": np.add(reference.stop, STOP_WINDOW),
            "rollback": np.add(reference.rollback, ROLLBACK_WINDOW),
        }
    caption = "Brackets under the timeline mark the frames that FaultEval accepts as rollback and as stop."
    alone = [Outcome.of(everyone[ALONE])]
    yield Report(
        summary=_summary(take, attempts["visitor"]),
        metrics={
            "arms": {arm: loop_scores(alone, [Outcome.of(attempt)]) for arm, attempt in everyone.items()},
            "reference": reference and asdict(reference),
        },
        views=[
            reel.widget(_TITLE, caption if reference else "", episodes=[episode], seed=settings.seed),
            _table(everyone),
        ],
        notes=notes,
        files=reel.files(),
    )


def _deal(simulator: Simulator, settings: PlaySettings) -> Take:
    """The rules of repair play no part in the choice, so the same run can be tried under each."""
    hand = np.random.default_rng(settings.seed).choice(list(_HANDS), p=list(_HANDS.values()))
    deck = draw_scenarios(_MOST_DEALT, settings.seed)
    if hand == "offset":
        deck = draw_scenarios(_MOST_DEALT, settings.seed, faults=("camera_shift", "drift"), lasting=1)
    for scenario in deck:
        if hand == "any" or annotate(simulator, simulator.run(scenario)).labels.repair:
            break
    return simulator.run(scenario, rules_of(settings))


def _answer(settings: PlaySettings) -> Diagnosis | Invalid | None:
    """None if there is none yet. The widget puts the seed first, so that it is not applied to another run."""
    seed, _, text = settings.answer.strip().lower().replace("−", "-").rpartition(":")
    if not text.strip() or seed.strip() not in ("", str(settings.seed)):
        return None
    if text.strip() == "none":
        return Diagnosis()
    try:
        stop, rollback, x, y, z = map(int, re.split(r"[\s,;]+", text.strip()))
    except ValueError:
        return Invalid("it is neither five whole numbers nor the word none")
    return Diagnosis(repair=Repair(stop, rollback, (x, y, z)))


def _summary(take: Take, yours: Attempt) -> str:
    fault = take.scenario.fault
    truth = (
        f"The fault: {fault_label(take.scenario).lower()}, from frame {fault.onset}."
        if fault
        else "No fault."
    )
    if isinstance(yours.answer, Invalid):
        return f"Your answer is invalid: {yours.answer.reason}. {truth}"
    verdicts = {
        (False, True): "You rescued the run.",
        (False, False): "The run still fails.",
        (True, True): "The run succeeds, and would have done so alone.",
        (True, False): "You spoiled a run that would have succeeded.",
    }
    return f"{verdicts[take.success, yours.success]} {truth}"


def _table(attempts: dict[str, Attempt]) -> Table:
    rows = []
    for arm, attempt in attempts.items():
        chosen = next(((r.stop, r.rollback, *r.offset) for r in attempt.repairs), (None,) * 5)
        result = "invalid" if attempt.invalid else "succeeds" if attempt.success else "fails"
        rows.append([ARMS.labels[arm], result, *chosen, attempt.actions])
    return Table(
        id="repairs",
        title="Everyone's repair",
        caption="An offset is in steps of 2 cm: x to the right, y away from the camera, z up.",
        columns=["Judge", "Result", "Stop", "Rollback", "x", "y", "z", "Actions"],
        rows=rows,
        row_colors=[ARMS.colors[arm] for arm in attempts],
    )
