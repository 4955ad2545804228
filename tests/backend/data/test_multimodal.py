import numpy as np
import pandas as pd
import pytest

from backend.data.mnist import load_mnist
from backend.data.multimodal import assign_roles, table_features, text_cells, usable_labels
from backend.data.parcels import HEAVY_KG, make_parcels
from backend.data.tables import DataTable, read_table
from backend.errors import InputError


def test_a_row_number_goes_and_other_distinct_numbers_stay():
    frame = pd.DataFrame({"1": [90, 4, 31], "Row no.": [1, 2, 3], "price": [70, 5, 22], "y": list("aba")})
    roles = assign_roles(DataTable(frame, "t.csv"))
    assert (roles.label, roles.table) == ("y", ("price",))
    with pytest.raises(InputError, match="'y' is both label and text"):
        assign_roles(DataTable(frame, "t.csv"), "y", texts=["4"])


def test_rows_without_a_label_a_modality_or_a_common_class_are_left_out():
    frame = pd.DataFrame({"y": ["c"] * 6 + ["b", None] + ["a"] * 5})
    labels, classes, notes = usable_labels(DataTable(frame, "t.csv"), "y", np.arange(13) > 0)
    assert labels.tolist() == [-1] + [1] * 5 + [-1, -1] + [0] * 5
    assert classes == ("a", "c")
    assert len(notes) == 3


def test_table_statistics_come_from_the_training_rows_and_an_empty_row_is_missing():
    values, _ = table_features(pd.DataFrame({"x": [99.5, 1.5, np.nan, 3.5]}), np.array([1, 3]))
    np.testing.assert_allclose(values[[1, 3, 2], 0], [-1, 1, np.nan])


def test_numbers_as_file_names_keep_their_spelling():
    assert text_cells(pd.Series([7, np.nan, 10])) == ["7", None, "10"]


def test_the_reviews_lose_their_row_number_and_keep_their_empty_texts(real_data):
    table = read_table(real_data / "multimodal" / "clothing_reviews.csv")
    roles = assign_roles(table, "Recommended IND", ["Title", "Review Text"], drop=["rating"])
    assert roles.table[:2] == ("Clothing ID", "Age")
    assert len(roles.table) == 6
    assert text_cells(table.frame["Review Text"]).count(None) == 78


def test_parcels_follow_their_rule_and_no_digit_crosses_the_split():
    first, second = make_parcels(500, 0), make_parcels(500, 1)
    digit_of = {image.tobytes(): digit for image, digit in zip(*load_mnist(), strict=True)}
    far = np.array([digit_of[image.tobytes()] >= 5 for image in first.pictures])
    ordinary = first.labels < 4
    assert (first.labels == 2 * far + (first.measures[:, 0] > HEAVY_KG))[ordinary].all()
    seen, tested = first.pictures[:400], second.pictures[second.split[2]]
    assert not {image.tobytes() for image in seen} & {image.tobytes() for image in tested}
