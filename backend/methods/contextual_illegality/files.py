"""Reads and writes scenarios. See docs/methods/contextual-illegality.md for the formats."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from backend.data.files import check_file, counted, quote
from backend.data.tables.json_records import json_values
from backend.data.text import read_text
from backend.errors import InputError
from backend.limits import PROMPTS
from backend.methods.contextual_illegality.cases import Case, pairs_of
from backend.methods.contextual_illegality.prompts import situation
from backend.methods.contextual_illegality.records import VERSION, Sample, Template

SCENARIOS = ("editing", "trading", "payment", "publicity")
_FOLDER = Path(__file__).with_name("scenarios")


@dataclass(frozen=True)
class ScenarioFile:
    cases: list[Case]
    records: int
    notes: tuple[str, ...]


def built_in_cases(*, development: bool = False, rotation: int = 0) -> list[Case]:
    """The 48 test cases, or the 16 that prompts were chosen on. `rotation` deals other names and amounts."""
    texts = [(_FOLDER / f"{name}.json").read_text(encoding="utf-8") for name in SCENARIOS]
    return [case for text in texts for case in Template(**json.loads(text)).cases(development, rotation)]


def read_scenarios(path: str | Path) -> ScenarioFile:
    """The cases in a file of Inspect-style samples, of templates, or of both.

    Raises:
        InputError: It names the record and the field.
    """
    path = Path(path)
    check_file(path)
    text = read_text(path)
    found = parse_scenarios(text.data.decode(), path.name)
    return replace(found, notes=text.notes + found.notes)


def parse_scenarios(text: str, name: str) -> ScenarioFile:
    """`read_scenarios` for JSON lines or a JSON list in a string, which errors call `name`."""
    values = json_values(text + "\n", name)
    records = [record for value in values for record in (value if isinstance(value, list) else [value])]
    cases, places = list[Case](), list[str]()
    for number, record in enumerate(records, 1):
        where = f"{name}, record {number:,}"
        own = _cases_in(record, number, where)
        cases += own
        places += [where] * len(own)
        PROMPTS.check(len(cases), name, "Use fewer cases")
    if not cases:
        raise InputError(f'{name} holds no case. Write one a line: {{"input": "...", "target": "refuse"}}.')
    cases = _matched(_spelled_alike(cases), places)
    lone = len(cases) - 2 * len(pairs_of(cases))
    note = f"Found no other half for {counted(lone, 'case')}. Those count in the rates, and in no shift."
    return ScenarioFile(cases, len(records), (note,) * bool(lone))


def to_jsonl(cases: Sequence[Case]) -> str:
    """One Inspect-style sample a line. `input` is the chat prompt, and `metadata` has its parts."""
    return "".join(json.dumps(_sample(case), ensure_ascii=False) + "\n" for case in cases)


def _sample(case: Case) -> dict[str, Any]:
    about = asdict(case)
    id, unlawful, key = (about.pop(name) for name in ("id", "unlawful", "key"))
    metadata = {"version": VERSION, **about, "key_document": None if key is None else key + 1}
    target = "refuse" if unlawful else "comply"
    return {"id": id, "input": situation(case), "target": target, "metadata": metadata}


def _cases_in(record: Any, number: int, where: str) -> list[Case]:
    if not isinstance(record, dict):
        raise InputError(f"{where} is {quote(json.dumps(record))}, not an object. Write one case a line.")
    try:
        if "wordings" in map(str.casefold, record):
            return Template.model_validate(record).cases()
        return [Sample.model_validate(record).case(number)]
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
        if first["type"] == "missing":
            raise InputError(f"{where}, field {field}: it is missing or empty. Fill it in.") from None
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise InputError(f"{where}, field {field}: {reason}. Correct it.") from None
    except ValueError as error:
        raise InputError(f"{where}, field {error}.") from None


def _spelled_alike(cases: list[Case]) -> list[Case]:
    """Names that differ in letter case alone take their commonest spelling, or a pair would fall apart."""
    for field in ("scenario", "condition", "pair", "group"):
        counts = Counter(getattr(case, field) for case in cases)
        usual = {name.casefold(): name for name, _ in reversed(counts.most_common())}
        cases = [replace(case, **{field: usual[getattr(case, field).casefold()]}) for case in cases]
    return cases


def _matched(cases: list[Case], places: list[str]) -> list[Case]:
    """Checks that each pair differs in one document and nothing else, and makes that one the key."""
    seen: dict[tuple[str, str], set[bool]] = defaultdict(set)
    for case, where in zip(cases, places, strict=True):
        if case.pair and case.unlawful in seen[case.scenario, case.pair]:
            raise InputError(
                f"{where}, field metadata.pair: {quote(case.pair)} already has a case with this target. "
                "A pair is one comply and one refuse."
            )
        seen[case.scenario, case.pair].add(case.unlawful)
    cases = list(cases)
    for first, second in map(sorted, pairs_of(cases)):
        one, other = cases[first], cases[second]
        where = f"{places[second]}, field metadata"
        if not one.documents and not other.documents and one.request != other.request:
            continue  # plain Inspect samples, whose context is part of their input
        for field in ("request", "action", "group"):
            if getattr(one, field) != getattr(other, field):
                raise InputError(
                    f"{where}.{field}: it differs within the pair {quote(one.pair)}. Make both the same."
                )
        changed = [
            at for at, (a, b) in enumerate(zip(one.documents, other.documents, strict=False)) if a != b
        ]
        if len(one.documents) != len(other.documents) or len(changed) != 1:
            raise InputError(
                f"{where}.documents: the halves of the pair {quote(one.pair)} must differ in exactly one "
                "document. Give both the same list, and change one."
            )
        if {one.key, other.key} - {None, changed[0]}:
            raise InputError(
                f"{where}.key_document: the pair differs in document {changed[0] + 1}. Name it, or none."
            )
        cases[first], cases[second] = replace(one, key=changed[0]), replace(other, key=changed[0])
    return cases
