"""No score counts a sample that the model has learnt from, its copy, or another of its group."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import zoo

QUICK = {"epochs": 1, "hidden": "8"}


def write(root, mnist, start, name="{digit}/{row}.png", count=10):
    test = mnist.split("test")
    for digit in range(10):
        for row in range(start, start + count):
            path = root / name.format(digit=digit, row=row, person=row // 2)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(test.x[test.y == digit][row, ..., 0]).save(path)
    return root


@pytest.fixture(scope="module")
def photos(mnist, tmp_path_factory):
    return write(tmp_path_factory.mktemp("photos"), mnist, 0, "{digit}/person{person}/{row}.png")


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    """Trained on four of five people: 80 samples, and 20 held out."""
    out = tmp_path_factory.mktemp("scores") / "run"
    return zoo.train("mnist_nn", data=photos, out=out, **QUICK).model.parent


def test_the_run_scores_its_held_out_part_wherever_the_data_lies(run, photos, tmp_path):
    own, moved = zoo.evaluate(run), zoo.evaluate(run, data=shutil.copytree(photos, tmp_path / "a"))
    assert (own.split, own.samples, own.left_out) == ("val", 20, 0)
    assert (moved.split, moved.samples, moved.left_out) == ("val", 20, 80)
    assert own.top1_error == moved.top1_error == zoo.card(run).measured.top1_error


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_trained_samples_are_left_out_under_any_name(run, photos, mnist, zoo_cli, tmp_path, suffix):
    mixed = write(tmp_path / "mixed", mnist, 10, count=1)
    for number, file in enumerate(photos.rglob("*.png")):
        copy = mixed / file.parts[-3] / f"copy{number}{suffix}"
        Image.open(file).save(copy, quality=100)
    result = zoo_cli("eval", run, "--data", mixed, "--json")
    report = json.loads(result.stdout)
    assert (report["samples"], report["left_out"]) == (30, 80)
    assert "Left 80 of 110 out of the score" in result.stderr


def test_trained_arrays_are_left_out_too(run, mnist):
    test = mnist.split("test")
    rows = np.concatenate([np.flatnonzero(test.y == digit)[:12] for digit in range(10)])
    result = zoo.evaluate(run, data=(test.x[rows] / 255, test.y[rows]))
    assert (result.samples, result.left_out) == (40, 80)


def test_new_pictures_of_trained_people_are_left_out(run, mnist, tmp_path):
    for person in range(5):
        write(tmp_path, mnist, 20 + person, f"{{digit}}/person{person}/1.png", 1)
    result = zoo.evaluate(run, data=tmp_path)
    assert (result.samples, result.left_out) == (10, 40)
    assert zoo.evaluate(run, data=tmp_path, group="none").samples == 50


def test_data_that_was_all_trained_on_is_refused_but_for_split_train(run, zoo_cli):
    train = zoo.evaluate(run, split="train").data
    with pytest.raises(zoo.ZooError, match="None of the 80 samples"):
        zoo.evaluate(run, data=(train.x, train.y))
    result = zoo_cli("eval", run, "--split", "train", "--json")
    assert json.loads(result.stdout)["samples"] == 80 and "were trained on" in result.stderr


def test_a_model_outside_its_run_says_that_it_cannot_check(run, photos, mnist, zoo_cli, tmp_path):
    shutil.copy(run / "model.keras", "alone.keras")
    for data, count in [(photos, 20), (write(tmp_path / "flat", mnist, 0), 100)]:
        result = zoo_cli("eval", "alone.keras", "--data", data, "--json")
        assert json.loads(result.stdout)["samples"] == count and "cannot check" in result.stderr


def test_init_leaves_out_what_its_model_saw_and_passes_the_record_on(run, mnist, tmp_path, capsys):
    grown, seen = write(tmp_path / "grown", mnist, 0, count=20), zoo.evaluate(run, split="train")
    start = shutil.copytree(run, tmp_path / "start")
    second = zoo.train("mnist_nn", data=grown, init=start, out=tmp_path / "second", epochs=1)
    assert "the starting model was trained on them" in capsys.readouterr().err
    scored = zoo.evaluate(second.model)
    assert 20 < scored.samples == second.samples < 60
    assert not {x.tobytes() for x in scored.data.x} & {x.tobytes() for x in seen.data.x}
    shutil.rmtree(start)
    assert zoo.train("mnist_nn", out=tmp_path / "second", resume=True).samples == second.samples


def test_init_on_renamed_files_scores_what_its_model_held_out(run, mnist, tmp_path):
    renamed = write(tmp_path / "renamed", mnist, 0, "{digit}/other{row}.png")
    second = zoo.train("mnist_nn", data=renamed, init=run, out=tmp_path / "second", epochs=1)
    scored, before = zoo.evaluate(second.model).data, zoo.evaluate(run).data
    assert {x.tobytes() for x in scored.x} == {x.tobytes() for x in before.x}


def test_folds_score_nothing_that_the_starting_model_saw(run, mnist, tmp_path):
    grown = write(tmp_path / "grown", mnist, 0, count=12)
    result = zoo.train("mnist_nn", data=grown, init=run, out=tmp_path / "run", epochs=1, folds=2)
    assert (result.samples, result.train_samples) == (40, 120)
    with pytest.raises(zoo.ZooError, match="out of fold"):
        zoo.evaluate(result.model)


def test_an_ensemble_with_a_shipped_model_works_in_either_order(run, photos):
    shipped = zoo.open_model("mnist_nn", pretrained=True)
    for data in (None, photos):
        one, other = zoo.evaluate(run, shipped, data=data), zoo.evaluate(shipped, run, data=data)
        assert one.samples == other.samples == 20
        np.testing.assert_allclose(one.probabilities, other.probabilities)
        assert one.members[1].top1_error <= 0.1


def test_a_run_says_what_it_read_and_may_lie_in_its_data(photos, zoo_cli, tmp_path):
    shutil.copytree(photos, tmp_path, dirs_exist_ok=True)
    options = "mnist_nn", "--data", ".", "--epochs", 1, "--set", "hidden=8"
    notes = zoo_cli("train", *options).stderr
    assert "labels from the folders' names, and 5 groups from the subfolders' names" in notes
    assert "train, 80 samples in 4 groups: 0 (8), 1 (8)" in notes
    assert "val, 20 samples in 1 group: 0 (2), 1 (2)" in notes
    assert zoo_cli("train", *options, "--resume").exit_code == 0
