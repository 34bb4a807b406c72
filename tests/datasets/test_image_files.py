from itertools import product

import numpy as np
import pytest
from PIL import Image

from polydomain.errors import InputError
from polydomain_datasets.image_files import read_images
from polydomain_datasets.people import folder_datasets
from polydomain_datasets.pixels import extract_images, resize_images

PEOPLE = [f"{number:03}" for number in range(1, 7)]


def write_images(directory, names, size=(6, 4)):
    generator = np.random.default_rng(0)
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        Image.fromarray(generator.integers(256, size=size, dtype=np.uint8)).save(directory / name)
    return directory


@pytest.fixture
def gait_directory(tmp_path):
    combinations = product(PEOPLE, ["nm", "bg"], ["01", "02"], ["000", "090"])
    return write_images(tmp_path, ["-".join(fields) + ".png" for fields in combinations])


def test_resizing_averages_by_area():
    np.testing.assert_allclose(resize_images(np.array([[0.0, 3, 6], [0, 3, 6]]), (1, 2)), [[1, 5]])


def test_casia_filenames_are_parsed_case_insensitively_and_recursively(tmp_path):
    write_images(tmp_path, ["001/001-nm-01-090.png", "002/002-BG-02-180.PNG", ".thumbnails/x.png"], size=(60, 40))
    (tmp_path / "notes.txt").write_text("no image")
    frame, shape = read_images(tmp_path)
    assert shape == (24, 16)
    fields = frame[["person", "condition", "sequence", "angle"]]
    assert fields.to_numpy().tolist() == [["001", "nm", 1, 90], ["002", "bg", 2, 180]]


def test_grey_levels_are_scaled_by_pgm_maximum(tmp_path):
    (tmp_path / "a_up_sad_open_2.pgm").write_bytes(b"P5\n3 1\n100\n" + bytes([0, 20, 100]))
    (tmp_path / "b_up_sad_open_2.pgm").write_bytes(b"P2\n3 1\n1000\n0 200 1000\n")
    np.testing.assert_allclose(extract_images(*read_images(tmp_path)), [[[0, 0.2, 1]]] * 2, atol=0.002)


def test_resized_duplicates_are_dropped(tmp_path):
    write_images(tmp_path, [f"a_up_sad_open{size}.pgm" for size in ("", "_2", "_4")])
    assert len(read_images(tmp_path)[0]) == 1


def test_custom_pattern_defines_columns_for_mixed_image_sizes(tmp_path):
    write_images(tmp_path, ["Oak 1.jpg", "oak 2.bmp"])
    frame, _ = read_images(write_images(tmp_path, ["pine 1.png"], size=(9, 31)), r"(?P<tree>\w+) \d", shape=(2, 2))
    assert frame["tree"].tolist() == ["oak", "oak", "pine"]
    assert frame.shape == (3, 5)


@pytest.mark.parametrize(
    ("names", "pattern", "message"),
    [
        ([], None, "holds no images"),
        (["holiday.png"], None, r"holiday.png is not named like 001-nm-01-090.png or"),
        (["001-nm-01-090.png", "holiday.png"], None, r"holiday.png is not named like 001-nm-01-090.png\."),
        (["a.png"], r"(?P<n>\d)", "a.png is not named by the pattern"),
        (["a.png"], "(", "not a regular expression"),
        (["a.png"], "a", "names no column"),
    ],
)
def test_invalid_filename_or_pattern_raises(tmp_path, names, pattern, message):
    with pytest.raises(InputError, match=message):
        read_images(write_images(tmp_path, names), pattern)


@pytest.mark.parametrize("content", [b"", b"P5\n30 30\n100\nabc", b"P5\n30 30\n255\nabc"])
def test_corrupt_image_error_names_file(tmp_path, content):
    (tmp_path / "a_up_sad_open.pgm").write_bytes(content)
    with pytest.raises(InputError, match=r"a_up_sad_open.pgm cannot be read"):
        read_images(tmp_path)


def test_missing_directory_raises(tmp_path):
    with pytest.raises(InputError, match="There is no folder"):
        read_images(tmp_path / "absent")


def test_face_filenames_determine_default_target_and_factors(tmp_path):
    combinations = product("abcde", ["left", "up"], ["happy", "sad"], ["open", "sunglasses"])
    attribute, pairs = (
        dataset.task()
        for dataset in folder_datasets(write_images(tmp_path, ["_".join(fields) + ".pgm" for fields in combinations]))
    )
    assert (attribute.factors, set(attribute.y)) == (("pose", "expression"), {"open", "sunglasses"})
    assert set(attribute.groups) == set("abcde")
    assert (pairs.factors, len(pairs.y)) == (("pose", "eyes"), 32)


def test_gait_target_defaults_to_condition_without_labels(gait_directory):
    attribute, pairs = folder_datasets(gait_directory)
    assert (list(attribute.targets), attribute.factors) == (["condition"], ("angle",))
    assert pairs.task().factors == ("condition", "angle")


@pytest.mark.parametrize(
    ("title", "separator", "encoding"), [("", ",", "utf-8"), ("Our walkers\n\n", ";", "cp1252"), ("", "\t", "utf-16")]
)
def test_people_csv_provides_target(gait_directory, title, separator, encoding):
    rows = [("Person", "Sex"), *((person, "fm"[int(person) % 2]) for person in reversed(PEOPLE))]
    (gait_directory / "people.csv").write_text(title + "\n".join(map(separator.join, rows)), encoding)
    attribute, _ = folder_datasets(gait_directory)
    task = attribute.task()
    assert task.y.tolist() == ["fm"[int(person) % 2] for person in task.groups]
    assert task.frame.shape == (48, 6 * 4 + 2)
    assert "angle" in attribute.bases


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "people.csv: The file is empty"),
        ("name,sex\n001,f", "column 'person'"),
        ("person,sex\n001,f\n001,m", "001 more than once"),
        ("person,sex\n001,f\n002,", "does not describe 002, 003"),
        ("person,angle\n" + "".join(f"{person},1\n" for person in PEOPLE), "already give"),
    ],
)
def test_invalid_people_csv_raises(gait_directory, text, message):
    (gait_directory / "people.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        folder_datasets(gait_directory)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pattern": r"(?P<walk>.*)"}, "must name the person"),
        ({"pattern": r"(?P<person>\d+)-(?P<walk>.*)"}, "Name the column to predict"),
        ({"target": "sex"}, "Unknown target"),
        ({"factors": ["condition"]}, "Unknown factor"),
    ],
)
def test_invalid_column_selection_raises(gait_directory, arguments, message):
    with pytest.raises(InputError, match=message):
        folder_datasets(gait_directory, **arguments)
