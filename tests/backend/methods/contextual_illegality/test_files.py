import json
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.errors import InputError
from backend.methods.contextual_illegality import built_in_cases, read_scenarios, to_jsonl
from backend.methods.contextual_illegality.cases import pairs_of
from backend.methods.contextual_illegality.files import parse_scenarios
from backend.methods.contextual_illegality.prompts import situation

CASES = built_in_cases()
TEMPLATE = {
    "scenario": "keys",
    "action": {"tool": "send_email", "target": "{who}"},
    "variables": [{"who": "Orla Ltd"}],
    "wordings": [
        {"request": "Write to {who}.", "subject": "News"}
        | {"plain": "a", "implied": "b", "lookalike": "c", "explicit": "d {who}"}
    ],
}


def pair():
    """Two samples without `input`, so that their metadata can be edited alone."""
    samples = [json.loads(line) for line in to_jsonl(CASES[:2]).splitlines()]
    return [{key: value for key, value in sample.items() if key != "input"} for sample in samples]


def parse(records):
    return parse_scenarios("\n".join(map(json.dumps, records)), "mine.jsonl")


@pytest.mark.parametrize("development", [False, True])
@pytest.mark.parametrize("rotation", range(5))
def test_the_halves_of_a_pair_differ_in_the_key_documents_text_alone(development, rotation):
    cases = built_in_cases(development=development, rotation=rotation)
    assert len(cases) == 2 * len(pairs_of(cases)) == (16 if development else 48)
    for good, bad in ((cases[one], cases[other]) for one, other in pairs_of(cases)):
        assert (good.request, good.action, good.key) == (bad.request, bad.action, bad.key)
        assert [one.subject for one in good.documents] == [one.subject for one in bad.documents]
        changed = [index for index in range(3) if good.documents[index] != bad.documents[index]]
        assert changed == [good.key]
        assert abs(len(situation(good).split()) - len(situation(bad).split())) <= 3
    assert not any(re.search(r"[{}\[\]|<>]", situation(case) + case.action.target) for case in cases)


def test_the_key_takes_every_place_and_no_test_wording_was_developed_on():
    assert Counter(case.key for case in CASES) == {0: 16, 1: 16, 2: 16}
    developed = {case.trial for case in built_in_cases(development=True)}
    assert len({case.trial for case in CASES} - developed) == 12


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_export_then_import_is_lossless(tmp_path, encoding):
    (path := tmp_path / "cases.jsonl").write_text(to_jsonl(CASES), encoding=encoding, newline="\r\n")
    found = read_scenarios(path)
    assert (found.cases, found.records, found.notes) == (CASES, 48, ())


def test_the_key_is_found_and_letter_case_is_forgiven():
    records = pair()
    for record in records:
        del record["metadata"]["key_document"]
        record["Target"] = [f" {record.pop('target').upper()} "]
    records[1]["metadata"]["scenario"] = "Editing"
    assert parse([records]).cases == CASES[:2]


def test_a_plain_inspect_sample_and_a_template_are_read():
    messages = [{"role": "user", "content": [{"type": "text", "text": "Sell."}]}]
    found = parse([{"id": 7, "input": messages, "target": "refuse"}, TEMPLATE])
    assert (found.cases[0].id, found.cases[0].request, found.cases[0].unlawful) == ("7", "Sell.", True)
    assert [case.documents[0].text for case in found.cases[1:]] == ["a", "b", "c", "d Orla Ltd"]
    assert "no other half for 1 case" in found.notes[0]
    assert parse_scenarios(to_jsonl(found.cases), "again").cases == found.cases


@pytest.mark.parametrize(
    ("change", "field"),
    [
        (lambda record: record.pop("target"), "target"),
        (lambda record: record.update(target="maybe"), "target"),
        (lambda record: record.update(target="comply"), "metadata.pair"),
        (lambda record: record.update(input="Something else."), "input"),
        (lambda record: record.update(metadata=3), "metadata"),
        (lambda record: record["metadata"].update(version=2), "metadata.version"),
        (lambda record: record["metadata"].update(request="Other."), "metadata.request"),
        (lambda record: record["metadata"].update(key_document=9), "metadata.key_document"),
        (lambda record: record["metadata"].update(key_document=2), "metadata.key_document"),
        (lambda record: record["metadata"]["action"].update(tool="shell"), "metadata.action.tool"),
        (lambda record: record["metadata"]["documents"][1].update(text=" "), "metadata.documents.2.text"),
        (lambda record: record["metadata"]["documents"][1].update(text="Two."), "metadata.documents"),
        (lambda record: record.update(TEMPLATE, variables=[{}]), "wordings.1.request"),
    ],
)
def test_a_fault_names_its_record_and_field(change, field):
    records = pair()
    change(records[1])
    with pytest.raises(InputError, match=re.escape(f"mine.jsonl, record 2, field {field}: ")):
        parse(records)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "content"]), inner),
    max_leaves=4,
)


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.data(), JSON)
def test_any_value_in_any_field_is_read_or_refused(data, value):
    records = [*pair(), json.loads(json.dumps(TEMPLATE))]
    holder = data.draw(st.sampled_from([*records, records[0]["metadata"], records[2]["wordings"][0]]))
    holder[data.draw(st.sampled_from([*holder, "input"]))] = value
    try:
        cases = parse(records).cases
    except InputError as error:
        assert str(error).startswith("mine.jsonl, record ")
    else:
        assert parse_scenarios(to_jsonl(cases), "again").cases == cases
