"""Finding image files, and opening them as a viewer shows them."""

import numpy as np
import pytest
from PIL import Image

import softlabel as sl
from softlabel.io import images


@pytest.fixture
def read(tmp_path):
    (tmp_path / "photos").mkdir()
    for name in ("a.jpg", "b.png"):
        Image.new("RGB", (40, 30), "red").save(tmp_path / "photos" / name)

    def paths(*cells, **options):
        rows = "".join(f"{cell},{n % 2}\n" for n, cell in enumerate(cells))
        (tmp_path / "votes.csv").write_text(f"photo,v\n{rows}")
        return sl.read(tmp_path / "votes.csv", vote="v", **({"image": "photo"} | options))

    return paths


@pytest.mark.parametrize("cells", [("photos/a.jpg", "photos\\b.png"), ("a.jpg", "b")])
def test_a_cell_is_a_path_from_the_file_or_a_name_in_a_folder_beside_it(read, tmp_path, cells):
    found = read(*cells, id="photo").X["photo"].struct.field("path").to_list()
    assert found == [str(tmp_path / "photos/a.jpg"), str(tmp_path / "photos/b.png")]


def test_a_bad_image_is_named_on_reading(read, tmp_path, monkeypatch):
    with pytest.raises(sl.InputError, match=r"line 3, column 'photo': 'c\.jpg' is no file"):
        read("a.jpg", "c.jpg")
    whole = (tmp_path / "photos/b.png").read_bytes()
    (tmp_path / "photos/a.png").write_bytes(whole[:50])
    with pytest.raises(sl.InputError, match=r"'a' may be .*a\.jpg and .*a\.png"):
        read("a", "b")
    with pytest.raises(sl.InputError, match=r"Cannot read the image .*a\.png"):
        read("a.png", "b")
    monkeypatch.setattr(images, "MOST_PIXELS", 1000)
    with pytest.raises(sl.InputError, match="over 1,000 pixels"):
        read("a.jpg", "b")


def test_nothing_is_downloaded_unasked_and_a_note_offers_the_option(read):
    with pytest.raises(sl.InputError, match="Add --pretrained"):
        sl.train(read("a.jpg", "b.png"), "sa-bfgs")
    notes = read("photos/a.jpg", "photos/b.png", id="photo", image=None).notes
    assert any("--image photo" in note for note in notes)


def test_the_command_that_inspect_proposes_names_the_images(read, tmp_path):
    rows = [f"{name},w{n},{'xy'[n % 2]}\n" for name in ("a.jpg", "b.png") for n in range(5)]
    (tmp_path / "long.csv").write_text("image,worker,label\n" + "".join(rows))
    with pytest.raises(sl.InputError, match=r"--id image .*--image image"):
        sl.read(tmp_path / "long.csv")


def opened(image, path, **saving):
    image.save(path, **saving)
    return np.asarray(images.open_image(str(path)))


def test_exif_rotation_is_honoured(tmp_path):
    exif, image = Image.Exif(), Image.new("RGB", (2, 1))
    exif[0x0112] = 6  # to be turned clockwise, which takes the left end to the top
    image.putpixel((0, 0), (255, 0, 0))
    assert opened(image, tmp_path / "a.png", exif=exif).tolist() == [[[255, 0, 0]], [[0, 0, 0]]]


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image.new("L", (1, 1), 90), 90),
        (Image.new("I;16", (1, 1), 90 * 257), 90),
        (Image.new("RGBA", (1, 1), (0, 0, 0, 0)), 255),
        (Image.new("LA", (1, 1), (0, 51)), 204),
    ],
)
def test_grey_deep_and_transparent_files_look_as_they_should(tmp_path, image, expected):
    assert opened(image, tmp_path / "a.png").tolist() == [[[expected] * 3]]


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 4095), (np.int32, 255)])
def test_grey_that_uses_few_of_its_bits_is_not_black(tmp_path, dtype, white):
    image = Image.fromarray(np.array([[0, white // 3, white]], dtype))
    assert opened(image, tmp_path / "a.tif")[0, :, 0].tolist() == [0, 85, 255]


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_a_picture_is_turned_once_whatever_its_other_tags(tmp_path, name):
    exif = Image.Exif()
    exif[0x112], exif[0x131] = 6, "72"
    Image.new("RGB", (8, 4)).save(path := tmp_path / name, exif=exif)
    if name == "a.jpg":  # the text becomes the resolution, which should be a fraction
        path.write_bytes(path.read_bytes().replace(b"\x01\x31\x00\x02", b"\x01\x1a\x00\x02", 1))
    assert images.open_image(str(path)).size == (4, 8)


def test_a_tools_addresses_are_matched_to_local_files(read, tmp_path):
    data = read("/data/upload/1/0a1b2c30-a.jpg", "/data/local-files/?d=study/photos%2Fb.png")
    paths = [str(tmp_path / "photos" / name) for name in ("a.jpg", "b.png")]
    assert data.X["photo"].struct.field("path").to_list() == paths
    with pytest.raises(sl.InputError, match="is no file"):
        read("s3://cats/a.jpg", "s3://dogs/a.jpg")
