import gzip
import subprocess
import sys

import pytest

from backend.data.clouds import read_cloud
from backend.data.suffixes import CLOUD_SUFFIXES, TABLE_SUFFIXES
from backend.data.tables import preview_table, read_table
from backend.data.text import read_text
from backend.errors import InputError

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
EVERY_READER = pytest.mark.parametrize(
    ("read", "suffix"),
    [(read_cloud, suffix) for suffix in CLOUD_SUFFIXES] + [(read_table, suffix) for suffix in TABLE_SUFFIXES],
)


@EVERY_READER
def test_a_file_that_holds_nothing_usable_is_named_without_its_folder(read, suffix, tmp_path):
    path = tmp_path / f"upload{suffix}"

    def message():
        with pytest.raises(InputError) as caught:
            read(path)
        assert str(caught.value).startswith(path.name) and str(tmp_path) not in str(caught.value)
        return str(caught.value)

    assert "does not exist" in message()
    for content, cause in [
        (b"", "is empty"),
        (PNG, "a PNG image"),
        (b"\n \n", ""),
        (bytes(range(256)) * 9, ""),
    ]:
        path.write_bytes(content)
        assert cause in message()
    path.unlink()
    path.mkdir()
    assert "is a folder" in message()


@pytest.mark.parametrize(
    ("read", "name", "content", "cause"),
    [
        (
            read_cloud,
            "a.ply",
            "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\n",
            r"a PCD file.*end in \.pcd",
        ),
        (read_cloud, "a.xyz", "ply\nformat ascii 1.0\n", r"a PLY file.*end in \.ply"),
        (read_cloud, "a.ply", "1 2 3\n4 5 6\n7 8 9\n", "does not start with 'ply'"),
        (read_cloud, "a.las", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (read_table, "a.csv", gzip.compress(b"a,b\n1,2\n", mtime=0), "compressed archive"),
        (read_table, "a.csv", "<!DOCTYPE html>\n<html>", "web page"),
        (read_table, "a.xlsx", "a,b\n1,2\n", "cannot be read as an XLSX"),
        (preview_table, "a.ply", "ply\nformat ascii 1.0\n", "not a table"),
    ],
)
def test_a_mislabelled_file_is_described(read, name, content, cause, saved):
    with pytest.raises(InputError, match=cause):
        read(saved(name, content))


@pytest.mark.parametrize("read", [read_cloud, read_table, preview_table])
def test_the_file_size_limit_holds(read, saved, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_MAX_FILE_MB", "1")
    with pytest.raises(InputError, match=r"has 2 MB.*LIVEPAPER_MAX_FILE_MB"):
        read(saved("big.csv", "1,2,3\n" * 200_000))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        (encoding, "Zoë 東京 🙂")
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32")
    ]
    + [
        ("cp1252", "Zoë Müller’s café, 5 €"),
        ("cp1252", "Größe"),
        ("cp1251", "Москва и Санкт-Петербург, большие города"),
        ("cp932", "東京は日本の首都です。ひらがなとカタカナ"),
    ],
)
def test_text_is_decoded(encoding, words, saved):
    content = f"name;count of visits\r\n{words};12345\rlast;2".encode(encoding)
    assert (
        read_text(saved("a.txt", content)).data.decode() == f"name;count of visits\n{words};12345\nlast;2\n"
    )


def test_a_legacy_encoding_is_reported_even_if_it_shows_late(saved):
    text = read_text(saved("a.txt", ("plain\n" * 50_000 + "café\n").encode("cp1252")))
    assert text.data.endswith("café\n".encode()) and "cp1252" in text.notes[0]


def test_the_suffix_lists_load_no_library(pytestconfig):
    code = "import sys, backend.data.suffixes; print({'numpy', 'pandas', 'pyarrow'} & set(sys.modules))"
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath).strip() == b"set()"
    )
