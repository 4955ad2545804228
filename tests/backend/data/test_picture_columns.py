import numpy as np
import pytest
from PIL import Image

from backend.data.picture_columns import find_pictures, load_picture
from backend.errors import InputError


@pytest.fixture
def folder(tmp_path):
    for name in ("secret.png", "own/a.png", "own/cats/1.png", "own/dogs/1.png", "own/dogs/Rex.JPG"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        Image.new("RGB", (8, 4), "red").save(tmp_path / name)
    return (tmp_path / "own").resolve()


def find(cells, folder, uploaded):
    return find_pictures(cells, "photo", table=folder / "table.csv", folder=folder if uploaded else None)


@pytest.mark.parametrize("uploaded", [True, False])
def test_no_name_leaves_the_folder(folder, uploaded):
    secret = folder.parent / "secret.png"
    (folder / "link.png").symlink_to(secret)
    (folder / "up").symlink_to(folder.parent)
    (folder / "notes.txt").write_text("no picture")
    outside = ["../secret.png", "..\\secret.png", "cats/../../secret.png", str(secret), secret.as_uri()]
    odd = ["link.png", "up/secret.png", "notes.txt", "cats", "a\0.png", "x" * 5000, "C:\\secret.png"]
    paths, notes = find(["a.png", "cats\\1.png", None, *outside, *odd], folder, uploaded)
    assert paths == [folder / "a.png", folder / "cats/1.png"] + [None] * 13
    assert "never opened" in notes[0]
    assert "empty in 1 row" in notes[2]


def test_in_public_mode_only_an_upload_counts(folder, monkeypatch):
    monkeypatch.setenv("LIVEPAPER_PUBLIC", "1")
    assert find(["a.png"], folder, uploaded=True)[0] == [folder / "a.png"]
    with pytest.raises(InputError, match="Upload them in a zip"):
        find(["a.png"], folder, uploaded=False)


def test_an_upload_takes_loose_names_unless_they_are_ambiguous(folder):
    paths, _ = find(
        ["rex.jpg", "Rex", "own/dogs/rex.jpg", "./dogs/Rex.JPG", "1.png", "cats/Rex.JPG"], folder, True
    )
    assert paths == [folder / "dogs/Rex.JPG"] * 4 + [None, None]
    with pytest.raises(InputError, match=r"No picture of the column 'photo'.*'b\.png'"):
        find(["b.png"], folder, uploaded=True)


def test_pictures_come_upright_opaque_and_in_8_bits(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "turned.jpg", exif=turned)
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    Image.fromarray(np.full((4, 4), 128 * 256, np.uint16)).save(tmp_path / "deep.png")
    assert load_picture(tmp_path / "turned.jpg", 10).shape == (10, 5, 3)
    assert (load_picture(tmp_path / "clear.png", 10) == 255).all()
    assert (load_picture(tmp_path / "deep.png", 10) == 128).all()


def test_a_damaged_picture_loads_or_raises_an_input_error(folder):
    rng, whole, refused = np.random.default_rng(0), (folder / "a.png").read_bytes(), 0
    for _ in range(60):
        damaged = bytearray(whole[: rng.integers(1, 2 * len(whole))])
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        (folder / "damaged.png").write_bytes(damaged)
        try:
            assert load_picture(folder / "damaged.png", 8).shape[2] == 3
        except InputError:
            refused += 1
    assert refused > 20
