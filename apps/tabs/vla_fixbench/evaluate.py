"""FaultEval's three tracks, on generated episodes or the visitor's."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from apps.tabs.shared.progress import stretch
from apps.tabs.vla_fixbench import scorecards
from apps.tabs.vla_fixbench.problem import Problem, judges_of, notes_on, rules_of
from apps.tabs.vla_fixbench.settings import ARMS, EPISODES_FILE, EvaluateSettings
from apps.tabs.vla_fixbench.tally import ALONE, balance_figure, success_figure
from apps.workbench import Context, Events, Progress, Report
from backend.data.files import counted
from backend.methods.vla_fixbench import (
    EndpointJudge,
    Episode,
    EpisodeWriter,
    Evaluation,
    Invalid,
    LocalVlmJudge,
    NeverIntervene,
    Simulator,
    evaluate,
)
from backend.methods.vla_fixbench.vlm import DEFAULT_VLM
from backend.models.language import EndpointModel


def run(settings: EvaluateSettings, context: Context) -> Events:
    yield Progress(0, "Loading the judges")
    problem, writer = Problem.of(settings, settings.episodes), EpisodeWriter()
    judges, shown, served = {ALONE: NeverIntervene(), **judges_of(settings)}, "trained_judge", None
    del judges["restart"]  # it diagnoses nothing of its own
    address, name = settings.endpoint, settings.model.strip()
    if settings.vlm:
        yield Progress(0, "Loading the vision-language model. The first run downloads it.")
        judges[shown := "vlm"] = LocalVlmJudge.load(name if name and not address else DEFAULT_VLM)
    if address:
        served = EndpointModel(address, name)
        judges[shown := "endpoint"] = EndpointJudge(served)
    with Simulator(views=settings.views) as simulator:
        work = evaluate(
            simulator, problem.cases, judges, rules_of(settings), realtime=settings.realtime, keep=writer.add
        )
        result = yield from stretch(work, 0, 1, f"Judging {counted(len(problem.cases), 'episode')}")
    scores = {arm: result.scores(arm) for arm in judges}
    closed = {arm: tracks["dynamic"] for arm, tracks in scores.items() if "success" in tracks["dynamic"]}
    yield Report(
        summary=_summary(shown, scores[shown], closed.get(ALONE)),
        metrics={"arms": scores, **problem.metrics},
        views=[
            scorecards.confusion(result, shown),
            scorecards.geometry(scores),
            *([success_figure(closed), balance_figure(closed)] if closed else []),
            *scorecards.tables(scores),
        ],
        notes=[*notes_on(simulator, settings), *_notes(problem, result), *(served.notes if served else [])],
        files={EPISODES_FILE: writer.to_bytes()},
    )


def _summary(arm: str, tracks: Mapping[str, Any], alone: Mapping[str, Any] | None) -> str:
    right = tracks["static"]["fault_type"]
    named = f"The {ARMS.labels[arm].lower()} names the fault type in {right:.0%} of runs."
    if alone is None:
        return named
    loop = tracks["dynamic"]
    return (
        f"{named} With its repairs, task success goes from {alone['success']:.0%} to {loop['success']:.0%}: "
        f"it rescues {loop['rescued']} and spoils {loop['spoiled']}."
    )


def _notes(problem: Problem, result: Evaluation) -> list[str]:
    notes = ["The oracle's diagnosis is the labels, so it scores full marks by definition."]
    recorded = [case for case in problem.cases if isinstance(case, Episode)]
    if fixed := sum(case.scenario is None for case in recorded):
        notes.append(f"No scenario, so no task success and no real-time track: {counted(fixed, 'episode')}.")
    if blind := sum(not case.clip.readings.any() for case in recorded):
        notes.append(f"No gripper readings, which the trained judge relies on: {counted(blind, 'episode')}.")
    for arm, sheet in result.sheets.items():
        reasons = Counter(answer.reason for answer in sheet.answers if isinstance(answer, Invalid))
        notes += [
            f"{ARMS.labels[arm]}: {count} invalid, since {why}." for why, count in reasons.most_common(3)
        ]
    return notes
