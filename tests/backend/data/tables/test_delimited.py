import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from backend.data.tables import preview_table, read_table
from backend.errors import InputError

HEADER = "site,age,income,note\n"
BODY = 'north,31,1200.5,"fine, thanks"\nsouth,45,-80.25,Zoë\nnorth,28,31000.0,ok\nsouth,52,7.5,ok\n'
CLEAN = HEADER + BODY


def rewritten(text=CLEAN, **dialect):
    csv.writer(file := io.StringIO(), **dialect).writerows(csv.reader(io.StringIO(text)))
    return file.getvalue()


MESSY = {
    "semicolons": rewritten(delimiter=";"),
    "tabs": rewritten(delimiter="\t"),
    "pipes": rewritten(delimiter="|"),
    "spaces": rewritten(delimiter=" "),
    "all quoted": rewritten(quoting=csv.QUOTE_ALL),
    "padded quotes": rewritten(quoting=csv.QUOTE_ALL).replace('","', '"  ,  "'),
    "sep line": "sep=;\n" + rewritten(delimiter=";"),
    "utf-16": rewritten(delimiter="\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("ë", "e\u0308"),
    "title": "Survey of 2020, final\n\n" + CLEAN,
    "padded title": "Survey,,,\nExported,2020,,\n,,,\n" + CLEAN,
    "many titles": "Survey\nof\nall\nthe\nfour\nsites\n" + CLEAN,
    "group names": "Place,Person,Person,Other\n" + CLEAN,
    "units": HEADER + ",years,EUR,\n" + BODY,
    "no units": HEADER + ",-,-,\n" + BODY,
    "comments": "# by, hand\n" + CLEAN.replace("\nnorth,28", "\n# later\nnorth,28"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,\n  \n"),
    "blank columns": "".join(f",{line.replace(',', ',,', 1)},,\n" for line in CLEAN.splitlines()),
    "trailing separator on data": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator on header": HEADER.replace("\n", ",\n") + BODY,
    "repeated header": CLEAN.replace("\nnorth,28", f"\n\ufeff{HEADER}north,28"),
    "totals": CLEAN + "Total,156,32127.75,\n",
    "footer": CLEAN + "\nSource: a survey\n",
    "markdown rule": rewritten(HEADER + "---,---,---,---\n" + BODY, delimiter="|"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "decimal commas": rewritten(delimiter=";").replace(".", ",").replace("31000", "31.000"),
    "thousands": CLEAN.replace("1200.5", '"1,200.5"').replace("31000.0", "31\u00a0000"),
    "accountancy": CLEAN.replace("-80.25", "($80.25)").replace("7.5", "$7.50"),
}


@pytest.mark.parametrize("form", MESSY)
def test_a_messy_file_reads_like_the_clean_one(form, saved):
    path, expected = saved("messy.csv", MESSY[form]), pd.read_csv(io.StringIO(CLEAN))
    assert_frame_equal(read_table(path).frame, expected)
    assert_frame_equal(preview_table(path, rows=2).frame, expected.head(2))


@pytest.mark.parametrize("form", ["title", "units", "comments", "repeated header", "totals", "footer"])
def test_a_skipped_line_is_reported(form, saved):
    assert any(note.startswith("Skipped") for note in read_table(saved("messy.csv", MESSY[form])).notes)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (BODY, None),
        ("1,2,3\n4,5,6\n7,8,9\n", None),
        ("?,5,a\n3,4,b\n1,2,a\n", None),
        ("red,small\nblue,large\nred,large\n", None),
        ("Where is the card I ordered\nI would like a refund\nPlease tell me how to pay you\n", None),
        ("#fun,1\n#sad,0\nplain,1\n#fun,0\n", None),
        ("colour,size\nblue,large\nred,large\n", ["colour", "size"]),
        ("Survey,\ncolour,size\nblue,large\nred,large\n", ["colour", "size"]),
        ("1,a;b\n2,c;d\n3,e;f\n", None),
        ("Exported,today\nBy,me\n\nx,y\n1,2\n3,4\n5,6\n", ["x", "y"]),
        ("Exported,today\nYear,2020\nBy,me\n\nname,y\na,2\nb,4\nc,6\nd,7\n", ["name", "y"]),
        ("name,y\na,1\n\nb,unknown\nc,6\nd,7\ne,8\n", ["name", "y"]),
        ("value\n1\n2\n", ["value"]),
        ("city\nNew York\nRome\nRio de Janeiro\n", ["city"]),
        ("country,2019,2020\nPeru,1.5,2.5\nChad,3,4\n", ["country", "2019", "2020"]),
        ("region,2019 sales\nPeru,1.5\nChad,3\n", ["region", "2019 sales"]),
        ("label,400.5,410,450\n1,0.1,0.5,0.2\n0,0.3,0.2,0.1\n", ["label", "400.5", "410", "450"]),
        ("0,1,2\n0.5,1.5,7\n0.25,3.5,8.5\n", ["0", "1", "2"]),
        ("#,name\n1,a\n2,b\n", ["#", "name"]),
        ("# a b\n1 2\n3 4\n", ["a", "b"]),
        ('"a" "b"\n"1" 5 "x y"\n"2" 6 "z"\n', ["1", "a", "b"]),
        ("a,a,,a (2),3\nx,2,3,4,b\n", ["a", "a (3)", "3 (2)", "a (2)", "3"]),
    ],
)
def test_the_header_is_guessed_and_the_guess_reported(text, names, saved):
    table = read_table(saved("a.csv", text))
    if names is None:
        assert list(table.frame) == [str(number + 1) for number in range(table.frame.shape[1])]
        assert len(table.frame) == text.count("\n")
    else:
        assert list(table.frame) == names
    assert any(("is a header" if names else "no header") in note for note in table.notes)


def test_the_caller_can_overrule_the_guess(saved):
    assert read_table(saved("a.csv", CLEAN), header=False).frame.shape == (5, 4)
    assert list(read_table(saved("a.csv", "7,3\n1,2\n"), header=True).frame) == ["7", "3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "north,1\n" + BODY, "line 6, has 2 cells where most lines have 4"),
        (CLEAN + "north,1,2,a,b\n", "line 6, has 5 cells"),
        (CLEAN + "nor", "line 6, has 1 cell.*truncated"),
        (CLEAN.replace("Zoë", '"two\nlines"') + "north,1\n", "line 7,"),
        ("north,1\n" + BODY, "line 1, has 2 cells"),
        ("site,age,income\n" + BODY, "line 1, has 3 cells"),
        (CLEAN + 'north,1,2,"cut he', "inside a quoted cell"),
        (HEADER, "no rows"),
        ((CLEAN + "north,1,2,a,b\n").replace("\n", ",\n"), "line 6,"),
    ],
)
def test_rows_are_never_lost_silently(text, cause, saved):
    with pytest.raises(InputError, match=cause):
        read_table(saved("a.csv", text))


def test_a_row_that_may_be_shifted_is_reported(saved):
    assert "first on line 6" in read_table(saved("a.csv", CLEAN + "north,1,2,5,\n")).notes[0]


def test_padding_inside_quotes_does_not_open_a_cell(saved):
    frame = read_table(saved("a.csv", 'a,b\n"x  ","\ny"\n')).frame
    assert frame.to_numpy().tolist() == [["x", "y"]]


def test_stray_quotes_swallow_no_rows(saved):
    sentences = ['"Opens', "plain", 'closes"', 'a 5" disk', '"Title" is good']
    table = read_table(saved("a.tsv", "".join(f"{sentence}\t1\n" for sentence in sentences)))
    assert table.frame["1"].tolist() == sentences


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.integers(-(10**9), 10**9),
            st.text('ab é,;|"\n#', max_size=8).map(lambda text: f"{text}z".strip()),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
        max_size=8,
        unique_by=lambda row: "".join(row[1].split()),
    ),
    delimiter=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_whatever_the_csv_module_writes_is_read_back(saved, rows, delimiter, quoting):
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(
        [("n", "text", "x"), *rows]
    )
    frame = read_table(saved("a.csv", file.getvalue())).frame
    assert list(frame) == ["n", "text", "x"]
    assert list(frame.itertuples(index=False, name=None)) == rows


def test_a_preview_reads_only_the_start(saved):
    path = saved("long.csv", HEADER + BODY * 30_000 + "a broken line\n")
    assert preview_table(path, rows=3).frame["age"].tolist() == [31, 45, 28]
    with pytest.raises(InputError, match="line 120,002"):
        read_table(path)


def test_a_preview_shows_a_column_that_fills_up_late(saved):
    path = saved("late.csv", "5,,7\n" * 3000 + "5,6,7\n")
    assert list(preview_table(path).frame) == list(read_table(path).frame) == ["1", "2", "3"]
    assert np.isnan(preview_table(path).frame["2"]).all()
