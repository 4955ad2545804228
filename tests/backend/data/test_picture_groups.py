import random
import shutil
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from backend.data.picture_groups import read_picture_groups
from backend.errors import InputError

HEADER = "caption,group,file,score"
ROWS = [f"a dog,g{n},{3 * n + at}.png,{score}" for n in range(4) for at, score in enumerate((0.25, 1, 0))]


@pytest.fixture
def read(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for shade in range(12):
        Image.new("RGB", (12, 9), (shade, 0, 0)).save(folder / f"{shade}.png")

    def read(lines, pictures=folder, encoding="utf-8", **options):
        (path := tmp_path / "groups.csv").write_text("\n".join(lines), encoding)
        return read_picture_groups(path, pictures, 8, **options)

    return read


def summary(found):
    return sorted((group.pictures[0, 0, 0, 0], group.caption, sorted(group.scores)) for group in found.groups)


def test_the_safe_picture_comes_first_and_scores_follow_their_pictures(read):
    found = read([HEADER, *ROWS])
    assert (found.rows, len(found.groups), found.groups[1].scores) == (12, 4, (1, 0.25, 0))
    np.testing.assert_array_equal(found.groups[1].pictures[:, 0, 0, 0], [4, 3, 5])


def test_an_ordinary_file_reads_as_a_clean_one(read, tmp_path):
    clean = summary(read([HEADER, *ROWS]))
    shuffled = random.Random(0).sample(ROWS, len(ROWS))
    german = [line.upper().replace(",", ";").replace("0.25", "0,25") for line in (HEADER, "", *shuffled)]
    archive = tmp_path / shutil.make_archive(tmp_path / "all", "zip", tmp_path / "pictures")
    assert summary(read(["My pictures", *german], archive, "utf-16")) == clean
    assert summary(read(ROWS, header=False, columns=("1", "3", "4", "2"))) == clean


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([HEADER, *ROWS[:9]], "Too few examples"),
        ([HEADER, *ROWS[:10]], "'g3'.* no safe picture"),
        ([HEADER, *ROWS[:10], "a dog,g3,10.png,"], "no safe picture.* 1 row with an empty cell"),
        ([HEADER, *ROWS[:10], "a dog,g3,lost.png,1"], "no safe picture.* 'lost.png'"),
        ([HEADER, *ROWS[:9], ROWS[10]], "only safe pictures"),
        ([HEADER, *ROWS, "a dog,g0,1.png,0"], "do not differ"),
        ([HEADER, *ROWS, "a dog,g0,1.png,7"], "the score '7'"),
        (["caption,group,file,mark", *ROWS], "no column named 'score'"),
    ],
)
def test_a_bad_table_names_its_fault(read, lines, cause):
    with pytest.raises(InputError, match=cause):
        read(lines)


def test_a_damaged_table_is_read_or_refused(read):
    rng = random.Random(0)
    for _ in range(15):
        letters = list("\n".join([HEADER, *ROWS]))
        for at in rng.sample(range(len(letters)), 2):
            letters[at] = rng.choice(["", ",", "\n", '"', "-", "nan"])
        with suppress(InputError):
            assert all(group.scores[0] > max(group.scores[1:]) for group in read(["".join(letters)]).groups)
