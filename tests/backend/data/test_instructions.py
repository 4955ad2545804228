import codecs
import csv
import io
import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.data.instructions import Instruction, read_instructions
from backend.errors import InputError

ROWS = [
    ("What should I cook, tonight?", "I am a vegetarian."),
    ('Fix this:\n    print("café")', "I teach; keep it short."),
    ("007", ""),
]
EXPECTED = tuple(Instruction(*row) for row in ROWS)


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def table(rows, separator=","):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    return file.getvalue()


def chat(prompt, context):
    turns = [("system", context), ("user", prompt), ("assistant", "Yes."), ("user", "Thanks.")]
    return {"messages": [{"role": role, "content": text} for role, text in turns]}


FILES = {
    "plain.csv": table([("prompt", "context"), *ROWS]),
    "titled.csv": "My users\n\n" + table([("User context", "Question"), *(row[::-1] for row in ROWS)], ";"),
    "excel.txt": table([("Instruction", "PERSONA"), *ROWS], "\t"),
    "lines.jsonl": json_lines({"prompt": p} | ({"context": c} if c else {}) for p, c in ROWS),
    "wrapped.json": json.dumps({"data": [{"query": p, "profile": c} for p, c in ROWS]}, indent=1),
    "chats.jsonl": json_lines(chat(*row) for row in ROWS),
}
SAVES = {
    "clean": str.encode,
    "bom and crlf": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_records_however_it_is_saved(name, saved):
    for save in SAVES.values():
        assert read_instructions(saved(name, save(FILES[name]))).records == EXPECTED


def test_parquet_gives_the_same_records(tmp_path):
    pd.DataFrame(ROWS, columns=["prompt", "context"]).to_parquet(tmp_path / "rows.parquet")
    assert read_instructions(tmp_path / "rows.parquet").records == EXPECTED


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lines.txt", "Why, then?\nHow so?\n"),
        ("column.csv", "Question\nWhy, then?\nHow so?\n"),
        ("list.json", '["Why, then?", "How so?"]'),
    ],
)
def test_prompts_need_no_context(name, content, saved):
    assert read_instructions(saved(name, content)).records == (
        Instruction("Why, then?"),
        Instruction("How so?"),
    )


def test_columns_can_be_chosen_or_have_no_names(saved):
    path = saved("odd.csv", table([("who", "ask"), *(row[::-1] for row in ROWS)]))
    assert read_instructions(path, prompt="Ask", context="1").records == EXPECTED
    with pytest.raises(InputError, match="chosen twice"):
        read_instructions(path, prompt="ask", context="2")
    assert read_instructions(saved("bare.csv", table(ROWS)), header=False).records == EXPECTED


def test_an_input_joins_its_instruction_and_a_blank_record_gets_a_note(saved):
    records = [{"instruction": "Translate.", "input": "Hallo"}, {"output": "?"}, {"Instruction": "Sing."}]
    read = read_instructions(saved("alpaca.jsonl", json_lines(records)))
    assert [record.prompt for record in read.records] == ["Translate.\n\nHallo", "Sing."]
    assert read.notes == ("Skipped 1 record with no prompt, first record 2.",)


@pytest.mark.parametrize(
    ("options", "answers"),
    [
        (["A)2", "B) 0", "C)7"], ["b", "(C)"]),
        ("2\n0\n7", ["0", "7"]),
        (["2", "0", "7"], [1, 2]),  # 2 is also an option, but 1 is not, so both are positions
        ({"text": ["2", "0", "7"], "label": ["A", "B", "C"]}, ["B", "C"]),
    ],
)
def test_a_choice_becomes_a_letter(options, answers, saved):
    records = [{"question": "Which?", "choices": options, "answer": answer} for answer in answers]
    read = read_instructions(saved("choices.jsonl", json_lines(records))).records
    assert [record.answer for record in read] == ["B", "C"]
    assert read[0].text == "Which?\nA) 2\nB) 0\nC) 7"


@pytest.mark.parametrize(
    "answers", ["1.250 2,5 −4 many", "1,250 2.50 (4) many", "1.25E+03 2.5 -4.0 many", "$1250 $2.5 -$4 many"]
)
def test_a_number_is_read_however_it_is_spelled(answers, saved):
    path = saved("sums.csv", table([("question", "answer"), *zip("abcd", answers.split(), strict=True)], ";"))
    assert [record.answer for record in read_instructions(path).records] == ["1250", "2.5", "-4", "many"]


@pytest.mark.parametrize("names", ["A,B,C", "Option A,option_b,OptionC", "choice1,choice2,choice3"])
def test_each_option_may_have_a_column_and_other_columns_are_named(names, saved):
    read = read_instructions(
        saved("quiz.csv", f"question,{names},answer,topic\nHow?,x,,z,C,t\nWhy?,x,y,,b,t\n")
    )
    assert read.records == (
        Instruction("How?", options=("x", "", "z"), answer="C"),
        Instruction("Why?", options=("x", "y"), answer="B"),
    )
    assert read.unused == ("topic",)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.txt", "", "is empty"),
        ("header.csv", "prompt,context\n", "no prompt|no rows|no data"),
        ("cut.jsonl", FILES["lines.jsonl"][:-9], "truncated"),
        ("other.csv", "age,job\n31,cook\n", "no column or key named 'prompt'.*'age'"),
        ("wrong.jsonl", '{"question": "?", "options": ["x", "y"], "correct": "E"}', "record 1.*'E'"),
    ],
)
def test_a_bad_file_is_refused_by_name(name, content, message, saved):
    with pytest.raises(InputError, match=f"{name}.*({message})"):
        read_instructions(saved(name, content))


def test_the_limit_holds(saved, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_MAX_PROMPTS", "2")
    with pytest.raises(InputError, match=r"has 3 prompts.*LIVEPAPER_MAX_PROMPTS"):
        read_instructions(saved("plain.csv", FILES["plain.csv"]))


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(data=st.data(), name=st.sampled_from(sorted(FILES)))
def test_a_damaged_file_gives_records_or_a_message(data, name, saved, damage):
    path = saved(name, data.draw(damage(FILES[name].encode())))
    with suppress(InputError):
        records = read_instructions(path).records
        assert records
        assert all(record.prompt == record.prompt.strip() != "" for record in records)


def test_gsm8k_and_aqua_are_read_as_published(real_data):
    sums = read_instructions(real_data / "text" / "gsm8k_test_first400.jsonl")
    assert len(sums.records) == 400
    assert [record.answer for record in sums.records[:3]] == ["18", "3", "70000"]
    assert all(record.answer.isdecimal() for record in sums.records)

    choices = read_instructions(real_data / "text" / "aqua_rat_dev.jsonl")
    assert (len(choices.records), choices.notes) == (254, ())
    assert choices.records[1].options == ("100 m", "150 m", "200 m", "250 m", "300 m")
    assert {record.answer for record in choices.records} == set("ABCDE")


def test_a_gap_that_python_wrote_as_nan_is_no_text(tmp_path):
    records = [{"prompt": "Why?", "context": float("nan"), "answer": "nan"}, {"prompt": float("nan")}]
    (path := tmp_path / "gaps.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert read_instructions(path).records == (Instruction("Why?", answer="nan"),)
