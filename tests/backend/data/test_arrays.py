import io
import zipfile
from contextlib import suppress

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse
from scipy.io import savemat

from backend.data.arrays import read_arrays
from backend.errors import InputError

X = np.arange(15.0).reshape(5, 3)
Y = np.array([1, 2, 1, 3, 2])
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=25)


def encoded(kind, **variables):
    file = io.BytesIO()
    if kind == "hdf.mat":  # as MATLAB's -v7.3 writes it
        with h5py.File(file, "w", userblock_size=512) as hdf:
            for name, values in variables.items():
                hdf[name] = np.atleast_2d(values).T
        return b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + file.getvalue()[128:]
    if kind.endswith("mat"):
        savemat(
            file, variables, do_compression=kind == "packed.mat", format="4" if kind == "old.mat" else "5"
        )
    else:
        (np.savez_compressed if kind == "packed.npz" else np.savez)(file, **variables)
    return file.getvalue()


@pytest.fixture(scope="module")
def read(saved):
    return lambda kind, options=None, **variables: read_arrays(
        saved(kind, encoded(kind, **variables)), **options or {}
    )


@seeded
@given(
    st.data(), st.sampled_from(["plain.npz", "packed.npz", "plain.mat", "packed.mat", "old.mat", "hdf.mat"])
)
def test_any_matrix_and_its_labels_come_back(read, data, kind):
    shapes = arrays.array_shapes(min_dims=2, max_dims=2, max_side=6)
    features = data.draw(arrays.arrays(st.sampled_from(["u1", "i4", "f4", "f8"]), shapes))
    labels = data.draw(arrays.arrays("i2", len(features)))
    found = read(kind, fts=features, labels=labels)
    np.testing.assert_array_equal(found.features, np.where(np.isinf(features), np.nan, features))
    np.testing.assert_array_equal(found.labels, labels)


@pytest.mark.parametrize("kind", ["plain.npz", "packed.npz", "packed.mat"])
@seeded
@given(st.data())
def test_a_damaged_file_is_refused_or_gives_the_true_features(saved, damage, kind, data):
    with suppress(InputError):
        found = read_arrays(saved(kind, data.draw(damage(encoded(kind, X=X, y=Y)))))
        np.testing.assert_array_equal(found.features, X)


@pytest.mark.parametrize("kind", ["plain.npz", "plain.mat", "packed.mat", "hdf.mat"])
def test_a_cut_file_is_refused(saved, kind):
    whole = encoded(kind, X=X, y=Y)
    for end in (10, 130, len(whole) - 30, len(whole) - 1):
        with pytest.raises(InputError, match=r"truncated"):
            read_arrays(saved(kind, whole[:end]))


@pytest.mark.parametrize(
    ("kind", "variables"),
    [
        ("a.npz", {"arr_0": X, "arr_1": Y}),
        ("a.NPZ", {"Features": X, "Y": Y[:, None], "cov": np.eye(3), "ids": Y * 7}),
        ("a.npz", {"X": X, "y": np.eye(4)[Y]}),
        ("a.npz", {"images": X.reshape(5, 3, 1), "target": Y}),
        ("a.mat", {"X_src": X.T, "Y_src": Y}),
        ("a.mat", {"fea": sparse.csc_array(X), "gnd": Y.astype(float)}),
    ],
)
def test_the_usual_layouts_read_alike(read, kind, variables):
    found = read(kind, **variables)
    np.testing.assert_array_equal(found.features, X)
    np.testing.assert_array_equal(found.labels, Y)


def test_labels_may_be_text_named_or_absent(read, saved):
    words = ["cat", "émeu", "cat", "ox", "ox"]
    for kind, labels in (("a.npz", words), ("a.mat", words), ("a.mat", np.array(words, dtype=object))):
        assert read(kind, X=X, y=labels).labels.tolist() == words
    assert read("a.npz", {"label": "Mood"}, X=X, y=Y, mood=words).labels.tolist() == words
    assert read("a.npz", X=X, first=Y, second=Y).labels is None
    np.save(path := saved("a.npy", ""), X.T)
    np.testing.assert_array_equal(read_arrays(path, width=3).features, X)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_a_pickle_is_never_loaded(read):
    traps = np.array([Trap()] * 5)
    assert read("a.npz", X=X, y=Y, extra=traps).label_name == "y"
    for variables in ({"X": traps, "y": Y}, {"X": X, "y": traps}):
        with pytest.raises(InputError, match="pickled objects"):
            read("a.npz", **variables)


@pytest.mark.parametrize(
    ("kind", "variables", "message"),
    [
        ("a.npz", {"train": X, "test": X}, r"several arrays.*'train' \(5, 3\)"),
        ("a.npz", {}, "no plain array"),
        ("a.mat", {"data": {"X": X}}, "no plain array"),
        ("a.npz", {"X": X, "y": Y[:4]}, r"5 rows of features.*\(4,\)"),
        ("a.mat", {"X": X * 1j}, "neither real numbers"),
        ("a.npz", {"X": X[:0]}, "empty array"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(read, kind, variables, message):
    with pytest.raises(InputError, match=message):
        read(kind, **variables)


def test_sizes_are_checked_before_anything_is_loaded(read, saved, monkeypatch):
    with zipfile.ZipFile(path := saved("a.npz", ""), "w") as archive, archive.open("X.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"shape": (9999, 9999), "fortran_order": False, "descr": "<f8"}
        )
    with pytest.raises(InputError, match="declares 799,840,008 bytes"):
        read_arrays(path)
    with pytest.raises(InputError, match="LIVEPAPER_MAX_FEATURES"):
        read("a.npz", X=np.zeros((2, 10_001), "u1"))
    monkeypatch.setenv("LIVEPAPER_MAX_UNPACKED_MB", "1")
    for kind in ("packed.npz", "packed.mat"):
        with pytest.raises(InputError, match="LIVEPAPER_MAX_UNPACKED_MB"):
            read(kind, X=np.zeros((500, 500)))
    with pytest.raises(InputError, match="Use shorter labels"):
        read("packed.mat", X=np.zeros((100, 2)), y=np.array(["a" * 5000, *"b" * 99], dtype=object))


def test_office_caltech(real_data):
    found = read_arrays(real_data / "domain_adaptation/webcam_SURF_L10.mat")
    assert found.features.shape == (295, 800)
    assert set(found.labels) == set(range(1, 11))
