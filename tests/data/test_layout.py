import itertools
import os

import pytest

from zoo.data.images.reader import Pictures
from zoo.data.readers.layout import EXPECTED_LAYOUT, MAX_DEPTH, image_files
from zoo.data.sources import read_samples
from zoo.errors import ZooError


@pytest.fixture
def folder(tmp_path):
    def with_files(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return with_files


def read(root, label=None, group=None):
    return read_samples(root, Pictures(), label, group)


def labels(root, label=None):
    samples, found = read(root, label), {}
    for split, name in zip(samples.splits.tolist(), samples.labels.tolist(), strict=True):
        if split and name:
            found.setdefault(split, []).append(name)
    return found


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


def test_pictures_without_a_class_have_no_label(folder):
    root = folder("train/a/1.jpg", "test/1.jpg", "cover.png", "to_predict/1.jpg")
    assert labels(root) == {"train": ["a"]}
    assert len(read(root)) == 4


def test_a_picture_with_an_unknown_extension_is_found(folder):
    root = folder("notes.dat")
    (root / "scan.001").write_bytes(b"\xff\xd8\xff\xe0")
    os.mkfifo(root / "pipe.jpg")
    assert image_files(root) == [root / "scan.001"]
    assert image_files(root, {".npy"}) == []


def test_natural_order_and_intact_names(folder):
    names = ("1", "2", "10", "=1+1", "[red]x", "a b", "B", "été", "左手")
    root = folder(*(f"{name}/{shot}.jpg" for name in names for shot in (10, 9)))
    assert tuple(labels(root)["all"][::2]) == names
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
    samples = read(root)
    hands = {"l": "left_hand", "r": "right_hand"}
    assert list(zip(samples.groups, samples.labels, strict=True)) == [
        (p, hands[h]) for p, h in shots
    ]


@pytest.mark.parametrize("names", [["left", "right"], ["L", "R"], ["cats", "dogs"]])
def test_a_class_folder_outranks_the_file_name_which_still_gives_the_person(folder, names):
    samples = read(folder(*(f"{name}/00{n}_r_460_01.jpg" for name in names for n in (1, 2))))
    assert samples.labels.tolist() == [names[0]] * 2 + [names[1]] * 2
    assert samples.groups.tolist() == ["001", "002"] * 2


def test_wright_is_not_a_side(folder):
    root = folder("Smith/001_l_460_01.jpg", "Wright/002_l_460_01.jpg", "Wright/002_r_460_01.jpg")
    assert labels(root) == {"all": ["left_hand", "left_hand", "right_hand"]}


def test_one_hand_with_a_folder_for_each_person_is_one_class(folder):
    samples = read(folder("right/ann/1.jpg", "right/bob/1.jpg"))
    assert (samples.labels.tolist(), samples.groups.tolist()) == (["right"] * 2, ["ann", "bob"])


@pytest.mark.parametrize("names", [[], ["a/notes.txt"], ["1.jpg"], ["train/1.jpg", "val/1.jpg"]])
def test_a_folder_without_classes_shows_the_expected_layout(folder, names):
    with pytest.raises(ZooError, match=EXPECTED_LAYOUT):
        labels(folder(*names))


@pytest.mark.parametrize(
    "layout",
    [
        "{training}_set/{}",
        "seg_{train}/seg_{train}/{}",
        "Pets/{train}/{}",
        "{}/{train}",
        "Pets/{}/{train}",
        "archive/Pets 2020/{Training} Data/{}",
        "{train}/images/{}",
        "{train}2017/{}",
    ],
)
def test_the_users_own_split_is_found(folder, layout):
    spellings = [("train", "training", "Training"), ("test", "test", "Testing")]
    places = [
        layout.format(name, **dict(zip(spellings[0], words, strict=True)))
        for words in spellings
        for name in ("cats", "dogs")
    ]
    root = folder(*(f"{place}/1.jpg" for place in places))
    assert labels(root) == {"train": ["cats", "dogs"], "test": ["cats", "dogs"]}
    assert read(root).groups is None


@pytest.mark.parametrize("names", [["bullet_train", "test_tube"], ["invalid", "valid"]])
def test_classes_may_sound_like_splits(folder, names):
    assert labels(folder(*(f"{name}/1.jpg" for name in names))) == {"all": names}


@pytest.mark.parametrize(
    ("places", "cause", "label", "classes"),
    [
        ("bus car train/steam train/diesel", "could be a class", "folder", "bus car train"),
        ("s1/a s1/b s2/a s2/b", "could be the people", "subfolder", "a b"),
        ("A/train/x A/test/x B/train/x B/test/x", "splits in each of A, B", "folder", "A B"),
    ],
)
def test_two_readings_are_refused_until_the_label_decides(folder, places, cause, label, classes):
    root = folder(*(f"{place}/1.jpg" for place in places.split()))
    with pytest.raises(ZooError, match=f"{cause}.*--label {label}"):
        read(root)
    assert sorted(set(read(root, label).labels)) == classes.split()


def test_one_split_alone_may_lie_in_a_folder_of_its_own_name(folder):
    root = folder("train/bus/1.jpg", "train/train/1.jpg", "val/val/bus/1.jpg", "test/test/1.jpg")
    assert labels(root) == {"train": ["bus", "train"], "val": ["bus"]}


def test_a_split_of_another_name_is_not_dropped(folder):
    with pytest.raises(ZooError, match="classes in holdout too"):
        read(folder("train/a/1.jpg", "val/a/1.jpg", "holdout/a/1.jpg"))


@pytest.mark.parametrize("place", ["", "train/", "Pets/"])
def test_a_class_of_another_kind_of_file_is_not_dropped(folder, place):
    names = ["cats/1.jpg", "dogs/1.jpg", "birds/1.dcm", "birds/2.dcm"]
    with pytest.raises(ZooError, match=r"birds .* 2 \.dcm files"):
        read(folder(*(place + name for name in names)))


def test_file_names_give_the_classes_when_asked(folder):
    root = folder(*(f"{name}.{shot}.jpg" for name in ("cat", "sea_lion") for shot in (1, 2)))
    with pytest.raises(ZooError, match="--label name"):
        read(root)
    assert labels(root, "name") == {"all": ["cat", "cat", "sea_lion", "sea_lion"]}


@pytest.mark.parametrize(
    "name", ["{}/person{}/{}.jpg", "{}/img/person{}/{}.jpg", "{}/person{}_{}.jpg"]
)
def test_people_are_groups_unless_that_is_turned_off(folder, name):
    root = folder(*(name.format(c, p, n) for c in "ab" for p in (1, 2) for n in (1, 2)))
    assert read(root).groups.tolist() == ["person1", "person1", "person2", "person2"] * 2
    assert read(root, group="none").groups is None


def test_runs_are_never_samples(folder):
    root = folder("a/1.jpg", "b/1.jpg", "runs/x/1/curves.png", "runs/decoded-pictures/1.pixels")
    (root / "runs/x/1/settings.json").write_text('{"data_fingerprint": ""}')
    assert labels(root) == {"all": ["a", "b"]}


def test_endless_nesting_is_refused_at_a_stated_depth(folder):
    with pytest.raises(ZooError, match=f"more than {MAX_DEPTH} deep"):
        read(folder("a/" * (MAX_DEPTH + 1) + "1.jpg"))


def test_classes_that_link_to_each_other_give_each_file_once(folder):
    root = folder(*(f"{name}/1.jpg" for name in "abcdefghijkl"))
    for name, other in itertools.permutations("abcdefghijkl", 2):
        (root / name / other).symlink_to(root / other)
    assert labels(root) == {"all": list("abcdefghijkl")}


@pytest.mark.parametrize(
    "names", [["{}/{}.png", "{}/{}_mask.png"], ["{}/images/{}.png", "{}/masks/{}.png"]]
)
def test_masks_beside_their_pictures_are_no_samples(folder, names):
    root = folder(*(name.format(c, n) for name in names for c in ("mask", "none") for n in (1, 2)))
    assert labels(root) == {"all": ["mask", "mask", "none", "none"]}
    assert read(root).groups is None
