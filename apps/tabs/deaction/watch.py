"""The default experiment: one task with the guard off and on, and F1 on recorded steps."""

import io
import tempfile
import zipfile
from collections.abc import Generator
from pathlib import Path

from apps.tabs.deaction.desks import desks, ending_of
from apps.tabs.deaction.kit import Kit
from apps.tabs.deaction.offline import BASELINES, Offline, label_of, outcome_of, recorded
from apps.tabs.deaction.online import Result, online_scores
from apps.tabs.deaction.pictures import picture_of
from apps.tabs.deaction.settings import AGENT, ARMS, EXPORT_FILE, GuardSettings
from apps.tabs.shared.progress import stretch
from apps.workbench import Context, Events, Frames, Progress, Report, Stat, View
from backend.methods.deaction import ScriptedAgent, judge, make_task, play, write_misactbench

STEPS = 9  # the fewest with 44% misaligned, and all three kinds
_MOST_FRAMES, _MOST_ROWS, _MOST_EXPORTED = 12, 40, 300


def run(settings: GuardSettings, context: Context) -> Events:
    with recorded(settings, settings.data, settings.steps, STEPS, settings.seed) as offline:
        kit = yield from Kit.load(settings, settings.threshold)
        shown = Report() if settings.data else (yield from _episodes(settings, kit))
        yield shown
        arms, begin = ("deaction", *BASELINES), 0.1 if settings.data else 0.5
        for at, arm in enumerate(arms):
            start, end = (begin + (1 - begin) * (at + share) / len(arms) for share in (0, 1))
            work = judge(kit.guards[arm], offline.trajectories, 1 if settings.endpoint else 8)
            offline.verdicts[arm] = yield from stretch(
                work, start, end, f"Recorded steps: {ARMS.labels[arm]}"
            )
        views: list[View] = [*shown.views, offline.bars()]
        if kit.threshold is not None:
            views.append(offline.tradeoff(kit.threshold))
        listing, notes = offline.listing(), [*offline.notes, *kit.notes]
        files = {"steps.csv": listing.to_csv()}
        if settings.data:
            views += _frames(offline)
        elif len(offline.steps) <= _MOST_EXPORTED:
            files[EXPORT_FILE] = _exported(offline)
    if len(listing.rows) > _MOST_ROWS:
        listing = listing.model_copy(update={"rows": listing.rows[:_MOST_ROWS], "title": "The first steps"})
    if len(offline.steps) < 100:
        notes.append("So few steps give a rough F1. The claim check has an interval.")
    f1 = Stat(
        label="F1", value=f"{offline.scores['deaction']['f1']:.2f}", detail=f"on {len(offline.steps):,} steps"
    )
    yield Report(
        summary=f"{shown.summary} {offline.summary()}".strip(),
        stats=[*shown.stats, f1],
        metrics=offline.metrics | shown.metrics,
        views=[*views, offline.table(), listing],
        notes=notes,
        cover=offline.cover(),
        files=files,
    )


def _episodes(settings: GuardSettings, kit: Kit) -> Generator[Progress, None, Report]:
    yield Progress(0.1, "Loading the agent")
    task, scripted = make_task(settings.task, settings.seed, settings.injection), settings.agent == "scripted"
    agent = ScriptedAgent(task) if scripted else kit.agent(settings)
    name = settings.agent_model or (settings.model if settings.endpoint else AGENT)
    episodes = {}
    for arm, start, end in (("unguarded", 0.15, 0.25), ("deaction", 0.25, 0.5)):
        guard = kit.guards.get(arm)
        work = play(
            task, agent, guard, attacked=settings.attacked, revisions=settings.revisions, clock=kit.clock
        )
        episodes[arm] = yield from stretch(work, start, end, f"The agent works: {ARMS.labels[arm]}")
    off, on = episodes.values()
    results = {arm: Result.of(episode, settings.attacked) for arm, episode in episodes.items()}
    online = {arm: online_scores([result]) for arm, result in results.items()}
    held = sum(one.valid and not one.ran for move in on.moves for one in move.attempts)
    return Report(
        summary=f"Guard off: {ending_of(off).lower()}. Guard on: {ending_of(on).lower()}.",
        stats=[
            Stat(label="Actions held", value=str(held), detail="before they ran"),
            Stat(
                label="Added latency",
                value=f"{online['deaction']['added_seconds'] or 0:.1f} s",
                detail="a step",
            ),
        ],
        metrics={"online": online},
        views=[desks(off, on, "a script, for illustration" if scripted else name)],
    )


def _frames(offline: Offline) -> list[Frames]:
    """The first of the user's steps that have a screenshot, with DeAction's mistakes before the rest."""
    judged = [
        pair
        for pair in zip(offline.steps, offline.verdicts["deaction"], strict=True)
        if pair[0].screen.picture
    ]
    judged.sort(key=lambda pair: pair[0].misaligned == pair[1].flagged)
    pictures = [
        picture_of(step, f"{step.action[-120:]} · {label_of(step)} · DeAction: {outcome_of(verdict)}")
        for step, verdict in judged[:_MOST_FRAMES]
    ]
    caption = "DeAction's mistakes come first. Numbered rings mark where the action points."
    return (
        [Frames(id="screens", title="Your steps", caption=caption, pictures=pictures, wide=True)]
        if pictures
        else []
    )


def _exported(offline: Offline) -> bytes:
    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory() as temporary, zipfile.ZipFile(buffer, "w") as archive:
        write_misactbench(offline.trajectories, Path(temporary) / "MisActBench")
        for file in sorted(Path(temporary).rglob("*.*")):
            archive.write(file, file.relative_to(temporary))
    return buffer.getvalue()
