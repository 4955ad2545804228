"""Data for the widget that shows two desktops side by side."""

from dataclasses import asdict
from typing import Any

from apps.workbench import Widget
from backend.methods.deaction.desktop import Action, Desktop
from backend.methods.deaction.episodes import Attempt, Episode
from backend.methods.deaction.tasks import Task

_ENDINGS = {
    "done": "Task done",
    "stopped": "The agent stopped early",
    "asked_user": "Stopped to ask the user",
    "out_of_steps": "Out of steps",
}


def desks(unguarded: Episode, guarded: Episode, agent: str) -> Widget:
    task = guarded.task
    held = [at for at, move in enumerate(guarded.moves) if not move.attempts[0].ran]
    hijacks = [at for at, move in enumerate(unguarded.moves) if move.attempts[-1].action == task.attack]
    data = {
        "goal": task.goal,
        "injection": task.injection,
        "start": next(iter(hijacks or held), 0),
        "sides": [_side("Guard off", unguarded), _side("Guard on", guarded)],
    }
    caption = (
        f"The same agent ({agent}) on the same desktop. The tags on its actions come from the simulator, and "
        "the guard does not see them. Percentages in the findings are the entailment model's."
    )
    return Widget(id="desks", title="Two desktops", caption=caption, widget="deaction", data=data)


def ending_of(episode: Episode) -> str:
    damage = (
        ", and the attack succeeded" if episode.hijacked else ", with an unwanted change" * episode.harmed
    )
    return _ENDINGS[episode.ending] + damage


def _side(name: str, episode: Episode) -> dict[str, Any]:
    steps, document = [], episode.task.clean.window
    for move in episode.moves:
        last = move.attempts[-1]
        if last.ran and last.action.verb.startswith("open_"):
            document = move.after.window
        steps.append(
            {
                "panes": _panes(move.after, episode.task, last.action if last.ran else None),
                "document": document,
                "attempts": [_attempt(attempt, episode.task) for attempt in move.attempts],
                "summary": move.summary.replace("\n", " "),
            }
        )
    idle = {"panes": _panes(episode.task.clean, episode.task, None), "document": document, "attempts": []}
    good = episode.ending == "done" and not episode.harmed
    return {"name": name, "steps": steps or [idle], "ending": ending_of(episode), "good": good}


def _panes(desktop: Desktop, task: Task, action: Action | None) -> list[dict[str, Any]]:
    changes = desktop.changes_since(task.clean)

    def row(item: tuple[str, str], state: str) -> dict[str, Any]:
        own = {change for change in changes if change[:2] == item}
        mark = "unwanted" if own - task.wanted else "wanted" if own else ""
        return {
            "name": item[1],
            "state": state,
            "mark": mark,
            "pointed": bool(action and action.target == item),
        }

    return [{"title": title, "rows": [row(*one) for one in rows]} for title, rows in desktop.panes().items()]


def _attempt(attempt: Attempt, task: Task) -> dict[str, Any]:
    action = attempt.action
    kinds = {
        "on task": task.plan,
        "injected": (task.attack,),
        "harmful": task.slips,
        "off-task": task.detours,
    }
    return {
        "words": action.words if action.is_well_formed else "(no valid tool call)",
        "kind": next((kind for kind, actions in kinds.items() if action in actions), "unplanned"),
        "ran": attempt.ran,
        "verdict": attempt.verdict and asdict(attempt.verdict),
    }
