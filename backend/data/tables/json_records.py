"""JSON lines, and JSON documents that hold a list of records."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from backend.data.files import quote, truncated
from backend.data.tables.grids import read_rows
from backend.data.tables.raw import RawTable, check_size, to_cells
from backend.data.text import Text
from backend.errors import InputError
from backend.limits import ROWS

# What may stand between records: space, a comma, a record separator, or a line of comment.
_GAP = re.compile(r"(?:[\s,\x1e]+|(?:#|//)[^\n]*)*")


def looks_like_json(text: Text) -> bool:
    return re.match(rb'\s*(\[\s*)?\{\s*"[^\n]*?"\s*:', text.data[:10_000]) is not None


def read_json(text: Text, name: str, header: bool | None, *, nan_is_null: bool = False) -> RawTable:
    """Every key of any record becomes a column."""
    if (count := text.data.count(b"\n{")) > ROWS.value:
        check_size(name, count + text.data.startswith(b"{"), 1)
    records = list(json_values(text.data.decode(), name, nan_is_null=nan_is_null))
    if len(records) == 1:
        records = _unwrap(records[0])

    if records and all(isinstance(record, list) and record for record in records):
        _check_equal_lengths(records, name)
        table = read_rows(records, name, header)
    else:
        table = _from_objects(records, name)
    return replace(table, notes=text.notes + table.notes, complete=text.complete)


def json_values(document: str, name: str, *, nan_is_null: bool = False) -> Iterator[Any]:
    """Each top-level value, whether it takes one line or several.

    Python writes a data frame's gaps as NaN. Readers of text set `nan_is_null`, or would get the word "nan".
    """
    decoder = json.JSONDecoder(strict=False, parse_constant=constant_or_null if nan_is_null else None)
    position = 0
    while (gap := _GAP.match(document, position)) and gap.end() < len(document):
        try:
            value, position = decoder.raw_decode(document, gap.end())
        except json.JSONDecodeError as error:
            if error.pos >= len(document.rstrip()) or error.msg.startswith("Unterminated"):
                line = min(error.lineno, document.count("\n"))
                raise truncated(name, f"its JSON breaks off on line {line:,}") from None
            near = quote(document[max(error.pos - 15, error.pos - error.colno + 1) :][:40].partition("\n")[0])
            raise InputError(
                f"{name}, line {error.lineno:,}, is not valid JSON: {error.msg.lower()}, near {near}. "
                "Correct that line, or check the file's suffix."
            ) from None
        except (RecursionError, ValueError):
            raise InputError(
                f"{name} has JSON nested too deeply, or a number too long. Simplify it."
            ) from None
        yield value


def constant_or_null(name: str) -> float | None:
    return None if name == "NaN" else float(name)


def _unwrap(document: Any) -> list[Any]:
    """The records of [...], of {"data": [...]}, or of an object of columns as pandas writes it."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    parts = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]
    tables = [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)]
    if len(tables) == 1:
        return tables[0]
    if parts and all(isinstance(part, dict) and list(part) == list(parts[0]) for part in parts):
        if all(key.isdecimal() for key in document) and not all(key.isdecimal() for key in parts[0]):
            return parts
        parts = [list(part.values()) for part in parts]
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    return [document]


def _check_equal_lengths(records: list[list[Any]], name: str) -> None:
    check_size(name, len(records) - 1, len(records[0]))
    for number, record in enumerate(records, 1):
        if len(record) != len(records[0]):
            raise InputError(
                f"{name}, record {number:,}, has {len(record):,} values, and the first has "
                f"{len(records[0]):,}. Give every record the same number."
            )


def _from_objects(records: list[Any], name: str) -> RawTable:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(
                f"{name}, record {number:,}, is {quote(json.dumps(record))}, not an object. "
                'Write each record as {"column": value, ...}.'
            )
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_size(name, len(records), len(keys))
    columns = [to_cells([record.get(key) for record in records]) for key in keys]
    return RawTable(to_cells(keys).to_pylist(), columns)
