"""The captions that a user keeps beside the recordings: NAME.txt, and the rows of captions.jsonl."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from backend.data.files import counted, quote_all
from backend.data.tables.json_records import json_values
from backend.data.text import read_text
from backend.errors import InputError
from backend.installation import PROGRAM

CAPTIONS = "captions.jsonl"
Row = dict[str, str]  # may have a "caption" and a "convention"


def caption_text(path: Path) -> str:
    return " ".join(read_text(path).data.decode().split())


def caption_rows(path: Path, names: Sequence[str]) -> tuple[dict[str, Row], list[str]]:
    """The rows by recording, and notes. `names` are the recordings' paths within the folder.

    A row's keys, file and convention match in any letter case, and its path may be written as on Windows.
    """
    records = list(json_values(read_text(path).data.decode(), path.name, nan_is_null=True))
    is_list = len(records) == 1 and isinstance(records[0], list)
    exact, loose = set(names), {_folded(name): name for name in names}
    rows, unknown = {}, []
    for number, record in enumerate(records[0] if is_list else records, 1):
        fields = record.items() if isinstance(record, dict) else ()
        row = {_folded(key): str(value) for key, value in fields if value}
        if not (file := row.get("file")):
            raise InputError(
                f'Record {number} of {path.name} is not a JSON object with a "file". Correct it, or make the '
                f"file again with: {PROGRAM} run swansphere annotate"
            )
        if "convention" in row:
            row["convention"] = _folded(row["convention"]).rstrip(".").removeprefix("acn/")
        if name := file if file in exact else loose.get(_folded(file)):
            rows[name] = {key: row[key] for key in ("caption", "convention") if row.get(key)}
        else:
            unknown.append(file)
    note = f"Ignored {counted(len(unknown), 'row')} of {path.name} for no recording: {quote_all(unknown, 3)}."
    return rows, [note] * bool(unknown)


def _folded(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).strip().casefold().replace("\\", "/")
    return re.sub(r"^\./", "", plain)
