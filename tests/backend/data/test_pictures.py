import shutil

import numpy as np
import pytest
from PIL import Image

from backend.data.pictures import picture_files
from backend.errors import InputError

GREY = np.kron(np.array([[0, 80], [160, 240]], np.uint8), np.ones((8, 8), np.uint8))


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.fromarray(GREY)).save(path, **options)
    return path


def read(path):
    with picture_files(path) as files:
        return list(files.read(16)), files.notes


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder.parent, folder.name)


def test_every_way_of_saving_a_picture_gives_the_same_pixels(tmp_path):
    plain, sideways = Image.fromarray(GREY), Image.Exif()
    sideways[0x0112] = 6
    save(tmp_path / "a.PNG")
    save(tmp_path / "b.bmp", plain.convert("P"))
    save(tmp_path / "c.tif", plain.convert("CMYK"))
    save(tmp_path / "d.webp", lossless=True)
    save(tmp_path / "e.jpg", plain.rotate(90), exif=sideways, quality=100)
    save(tmp_path / "f.png", Image.fromarray(GREY.astype(np.uint16) * 257))
    save(tmp_path / "g.png", Image.fromarray(np.dstack([0 * GREY, 255 - GREY])))  # black ink on nothing
    save(tmp_path / "h.png", Image.fromarray(np.pad(GREY, ((0, 0), (8, 8)), "edge")))
    save(tmp_path / "i.jpg", format="PNG")
    pictures, notes = read(tmp_path)
    assert (len(pictures), notes) == (9, [])
    for picture in pictures:
        np.testing.assert_allclose(
            picture.pixels.astype(int), np.dstack([GREY] * 3), atol=2, err_msg=picture.name
        )


def test_a_zip_and_its_folder_give_the_same_names_and_classes(tmp_path):
    for name in ("set/val/cat/1.png", "set/dög/2.png", "set/3.png", "set/.hidden/4.png"):
        save(tmp_path / name)
    for path in (tmp_path / "set", zipped(tmp_path / "set")):
        found = [(picture.name, picture.folder) for picture in read(path)[0]]
        assert found == [("3.png", ""), ("dög/2.png", "dög"), ("val/cat/1.png", "cat")]
    assert read(zipped(tmp_path / "set/val/cat"))[0][0].folder == "cat"
    assert read(tmp_path / "set/3.png")[0][0].name == "3.png"


def test_unreadable_pictures_are_left_out_and_named(tmp_path):
    whole = save(tmp_path / "set/good.png").read_bytes()
    save(tmp_path / "set/moving.gif")
    for name, data in (("cut.png", whole[:50]), ("empty.jpg", b""), ("text.png", b"hello")):
        (tmp_path / "set" / name).write_bytes(data)
    pictures, [note] = read(zipped(tmp_path / "set"))
    assert [picture.name for picture in pictures] == ["good.png"]
    assert "4 unreadable pictures: 'cut.png', 'empty.jpg', 'moving.gif', 'text.png'" in note
    (tmp_path / "set/good.png").unlink()
    with pytest.raises(InputError, match=r"No picture in set can be read\. cut\.png"):
        read(tmp_path / "set")


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".webp", ".zip"])
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path, suffix):
    picture = save(tmp_path / "set" / f"a{suffix.replace('zip', 'png')}")
    path = tmp_path / zipped(picture.parent) if suffix == ".zip" else picture
    whole, rng, refused = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0), 0
    for _ in range(30):
        data = whole[: rng.choice([len(whole), rng.integers(1, len(whole))])].copy()
        data[rng.integers(len(data))] ^= 1 << int(rng.integers(8))
        path.write_bytes(data.tobytes())
        try:
            assert read(path)[0][0].pixels.shape == (16, 16, 3)
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    "variable", ["LIVEPAPER_MAX_UNPACKED_MB", "LIVEPAPER_MAX_PICTURE_MB", "LIVEPAPER_MAX_PIXELS"]
)
def test_limits_are_named(tmp_path, monkeypatch, variable):
    save(tmp_path / "set/a.bmp", Image.new("RGB", (700, 700)))
    monkeypatch.setenv(variable, "1")
    with pytest.raises(InputError, match=variable), picture_files(zipped(tmp_path / "set")) as files:
        list(files.read(700))


def test_a_folder_without_pictures_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("x")
    with pytest.raises(InputError, match="holds no pictures"):
        read(tmp_path)
