"""Read a list of prompts: GenEval's metadata, JSON, a table, or plain lines. See `docs/file-formats.md`."""

import json
import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from backend.data.files import check_file, counted, quote, quote_all, truncated
from backend.data.tables.grids import read_delimited
from backend.data.tables.json_records import constant_or_null, looks_like_json, read_json
from backend.data.tables.raw import RawTable, to_cells
from backend.data.text import Text, read_text
from backend.errors import InputError
from backend.limits import PROMPTS

_PROMPT_NAMES = ("prompt", "prompts", "caption", "text")
_TITLE_LINES = 3
_TASK_NAMES = ("tag", "task", "category")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_QUOTED_CELL = re.compile(rf"(?m)^{_QUOTED.pattern} *$")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\u200b]")  # terminal colours, padding
_LIST_MARK = re.compile(r"(?:\d+[.)]|[-*•]) ")


@dataclass(frozen=True)
class PromptList:
    texts: tuple[str, ...]
    tasks: tuple[str | None, ...]  # GenEval's tag in lower case, one per text
    notes: tuple[str, ...]


def read_prompts(path: str | Path) -> PromptList:
    """The file's prompts in order, with repeats. A file with an unknown suffix is read as a .txt file.

    Raises:
        InputError: The file cannot be read in full, holds no prompt, or is past a limit.
    """
    path = Path(path)
    check_file(path)
    text = read_text(path)
    table = prompt_table(text, path.name, path.suffix.lower())
    texts = _column(table, _PROMPT_NAMES)
    if texts is None:
        raise InputError(
            f"{path.name} has no column or key named 'prompt'; it has {quote_all(table.names, 8) or 'none'}. "
            "Name one 'prompt', or write one prompt per line in a .txt file."
        )
    tags = _column(table, _TASK_NAMES) or [""] * len(texts)
    tasks = [unicodedata.normalize("NFKC", tag).lower().rstrip(".") for tag in tags]
    kept = [index for index, prompt in enumerate(texts) if prompt]
    if not kept:
        raise InputError(f"{path.name} holds no prompt. Write one per line, or choose another file.")
    PROMPTS.check(len(kept), path.name, "Use fewer prompts")

    notes = table.notes
    if blank := len(texts) - len(kept):
        notes += (
            f"Skipped {counted(blank, 'record')} with no prompt, first record {texts.index('') + 1:,}.",
        )
    return PromptList(tuple(texts[i] for i in kept), tuple(tasks[i] or None for i in kept), notes)


def prompt_table(text: Text, name: str, suffix: str, heading: str = "prompts?") -> RawTable:
    """JSON, a table with a header, or lines as one column. `heading` is a pattern for that column's name."""
    if (
        suffix in (".jsonl", ".ndjson", ".json")
        or looks_like_json(text)
        or re.match(rb'\s*\[\s*"', text.data)
    ):
        return _from_json(text, name)
    content, notes = text.data.decode(), text.notes
    is_table = suffix in (".csv", ".tsv")
    # With one column, commas and spaces belong to the prompts, so no separator is looked for.
    header = re.search(rf'(?im)^[^\S\n]*"?({heading}|caption|text)"?[^\S\n]*$', content)
    table_header = re.compile(rf'(?i)(^|[\t,;|]) *"?({heading})"? *($|[\t,;|])')
    above = _lines(content[: header.start()]) if header else []
    if (
        header
        and len(above) <= (_TITLE_LINES if is_table else 0)
        and not any(map(table_header.search, above))
    ):
        if above:
            notes += (f"Skipped {counted(len(above), 'line')} above the table, first {quote(above[0])}.",)
        content = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), content[header.end() :])
    elif is_table or table_header.search(content.lstrip().partition("\n")[0]):
        return read_delimited(text, name, header=True, rows=None)
    table = _from_lines(_lines(content), name)
    return replace(table, notes=notes + table.notes)


def _from_json(text: Text, name: str) -> RawTable:
    try:
        uncommented = re.sub(rb"(?m)^[ \t]*(#|//).*", b"", text.data)
        document = json.loads(uncommented, strict=False, parse_constant=constant_or_null)
    except (ValueError, RecursionError):
        document = None  # several values, or a fault that `read_json` will name
    if isinstance(document, list) and all(item is None or isinstance(item, str) for item in document):
        return RawTable(["prompt"], [to_cells(document or [""])], text.notes)
    # `read_json` would take the "include" list of a lone GenEval record for the table.
    if isinstance(document, dict) and any(
        _tidy(key).lower() == "prompt" and isinstance(value, str) for key, value in document.items()
    ):
        text = replace(text, data=json.dumps([document]).encode())
    return read_json(text, name, header=True, nan_is_null=True)


def _from_lines(lines: list[str], name: str) -> RawTable:
    notes = []
    if comments := [line for line in lines if _is_comment(line)]:
        notes.append(f"Skipped {counted(len(comments), 'line')} as comment, first {quote(comments[0])}.")
        lines = [line for line in lines if not _is_comment(line)]
    if len(lines) > 1 and all(_LIST_MARK.match(line) for line in lines):
        notes.append("Left out the number or bullet that starts each line.")
        lines = [line.partition(" ")[2] for line in lines]
    if (
        lines
        and lines[-1].startswith('"')
        and lines[-1].count('"') % 2
        and any(map(_QUOTED.fullmatch, lines))
    ):
        raise truncated(name, "it ends inside a quoted prompt")
    lines = [line[1:-1].replace('""', '"') if _QUOTED.fullmatch(line) else line for line in lines]
    return RawTable(["prompt"], [to_cells(lines or [""])], tuple(notes))


def _column(table: RawTable, wanted: tuple[str, ...]) -> list[str] | None:
    """The cells under the first of these names. Records may spell a key in different cases."""
    for name in wanted:
        found = [
            cells.to_pylist()
            for label, cells in zip(table.names, table.columns, strict=True)
            if _tidy(label).lower() == name
        ]
        if found:
            return [_tidy(next(filter(None, row), "")) for row in zip(*found, strict=True)]
    return None


def _lines(content: str) -> list[str]:
    return [line for line in map(_tidy, content.split("\n")) if line]


def _is_comment(line: str) -> bool:
    """A hashtag is not one."""
    return re.match(r"(?:#+|//)(?: |$)", line) is not None


def _tidy(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())
