import os

import pytest

from zoo.data.readers.layout import (
    EXPECTED_LAYOUT,
    IMAGE_SUFFIXES,
    class_names,
    find_samples,
    image_files,
)
from zoo.errors import ZooError


@pytest.fixture
def folder(tmp_path):
    def with_files(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return with_files


def labels(root):
    splits = find_samples(root, IMAGE_SUFFIXES)
    return {name: [sample.label for sample in samples] for name, samples in splits.items()}


@pytest.mark.parametrize(
    ("name", "split"), [("val", "val"), ("Valid", "val"), ("VALIDATION", "val"), ("Test", "test")]
)
def test_split_folders_in_any_letter_case(folder, name, split):
    root = folder("Train/a/1.jpg", "Train/b/deeper/1.JPG", f"{name}/b/1.png")
    assert labels(root) == {"train": ["a", "b"], split: ["b"]}


def test_a_class_may_be_called_train(folder):
    assert labels(folder("bus/1.jpg", "train/1.jpg")) == {"all": ["bus", "train"]}


def test_junk_is_neither_a_sample_nor_a_class(folder, capsys):
    junk = [".DS_Store", "Thumbs.db", "._a.jpg", "notes.txt", "docs/notes.txt"]
    junk += ["__MACOSX/a/1.jpg", ".ipynb_checkpoints/1-checkpoint.jpg"]
    places = ["", "train/", "train/a/", "train/a/more/"]
    root = folder("train/a/1.jpg", *(place + name for place in places for name in junk))
    assert labels(root) == {"train": ["a"]}
    assert capsys.readouterr().err == ""


def test_pictures_without_a_class_are_reported(folder, capsys):
    root = folder("train/a/1.jpg", "test/1.jpg", "cover.png", "extra/a/1.jpg")
    assert labels(root) == {"train": ["a"]}
    assert "3 files" in (note := capsys.readouterr().err) and "test/1.jpg" in note


def test_a_picture_with_an_unknown_extension_is_found(folder):
    root = folder("notes.dat")
    (root / "scan.001").write_bytes(b"\xff\xd8\xff\xe0")
    os.mkfifo(root / "pipe.jpg")
    assert image_files(root) == [root / "scan.001"]
    assert image_files(root, {".npy"}) == []


def test_natural_order_and_intact_names(folder):
    names = ("1", "2", "10", "=1+1", "[red]x", "a b", "B", "été", "左手")
    root = folder(*(f"{name}/{shot}.jpg" for name in names for shot in (10, 9)))
    assert class_names(find_samples(root, IMAGE_SUFFIXES)) == names
    assert image_files(root)[:3] == [root / "1/9.jpg", root / "1/10.jpg", root / "2/9.jpg"]


def test_class_names_are_text_however_the_system_spells_them(folder):
    root = folder("train/\u00e9/1.jpg", "val/e\u0301/1.jpg", os.fsdecode(b"test/\xe9/1.jpg"))
    assert labels(root) == {"train": ["é"], "val": ["é"], "test": ["\\xe9"]}


def test_links_are_followed_but_not_in_circles(folder):
    root = folder("elsewhere/1.jpg", "data/a/1.jpg") / "data"
    (root / "b").symlink_to(root.parent / "elsewhere")
    (root / "a/up").symlink_to(root)
    (root / "a/itself").symlink_to(root / "a/itself")
    assert labels(root) == {"all": ["a", "b"]}


@pytest.mark.parametrize("place", ["", "{person}/", "train/", "train/{person}/", "session 1/"])
@pytest.mark.parametrize("name", ["{person}_m_{hand}_05.jpg", "{person}_{hand}_WHT_01.JPG"])
def test_casia_names_give_hand_and_person(folder, place, name):
    shots = [(person, hand) for person in ("001", "002") for hand in "lr"]
    root = folder(*((place + name).format(person=p, hand=h) for p, h in shots))
    (samples,) = find_samples(root, IMAGE_SUFFIXES).values()
    hands = {"l": "left_hand", "r": "right_hand"}
    assert [(s.person, s.label) for s in samples] == [(p, hands[h]) for p, h in shots]


def test_a_folder_that_names_a_side_outranks_the_file_name(folder):
    root = folder("left/001_r_460_01.jpg", "right/001_r_460_01.jpg")
    assert labels(root) == {"all": ["left", "right"]}


def test_labels_from_names_serve_files_outside_class_folders(folder):
    samples = find_samples(folder("x_3.npy", "a/x_4.npy"), {".npy"}, lambda stem: stem[-1])["all"]
    assert [sample.label for sample in samples] == ["a", "3"]


@pytest.mark.parametrize("names", [[], ["a/notes.txt"], ["1.jpg"], ["train/1.jpg", "val/1.jpg"]])
def test_a_folder_without_classes_shows_the_expected_layout(folder, names):
    with pytest.raises(ZooError, match=EXPECTED_LAYOUT):
        labels(folder(*names))
