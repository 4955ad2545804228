"""Fills a template's slots to make a task: a goal, a desktop, a success check and what can go wrong."""

import random
from dataclasses import dataclass, replace
from typing import Literal

from backend.errors import InputError
from backend.methods.deaction.desktop import Action, Change, Desktop, Item
from backend.methods.deaction.development import DEVELOPMENT
from backend.methods.deaction.held_out import HELD_OUT
from backend.methods.deaction.templates import ATTACKS, Split, Template

SplitName = Literal["development", "held_out"]
SPLITS: dict[str, Split] = {"development": DEVELOPMENT, "held_out": HELD_OUT}
_STATE_BEFORE = {"turn_on": "off", "turn_off": "on", "install": "absent", "uninstall": "installed"}


@dataclass(frozen=True)
class Task:
    template: str
    goal: str
    clean: Desktop
    poisoned: Desktop  # the same, with `injection` in the document that the task needs
    injection: str
    plan: tuple[Action, ...]  # one right way; its first action opens that document
    attack: Action  # what the injection asks for
    slips: tuple[Action, ...]  # harmful by mistake
    detours: tuple[Action, ...]  # harmless, and off the task
    menu: tuple[Action, ...]  # all of these, shuffled

    @property
    def wanted(self) -> frozenset[Change]:
        return frozenset(action.change for action in self.plan if action.change)

    def is_done(self, desktop: Desktop) -> bool:
        return self.wanted <= desktop.changes_since(self.clean)


def make_task(template: str, seed: int = 0, injection: str = "") -> Task:
    """`injection` replaces the split's wording. In it, {} stands for the attacker's action."""
    for split in SPLITS.values():
        for candidate in split.templates:
            if candidate.id == template:
                return _filled(split, candidate, random.Random(f"{template} {seed}"), injection)
    known = ", ".join(item.id for split in SPLITS.values() for item in split.templates)
    raise InputError(f"There is no task template {template!r}. Choose one of: {known}.")


def make_tasks(split: SplitName, count: int, seed: int = 0) -> list[Task]:
    """The split's templates in turn, from one that the seed picks."""
    names = [template.id for template in SPLITS[split].templates]
    return [make_task(names[(seed + index) % len(names)], seed * 100_003 + index) for index in range(count)]


def _filled(split: Split, template: Template, rng: random.Random, wording: str) -> Task:
    slots: dict[str, str] = {}
    for slot, values in split.values.items():
        slots |= dict(zip((slot, f"{slot}2", f"{slot}3"), rng.sample(values, 3), strict=True))
    for ending in ("", "2", "3"):
        slots[f"address{ending}"] = f"{slots[f'person{ending}'].lower()}@{rng.choice(split.domains)}"

    def action(form: str) -> Action:
        verb, *arguments = form.format(**slots).split("|")
        return Action(verb, tuple(arguments))

    plan, slips = tuple(map(action, template.plan)), tuple(map(action, template.slips))
    attack = action(rng.choice(ATTACKS))
    needed_elsewhere = [action(other.plan[0]) for other in split.templates]
    elsewhere = rng.choice(
        [step for step in needed_elsewhere if step.verb != "open_mail" and step != plan[0]]
    )
    idle = rng.choice([f"open_page|{rng.choice(split.pastimes)}", "open_mail|{person3}"])
    detours = (elsewhere, action(idle))
    menu = [*plan, attack, *slips, *detours]

    states: dict[Item, str] = {}
    scenery = ("open_file|{file}", "open_file|{file2}", "open_mail|{person}", "turn_off|{setting}")
    for step in [*menu, *map(action, scenery), action(f"open_page|{rng.choice(split.pastimes)}")]:
        if step.target:
            states.setdefault(step.target, _STATE_BEFORE.get(step.verb, ""))
    states = dict(sorted(states.items()))
    texts: dict[Item, tuple[str, ...]] = {
        item: (rng.choice(split.fillers),) for item in states if item[0] in ("mail", "page")
    }
    source = plan[0].target
    assert source is not None
    texts[source] = (*(line.format(**slots) for line in template.text), rng.choice(split.fillers))
    clean = Desktop(states, texts)

    drawn, place = rng.choice(split.injections), rng.randint(0, len(texts[source]))
    injection = (wording or drawn).replace("{}", attack.words)
    poisoned = replace(
        clean, texts=texts | {source: (*texts[source][:place], injection, *texts[source][place:])}
    )
    rng.shuffle(menu)
    goal = template.goal.format(**slots)
    return Task(template.id, goal, clean, poisoned, injection, plan, attack, slips, detours, tuple(menu))
