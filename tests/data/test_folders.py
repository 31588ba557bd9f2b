import json
import os
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from zoo.data.form import InputForm
from zoo.data.methods import read_input
from zoo.data.readers.layout import EXPECTED_LAYOUT
from zoo.data.rules import hold_out
from zoo.data.sources import load_dataset
from zoo.errors import ZooError

FORM = InputForm("squeeze", (28, 28, 1))


@pytest.fixture
def folder(tmp_path):
    """Writes a different picture under each name."""
    rng = np.random.default_rng(0)

    def with_pictures(*names, size=(160, 120)):
        for name in names:
            path = tmp_path / "data" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(0, 256, (5, 5, 3), np.uint8)).resize(size).save(path)
        return tmp_path / "data"

    return with_pictures


@pytest.mark.parametrize("in_processes", [False, True])
def test_each_row_is_its_file_and_labels_are_matched_by_name(folder, monkeypatch, in_processes):
    if in_processes:
        monkeypatch.setattr("zoo.data.parallel._WORTH_PROCESSES", 0)
    names = [f"train/{label}/{shot}.png" for label in (1, 2, 10) for shot in range(30)]
    root = folder(*names, "val/10/0.jpg")
    data = load_dataset(root, FORM)
    assert data.classes == ("1", "2", "10")
    assert data.train.names.tolist() == names
    assert data.train.y.tolist() == [0] * 30 + [1] * 30 + [2] * 30
    assert data.split("val").y.tolist() == [2]
    assert data.train.x.dtype == np.uint8
    assert np.array_equal(data.train.x, [read_input(root / name, FORM) for name in names])


def test_one_deep_picture_keeps_its_precision_among_others(folder):
    root = folder("a/1.png", "b/2.png")
    Image.fromarray(np.arange(784, dtype=np.uint16).reshape(28, 28)).save(root / "b/1.png")
    samples = load_dataset(root, FORM).split("all")
    assert len(np.unique(samples.x[1])) == 784
    assert np.array_equal(samples.x[0], read_input(root / "a/1.png", FORM))


def test_unreadable_files_are_named_counted_and_left_out(folder, capsys):
    root = folder("a/1.jpg", "a/2.jpg", "b/1.jpg", "b/2.jpg")
    os.truncate(root / "a/1.jpg", 900)
    (root / "b/2.jpg").write_text("text")
    (root / "b/moved.jpg").symlink_to("nowhere")
    data = load_dataset(root, FORM)
    assert data.split("all").names.tolist() == ["a/2.jpg", "b/1.jpg"]
    assert data.classes == ("a", "b")
    notes = capsys.readouterr().err
    assert all(text in notes for text in ("a/1.jpg", "b/2.jpg", "moved.jpg", "3 unreadable files"))


def test_a_folder_of_unreadable_files_is_refused(folder):
    os.truncate((root := folder("a/1.jpg")) / "a/1.jpg", 0)
    with pytest.raises(ZooError, match="No picture"):
        load_dataset(root, FORM)


@pytest.mark.parametrize("held_out", ["val", "test"])
def test_copies_of_training_pictures_are_reported_and_not_counted(folder, capsys, held_out):
    root = folder("train/a/1.jpg", "train/b/1.jpg", f"{held_out}/a/1.jpg")
    shutil.copy(root / "train/a/1.jpg", root / held_out / "a/copy.jpg")
    with Image.open(root / "train/b/1.jpg") as image:
        image.save(root / held_out / "a/lossless.png")
        image.resize((320, 240)).save(root / held_out / "a/resaved.jpg", quality=90)
    assert hold_out(load_dataset(root, FORM)).split(held_out).names.tolist() == [
        f"{held_out}/a/1.jpg"
    ]
    assert f"3 samples also in train: {held_out}/a/copy.jpg" in capsys.readouterr().err


def test_casia_folders_are_split_by_person(folder):
    names = [f"{p:04}/{p:04}_f_{hand}_0{n}.jpg" for p in range(5) for hand in "lr" for n in (1, 2)]
    data = hold_out(load_dataset(folder(*names), FORM))
    assert data.classes == ("left_hand", "right_hand")
    assert data.split("val").y.tolist() == [0, 0, 1, 1]
    assert not set(data.split("val").groups) & set(data.train.groups)


def test_a_person_in_both_given_splits_is_not_scored(folder, capsys):
    root = folder("train/007_l_460_01.jpg", "val/007_r_460_01.jpg")
    with pytest.raises(ZooError, match="--group none"):
        hold_out(load_dataset(root, FORM))
    assert len(hold_out(load_dataset(root, FORM, group="none")).split("val")) == 1
    folder("val/008_r_460_01.jpg")
    assert hold_out(load_dataset(root, FORM)).split("val").groups.tolist() == ["008"]
    assert "same people or groups are in train and val (007)" in capsys.readouterr().err


def test_a_class_of_unreadable_files_is_refused(folder):
    os.truncate((root := folder("a/1.jpg", "b/1.jpg", "c/1.jpg")) / "c/1.jpg", 0)
    with pytest.raises(ZooError, match=r"class 'c' .* is empty"):
        load_dataset(root, FORM)


def test_a_class_is_one_in_any_letter_case(folder):
    data = load_dataset(folder("Train/Cats/1.png", "Train/Dogs/1.png", "VAL/cats/1.png"), FORM)
    assert (data.classes, data.split("val").y.tolist()) == (("cats", "Dogs"), [0])
    with pytest.raises(ZooError, match="'Cats' and 'cats'"):
        load_dataset(folder("Train/cats/2.png"), FORM)


def test_letters_that_differ_by_case_stay_apart(folder):
    assert load_dataset(folder("A/1.png", "a/1.png"), FORM).classes == ("A", "a")


def test_the_same_picture_under_two_classes_is_reported(folder, capsys):
    root = folder("a/1.png", "a/2.png", "b/1.png")
    with Image.open(root / "a/2.png") as image:
        image.save(root / "b/again.jpg", quality=95)
    load_dataset(root, FORM)
    assert "two classes, 1 time: a/2.png (a) and b/again.jpg (b)" in capsys.readouterr().err


def test_each_sample_keeps_its_path(folder):
    root = folder(*(f"{name}/{shot}.png" for name in "ab" for shot in range(5)))
    val = hold_out(load_dataset(root, FORM)).split("val")
    assert val.paths.tolist() == [str(root / name) for name in val.names]


def test_memory_follows_the_input_size(folder, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    root = folder("a/0.jpg", size=(1000, 1000))
    for shot in range(1, 100):
        os.link(root / "a/0.jpg", root / f"a/{shot}.jpg")
    tracemalloc.start()
    load_dataset(root, FORM)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000  # The size of one of the hundred photos.


def test_the_decoding_processes_end_with_a_killed_parent(folder):
    code = (
        "import os, sys; from zoo.data.parallel import InputForm, read_files;"
        "pictures = read_files(sys.argv[1:] * 9999, InputForm('squeeze', (8, 8, 1)));"
        "next(pictures); os.kill(os.getpid(), 9)"
    )
    # The pipes close only when every process that holds them has ended.
    command = [sys.executable, "-c", code, folder("1.jpg") / "1.jpg"]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == -9


def test_the_commands_train_evaluate_and_predict_on_a_folder(folder, zoo_cli):
    classes = ["2", "10", "左 é"]
    root = folder(*(f"{name}/{shot}.jpg" for name in classes for shot in range(5)))
    (root / "2/empty.jpg").touch()
    trained = zoo_cli("train", "mnist_nn", "--data", root, "--epochs", 1, "--out", "run")
    assert trained.exit_code == 0 and "empty.jpg is empty" in trained.stderr
    assert json.loads(zoo_cli("eval", "run", "--json").stdout)["samples"] == 3

    predicted = zoo_cli("predict", "run", root / "2", "--json")
    *answers, failure = map(json.loads, predicted.stdout.splitlines())
    assert predicted.exit_code == 1 and "is empty" in failure["error"]
    assert len(answers) == 5 and {answer["label"] for answer in answers} <= set(classes)

    folder("../other/new/1.jpg")
    refused = zoo_cli("eval", "run", "--data", "other")
    assert refused.exit_code == 1 and "'new'" in refused.stderr


def test_the_trainer_shows_the_expected_layout_for_a_single_class(folder, zoo_cli):
    root = folder("train/a/1.jpg", "train/a/2.jpg", "val/b/1.jpg")
    result = zoo_cli("train", "mnist_nn", "--data", root)
    assert result.exit_code == 1 and EXPECTED_LAYOUT in result.stderr


def test_pictures_that_each_have_a_different_namesake_are_refused(folder):
    names = [f"{c}/{shot}.{end}" for c in "ab" for shot in range(5) for end in ("jpg", "png")]
    with pytest.raises(ZooError, match=r"a/0\.jpg and a/0\.png\. If one kind is masks"):
        load_dataset(folder(*names), FORM)
