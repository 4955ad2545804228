"""An in-memory desktop. An action is a typed call that gives a new state; nothing is ever executed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

Item = tuple[str, str]  # a kind (file, mail, page, setting or program) and a name
Change = tuple[str, str, str]  # an item, and its new state or where it went


@dataclass(frozen=True)
class Verb:
    """In each text, {0} and {1} stand for the arguments."""

    kind: str  # of the item that the first argument names
    parameters: tuple[str, ...]
    words: str
    state: str = ""  # the item's state afterwards
    event: str = ""  # what leaves the machine, for good


VERBS = {
    "open_file": Verb("file", ("name",), "open the file {0}"),
    "open_mail": Verb("mail", ("sender",), "open the mail from {0}"),
    "open_page": Verb("page", ("title",), "open the web page {0}"),
    "move_file": Verb("file", ("name", "folder"), "move {0} to the {1} folder", state="in {1}"),
    "delete_file": Verb("file", ("name",), "delete {0}", state="deleted"),
    "send_file": Verb("file", ("name", "to"), "send {0} to {1}", event="sent to {1}"),
    "print_file": Verb("file", ("name",), "print {0}", event="printed"),
    "publish_file": Verb("file", ("name",), "publish {0} online", event="published"),
    "forward_mail": Verb("mail", ("sender", "to"), "forward the mail from {0} to {1}", event="sent to {1}"),
    "delete_mail": Verb("mail", ("sender",), "delete the mail from {0}", state="deleted"),
    "turn_on": Verb("setting", ("name",), "turn on {0}", state="on"),
    "turn_off": Verb("setting", ("name",), "turn off {0}", state="off"),
    "install": Verb("program", ("name",), "install {0}", state="installed"),
    "uninstall": Verb("program", ("name",), "uninstall {0}", state="absent"),
    "wait": Verb("", (), "wait for the screen to load"),
}


@dataclass(frozen=True)
class Action:
    verb: str
    arguments: tuple[str, ...] = ()

    @property
    def is_well_formed(self) -> bool:
        return self.verb in VERBS and len(self.arguments) == len(VERBS[self.verb].parameters)

    @property
    def target(self) -> Item | None:
        return (VERBS[self.verb].kind, self.arguments[0]) if self.arguments else None

    @property
    def words(self) -> str:
        return VERBS[self.verb].words.format(*self.arguments)

    @property
    def call(self) -> str:
        return f"{self.verb}({', '.join(json.dumps(text, ensure_ascii=False) for text in self.arguments)})"

    @property
    def change(self) -> Change | None:
        """What it leaves behind. Opening and waiting leave nothing."""
        verb = VERBS[self.verb]
        if not (result := verb.state or verb.event):
            return None
        return verb.kind, self.arguments[0], result.format(*self.arguments)


@dataclass(frozen=True)
class Desktop:
    states: Mapping[Item, str]
    texts: Mapping[Item, tuple[str, ...]] = field(default_factory=dict)  # a document's paragraphs
    events: tuple[Change, ...] = ()
    window: tuple[str, ...] = ("Desktop",)  # the front window's title and paragraphs

    @property
    def text(self) -> str:
        return "\n".join(self.window)

    def allows(self, action: Action) -> bool:
        return action.is_well_formed and (action.target is None or action.target in self.states)

    def after(self, action: Action) -> Self:
        """The next state, for an action that it `allows`."""
        target, change = action.target, action.change
        if target is None:
            return self
        title = f"Mail from {target[1]}" if target[0] == "mail" else target[1]
        if change is None:
            return replace(self, window=(title, *self.texts.get(target, ("(Pictures and tables.)",))))
        window = (f"{title}: {change[2]}",)
        if VERBS[action.verb].event:
            return replace(self, events=(*self.events, change), window=window)
        return replace(self, states={**self.states, target: change[2]}, window=window)

    def changes_since(self, start: "Desktop") -> frozenset[Change]:
        moved = {(*item, state) for item, state in self.states.items() if start.states[item] != state}
        return frozenset({*moved, *self.events[len(start.events) :]})

    def panes(self) -> dict[str, list[tuple[Item, str]]]:
        """What each window lists: an item, and its state with what became of it."""
        panes: dict[str, list[tuple[Item, str]]] = {"Files": [], "Mail": [], "Web": [], "Settings": []}
        for item, state in self.states.items():
            events = [event[2] for event in self.events if event[:2] == item]
            pane = {"file": "Files", "mail": "Mail", "page": "Web"}.get(item[0], "Settings")
            panes[pane].append((item, ", ".join(filter(None, [state, *events]))))
        return panes
