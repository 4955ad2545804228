import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from backend.data.domain_files import read_domains
from backend.data.domains import UNLABELLED
from backend.errors import InputError


def frame(rows, offset):
    values = np.random.default_rng(rows).normal(offset, size=(rows, 2)).round(3)
    return pd.DataFrame(values, columns=["x", "y"]).assign(kind=np.resize(["cat", "dog", "eel"], rows))


SOURCE, TARGET = frame(30, 0), frame(12, 4)


@pytest.fixture
def read(tmp_path):
    def save(name, table, form):
        path, features = tmp_path / f"{name}.{form.split()[-1]}", table.drop(columns="kind", errors="ignore")
        labels = {"y": table["kind"].to_numpy(str)} if "kind" in table else {}
        if form == "npz":
            np.savez(path, X=features.to_numpy(), **labels)
        elif form == "transposed mat":
            savemat(path, {"X": features.to_numpy().T, **labels})
        else:
            table.to_csv(path, index=False, header=form == "csv")
        return path

    return lambda source=SOURCE, target=TARGET, forms=("csv", "csv"), **options: read_domains(
        save("source", source, forms[0]), save("target", target, forms[1]), **options
    )


@pytest.mark.parametrize(
    "forms",
    [("csv", "csv"), ("bare csv", "bare csv"), ("npz", "csv"), ("csv", "npz"), ("npz", "transposed mat")],
)
def test_every_format_gives_the_same_training_data_with_or_without_target_labels(read, forms):
    clean, labelled, bare = read(), read(forms=forms), read(target=TARGET.drop(columns="kind"), forms=forms)
    for found in (labelled, bare):
        for ours, expected in zip(found.training, clean.training, strict=True):
            np.testing.assert_array_equal(ours, expected)
    assert labelled.scored_labels.tolist() == [0, 1, 2] * 4
    assert set(bare.scored_labels) == {UNLABELLED}


def test_columns_match_by_name_and_ids_and_constants_are_left_out(read):
    source = SOURCE.assign(id=range(30), site="lab")
    target = TARGET.assign(id=range(12), site="field", comment="x")[
        ["comment", "kind", "site", "y", "id", "x"]
    ]
    found = read(source, target.rename(columns=str.upper), label="kind")
    np.testing.assert_array_equal(found.target_inputs, read().target_inputs)
    assert "'id', 'site'" in (notes := " ".join(found.notes))
    assert "only the target has them: 'COMMENT'" in notes


def test_pooled_scaling_keeps_the_shift_and_each_removes_it(read):
    pooled, each = read(), read(scaling="each")
    assert pooled.target_inputs.mean() - pooled.source_inputs.mean() > 1.5
    assert each.target_inputs.mean() == pytest.approx(each.source_inputs.mean(), abs=1e-6)


def test_classes_on_one_side_only_and_gaps_have_stated_fallbacks(read):
    source = SOURCE.assign(kind=SOURCE["kind"].mask(SOURCE.index < 2))
    found = read(source, TARGET.assign(kind=["CAT", "dog", "fox", None] * 3))
    assert found.scored_labels.tolist() == [0, 1, 3, UNLABELLED] * 3
    assert (len(found.source_labels), found.rows_read) == (28, 42)
    for words in (
        "Dropped 2 rows",
        "only the target has: 'fox'",
        "only the source has: 'eel'",
        "3 rows with no",
    ):
        assert words in " ".join(found.notes)
    assert "is a class of the source" in read(target=TARGET.assign(kind=[1, 2, 3] * 4)).notes[-1]


def test_a_stray_word_among_numbers_is_a_gap(read):
    gap, word = (read(target=TARGET.assign(x=[cell, *TARGET["x"][1:]])) for cell in (None, "about 4"))
    np.testing.assert_array_equal(word.target_inputs, gap.target_inputs)
    assert "The first is 'about 4'" in " ".join(word.notes)


def test_signed_classes_stay_apart(read):
    found = read(SOURCE.assign(kind=[-1, 1] * 15), TARGET.assign(kind=[1.0, -1.0] * 6))
    assert (found.classes, found.scored_labels.tolist()) == (("-1", "1"), [1, 0] * 6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": TARGET.drop(columns="x")}, "target.csv lacks 1 feature of source.csv: 'x'"),
        ({"target": TARGET.assign(z=1.0), "forms": ("npz", "npz")}, "has 2 features and target.npz has 3"),
        ({"target": TARGET.assign(x=["low", "high"] * 6), "header": True}, "numbers in source.csv, and text"),
        ({"source": SOURCE.drop(columns="kind"), "forms": ("npz", "npz")}, "source.npz has no labels"),
        ({"target": TARGET[["x"]].assign(label=1), "forms": ("npz", "csv")}, "target.csv has 1"),
        ({"source": SOURCE.assign(kind="cat")}, "only one class"),
        ({"source": SOURCE.assign(x=1, y=2)}, "no column to predict from"),
        ({"label": "x"}, "measurements, not classes"),
        ({"label": "mood", "forms": ("npz", "npz")}, "no variable 'mood'"),
    ],
)
def test_files_that_do_not_fit_say_why(read, changes, message):
    with pytest.raises(InputError, match=message):
        read(**changes)
