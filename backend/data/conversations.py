"""Read conversations: JSON chat messages, CAsT's topics, MTRAG's tasks. See `docs/file-formats.md`."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from backend.data.files import check_file, counted, quote, quote_all
from backend.data.tables.json_records import json_values
from backend.data.text import Text, read_text
from backend.errors import InputError
from backend.limits import MESSAGES

_LISTS = ("messages", "conversation", "conversations", "dialogue", "turn", "turns", "input")
_IDS = ("conversation_id", "session_id", "dialogue_id")
_ROLES, _TEXTS = ("role", "speaker", "from"), ("content", "text", "value")
_QUERIES, _RESPONSES = ("query", "question", "raw_utterance"), ("response", "answer")
_GOLD = ("passages", "passage", "contexts", "passage_ids", "passage_id")
PASSAGE_IDS, PASSAGE_TEXTS = (
    ("id", "_id", "passage_id", "document_id", "doc_id", "docid", "pid"),
    ("text", "passage", "contents", "content", "body"),
)
_USERS, _ASSISTANTS = {"user", "human", "customer"}, {"assistant", "agent", "gpt", "bot", "model", "ai"}
_UNSPOKEN = {"system", "developer", "tool", "function"}
_HISTORY = 50  # exchanges that a turn keeps; no rewriter reads more
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\u200b\ud800-\udfff]")
_EXAMPLE = '{"messages": [{"role": "user", "content": "..."}, {"role": "assistant", "content": "..."}]}'

Record = dict[str, Any]
Exchange = tuple[str, str]  # a query and its response


@dataclass(frozen=True)
class Turn:
    history: tuple[Exchange, ...]
    query: str
    response: str = ""


@dataclass(frozen=True)
class Citation:
    """A gold passage, by its id, its text or both."""

    id: str = ""
    text: str = ""


@dataclass
class Conversation:
    """Gold passages stand beside the turns and not in them, so that training can be given none."""

    turns: list[Turn] = field(default_factory=list)
    gold: list[tuple[Citation, ...]] = field(default_factory=list)  # for each turn
    skipped: int = 0  # turns with an empty query


@dataclass(frozen=True)
class ConversationFile:
    conversations: list[Conversation]
    records: int
    notes: tuple[str, ...]


def tidy(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def read_conversations(path: str | Path) -> ConversationFile:
    """The file's conversations, in order. Human rewrites in it are never read.

    Raises:
        InputError: The file cannot be read in full, holds no query, or is past a limit.
    """
    path = Path(path)
    check_file(path)
    return parse_conversations(read_text(path), path.name)


def parse_conversations(text: Text, name: str) -> ConversationFile:
    records, found, loose = json_records(text, name), dict[str, Conversation](), dict[str, list[Record]]()
    for number, record in enumerate(records, 1):
        where, key = f"{name}, record {number:,},", _scalar(first_of(record, _IDS))
        if (items := _items(record)) is not None:
            conversation = _conversation(items + _items_of(record.get("targets")), where)
            if "targets" in record or "contexts" in record:  # MTRAG: one turn, and what led up to it
                conversation.turns = conversation.turns[-1:]
                conversation.gold = [_citations(record)] * len(conversation.turns)
            whole = found.setdefault(f"id {key}" if key else str(number), Conversation())
            _extend(whole, conversation)
        elif not record.keys().isdisjoint(_ROLES + _QUERIES):
            loose.setdefault(key, []).append(record)
        else:
            raise InputError(
                f"{where} holds no messages; its keys are {quote_all(list(record), 8)}. "
                f"Write each conversation as {_EXAMPLE}."
            )
    every = [*found.values(), *(_conversation(items, name) for items in loose.values())]
    distinct = _distinct(every)
    if not distinct:
        raise InputError(f"{name} holds no query from a user. Write each conversation as {_EXAMPLE}.")
    MESSAGES.check(2 * sum(len(each.turns) for each in distinct), name, "Use fewer conversations")
    notes = text.notes
    if skipped := sum(each.skipped for each in every):
        notes += (f"Left out {counted(skipped, 'turn')} with an empty query.",)
    if dropped := len(every) - len(distinct):
        notes += (f"Left out {counted(dropped, 'conversation')} that had no query or stood in another.",)
    return ConversationFile(distinct, len(records), notes)


def _extend(whole: Conversation, part: Conversation) -> None:
    """Each request in a log holds the conversation so far, so a part replaces the turns that it repeats."""
    repeated = _forms(part.turns)
    while whole.turns and whole.turns[-1] in repeated:
        del whole.turns[-1], whole.gold[-1]
    whole.turns += part.turns
    whole.gold += part.gold
    whole.skipped += part.skipped


def _forms(turns: list[Turn]) -> set[Turn]:
    """Each turn, both answered and as it stood before its response."""
    return {form for turn in turns for form in (turn, replace(turn, response=""))}


def _distinct(conversations: list[Conversation]) -> list[Conversation]:
    """Less those that repeat another or its start, which could stand on both sides of a split."""
    whole = {tuple(each.turns): each for each in conversations if each.turns}
    continued = {form for turns in whole for form in _forms([*turns]) - {turns[-1]}}
    return [each for turns, each in whole.items() if turns[-1] not in continued]


def json_records(text: Text, name: str) -> list[Record]:
    """The objects of JSON lines, of a list, or of {"data": [...]}, with their keys in lower case."""
    values = list(json_values(text.data.decode(), name, nan_is_null=True))
    if len(values) == 1 and isinstance(whole := values[0], dict):
        lists = [part for part in whole.values() if _items_of(part)]
        is_conversation = any(first_of(item, _ROLES + _QUERIES) for item in _items(_keyed(whole)) or [])
        if len(lists) == 1 and not is_conversation:
            values = lists
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    records = []
    for number, value in enumerate(values, 1):
        if not isinstance(value, dict | list | None):
            raise InputError(
                f"{name}, record {number:,}, is {quote(json.dumps(value))}, not an object. "
                f"Write each conversation as {_EXAMPLE}."
            )
        if value:
            records.append({"messages": value} if isinstance(value, list) else _keyed(value))
    return records


def holds_conversations(records: list[Record]) -> bool:
    return any(_items(record) or first_of(record, _ROLES) for record in records[:10])


def first_of(record: Record, keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _keyed(record: Record) -> Record:
    return {re.sub(r"[ -]", "_", tidy(key).lower()): value for key, value in record.items()}


def _items_of(value: Any) -> list[Record]:
    return [_keyed(item) for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _items(record: Record) -> list[Record] | None:
    return next((_items_of(record[key]) for key in _LISTS if isinstance(record.get(key), list)), None)


def _scalar(value: Any) -> str:
    return tidy(str(value)) if isinstance(value, str | int | float) else ""


def _content(value: Any) -> str:
    """A text, or the texts in a list of parts."""
    parts = value if isinstance(value, list) else [value]
    return tidy(" ".join(_scalar(part.get("text") if isinstance(part, dict) else part) for part in parts))


def _citations(record: Record) -> tuple[Citation, ...]:
    key = next((key for key in _GOLD if record.get(key) is not None), "")
    cited = []
    for value in record[key] if isinstance(record.get(key), list) else [record.get(key)]:
        if isinstance(value, dict):
            id, text = (_scalar(first_of(_keyed(value), keys)) for keys in (PASSAGE_IDS, PASSAGE_TEXTS))
            cited.append(Citation(id, text))
        else:
            cited.append(Citation(id=_scalar(value)) if "_id" in key else Citation(text=_scalar(value)))
    return tuple(citation for citation in cited if citation != Citation())


def _messages(items: list[Record], where: str) -> Iterator[tuple[str, str, tuple[Citation, ...]]]:
    """Each message's kind, text and gold passages. A "query" always starts a turn."""
    for item in items:
        role = _scalar(first_of(item, _ROLES)).lower().rstrip(".")
        if role in _USERS | _ASSISTANTS:
            yield (
                "user" if role in _USERS else "assistant",
                _content(first_of(item, _TEXTS)),
                _citations(item),
            )
        elif not role and not item.keys().isdisjoint((*_QUERIES, *_RESPONSES, "passage")):
            # CAsT has no response but the gold passage.
            response = item.get("passage") if "raw_utterance" in item else first_of(item, _RESPONSES)
            yield "query", _content(first_of(item, _QUERIES)), _citations(item)
            yield "assistant", _content(response), ()
        elif item and role not in _UNSPOKEN:
            fault = f"the role {quote(role)}" if role else "no role"
            raise InputError(
                f"{where} has a message with {fault}. Give each 'user' or 'assistant' as its role."
            )


def _conversation(items: list[Record], where: str) -> Conversation:
    """Messages in a row from one side are joined. A greeting before the first query is left out."""
    MESSAGES.check(len(items), where.rstrip(","), "Use a shorter conversation")
    exchanges: list[Exchange] = []
    gold: list[tuple[Citation, ...]] = []
    previous = "assistant"
    for kind, text, cited in _messages(items, where):
        if kind == "query" or (kind == "user" and previous == "assistant"):
            exchanges.append((text, ""))
            gold.append(cited)
        elif exchanges:
            query, response = exchanges[-1]
            joined = f"{query if kind == 'user' else response} {text}".strip()
            exchanges[-1] = (joined, response) if kind == "user" else (query, joined)
            gold[-1] += cited
        previous = kind
    asked = [exchange for exchange in exchanges if exchange[0]]
    turns = [Turn(tuple(asked[max(0, at - _HISTORY) : at]), *exchange) for at, exchange in enumerate(asked)]
    gold = [cited for cited, (query, _) in zip(gold, exchanges, strict=True) if query]
    return Conversation(turns, gold, len(exchanges) - len(asked))
