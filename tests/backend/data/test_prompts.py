import codecs
import csv
import io
import json
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.data.prompts import read_prompts
from backend.errors import InputError

TEXTS = ("a café, at night", 'a sign that says "open"', "two red circles", "two red circles", "007")
TASKS = ("scene", "text", "counting", "counting", "text")
RECORDS = [
    {"tag": task, "include": [{"class": "sign", "count": 1}], "prompt": text}
    for text, task in zip(TEXTS, TASKS, strict=True)
]


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def table(rows, separator=","):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    return file.getvalue()


TAGGED = {
    "geneval.jsonl": json_lines(RECORDS),
    "records.json": json.dumps(RECORDS, indent=2),
    "shouted.JSONL": json_lines({key.upper(): value for key, value in r.items()} for r in RECORDS),
    "misnamed.txt": json_lines(RECORDS),
    "table.csv": table([("Prompt", "Tag"), *zip(TEXTS, TASKS, strict=True)]),
    "semicolons.CSV": table([("tag", "prompt"), *zip(TASKS, TEXTS, strict=True)], ";"),
    "excel.txt": table([("Category", "Prompt"), *zip(TASKS, TEXTS, strict=True)], "\t"),
}
PLAIN = {
    "lines.txt": "\n".join(TEXTS) + "\n",
    "list.json": json.dumps(TEXTS, indent=1),
    "wrapped.json": json.dumps({"prompts": TEXTS}),
    "column.csv": table([["prompt"], *([text] for text in TEXTS)]),
    "unquoted.csv": "prompt\n" + "\n".join(TEXTS),
    "wrapped.csv": "My prompts\n\n" + table([["Prompt"], *([text.replace(" ", "\n", 1)] for text in TEXTS)]),
    "remark.json": "// mine\n" + json.dumps([text + "\0" for text in TEXTS]),
    "numbered.txt": "# my list\n" + "".join(f"{n}. {text}\n" for n, text in enumerate(TEXTS, 1)),
}
SAVES = {
    "clean": str.encode,
    "bom and crlf": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "blank lines": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
}


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("name", TAGGED | PLAIN)
def test_every_format_gives_the_same_prompts_however_it_is_saved(name, save, saved):
    prompts = read_prompts(saved(name, SAVES[save]((TAGGED | PLAIN)[name])))
    assert prompts.texts == TEXTS
    assert prompts.tasks == (TASKS if name in TAGGED else (None,) * len(TEXTS))


def test_one_geneval_record_is_one_prompt(saved):
    prompts = read_prompts(saved("metadata.jsonl", json_lines(RECORDS[:1])))
    assert (prompts.texts, prompts.tasks, prompts.notes) == (TEXTS[:1], TASKS[:1], ())


def test_what_is_skipped_gets_a_note(saved):
    records = [{"prompt": "a cat"}, {"prompt": " "}, {"tag": "colors"}, {"Prompt": "a dog", "tag": "Pets."}]
    prompts = read_prompts(saved("gaps.jsonl", json_lines(records)))
    assert (prompts.texts, prompts.tasks) == (("a cat", "a dog"), (None, "pets"))
    assert prompts.notes == ("Skipped 2 records with no prompt, first record 2.",)

    prompts = read_prompts(saved("comments.txt", "# animals\n#sunset over a lake\n2 cats\n"))
    assert prompts.texts == ("#sunset over a lake", "2 cats")
    assert "'# animals'" in prompts.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.txt", "", "is empty"),
        ("blank.txt", " \r\n\n", "is empty"),
        ("none.json", "[]", "holds no prompt"),
        ("header.csv", "prompt\n", "holds no prompt"),
        ("comments.txt", "# nothing yet\n", "holds no prompt"),
        ("noise.txt", bytes(range(256)) * 4, "binary data"),
        ("picture.txt", b"\x89PNG\r\n", "PNG image"),
        ("cut.jsonl", TAGGED["geneval.jsonl"][:-9], "truncated"),
        ("cut.json", PLAIN["list.json"][:-9], "truncated"),
        ("cut.csv", 'prompt\n"a cat, asleep"\n"a dog, aw', "truncated"),
        ("other.jsonl", '{"title": "a cat"}\n{"title": "a dog"}', "no column or key named 'prompt'.*'title'"),
        ("other.csv", "age,job\n31,cook\n", "no column or key named 'prompt'.*'age'"),
    ],
)
def test_a_bad_file_is_refused_by_name(name, content, message, saved):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_prompts(saved(name, content))


def test_the_limit_holds(saved, monkeypatch):
    path = saved("lines.txt", PLAIN["lines.txt"])
    monkeypatch.setenv("LIVEPAPER_MAX_PROMPTS", "5")
    assert len(read_prompts(path).texts) == 5
    monkeypatch.setenv("LIVEPAPER_MAX_PROMPTS", "4")
    with pytest.raises(InputError, match=r"has 5 prompts.*LIVEPAPER_MAX_PROMPTS"):
        read_prompts(path)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(data=st.data(), name=st.sampled_from(sorted(TAGGED | PLAIN)))
def test_a_damaged_file_gives_prompts_or_a_message(data, name, saved, damage):
    path = saved(name, data.draw(damage((TAGGED | PLAIN)[name].encode())))
    with suppress(InputError):
        prompts = read_prompts(path)
        assert len(prompts.texts) == len(prompts.tasks) > 0
        assert all(text and text == text.strip() for text in prompts.texts)


def test_genevals_two_files_hold_the_same_553_prompts(real_data):
    metadata = read_prompts(real_data / "text_to_image" / "geneval_evaluation_metadata.jsonl")
    lines = read_prompts(real_data / "text_to_image" / "geneval_generation_prompts.txt")
    assert metadata.texts == lines.texts
    assert metadata.notes == lines.notes == ()
    assert set(lines.tasks) == {None}
    assert Counter(metadata.tasks) == {
        "single_object": 80,
        "two_object": 99,
        "counting": 80,
        "colors": 94,
        "position": 100,
        "color_attr": 100,
    }


@pytest.mark.parametrize("text", ['["a cat", NaN]', '{"prompt": "a cat", "tag": NaN}\n{"prompt": NaN}'])
def test_a_gap_that_python_wrote_as_nan_is_no_prompt(text, tmp_path):
    (path := tmp_path / "gaps.json").write_text(text)
    found = read_prompts(path)
    assert (found.texts, found.tasks) == (("a cat",), (None,))
