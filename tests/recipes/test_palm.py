import json

import numpy as np
from PIL import Image

import zoo
from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.data.hands import drawn as hands
from zoo.data.hands.anatomy import random_hand
from zoo.data.hands.render import draw_hand
from zoo.recipes import find_recipe


def write_palms(folder, count, left=False):
    folder.mkdir(parents=True)
    rng = np.random.default_rng(count)
    for number in range(count):
        hand = Image.fromarray(draw_hand(rng, random_hand(rng))[:, :: -1 if left else 1, :4])
        photo = Image.new("RGB", (170, 128), "white")
        photo.paste(hand, (20, 0), hand)
        photo.save(folder / f"{number}.jpg")


def test_photos_of_one_hand_fine_tune_the_shipped_model(zoo_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.recipes.palm._CALIBRATION_SAMPLES", 28)
    write_palms(tmp_path / "data" / "gauche", 10, left=True)
    write_palms(tmp_path / "new", 3)
    settings = ["--set", "left=gauche", "--set", "drawn=28", "--set", "restaged=20"]
    trained = zoo_cli("train", "palm", "--data", "data", "--epochs", 1, *settings)
    assert trained.exit_code == 0, trained.stderr
    assert "Starting from" in trained.stderr
    assert trained.stdout.endswith("zoo-predict runs/palm/1 FILE\n")
    assert zoo.card("palm") == zoo.card("palm", pretrained=True)
    assert zoo.evaluate("runs/palm/1").samples == 2
    card = zoo.card("runs/palm/1")
    assert card.classes == ("left_hand", "right_hand")
    assert "--mirrored" in card.caveat
    for flags, label in (([], "right_hand"), (["--mirrored"], "left_hand")):
        lines = zoo_cli("predict", "runs/palm/1", "new", "--json", *flags).stdout.splitlines()
        assert [json.loads(line)["label"] for line in lines] == [label] * 3


def test_the_shipped_model_is_scored_by_the_side_that_names_say(zoo_cli, tmp_path):
    write_palms(tmp_path / "data" / "a_Right", 4)
    write_palms(tmp_path / "data" / "b_Left", 5, left=True)
    result = json.loads(zoo_cli("eval", "palm", "--data", "data", "--json").stdout)
    assert (result["samples"], result["top1_error"]) == (9, 0)


def test_names_that_do_not_say_are_refused_with_the_remedy(zoo_cli, tmp_path):
    write_palms(tmp_path / "data" / "a", 3)
    write_palms(tmp_path / "data" / "b", 4, left=True)
    result = zoo_cli("train", "palm", "--data", "data")
    assert result.exit_code == 1
    assert "--set left=NAME" in result.stderr
    assert not (tmp_path / "runs").exists()


def test_small_grey_arrays_are_brought_to_the_palms_form_and_order():
    split = Split(np.zeros((2, 28, 28, 1), np.float32), np.array([0, 1], np.int32))
    data = Dataset({"train": split}, ("0", "1"), InputForm("squeeze", (28, 28, 1)), "d", "d")
    recipe = find_recipe("palm").with_settings({"left": "1", "drawn": 7, "restaged": 2})
    data = recipe.prepare(data)
    assert (data.classes, data.form) == (("left_hand", "right_hand"), hands.FORM)
    assert data.train.y.tolist() == [1, 0]
    assert recipe.training_samples(data, 0).x.shape == (11, 96, 96, 3)


def test_palm_lenet_is_lenet_on_drawn_hands_and_says_so(zoo_cli, monkeypatch):
    monkeypatch.setattr(hands, "COUNTS", {"train": 70, "val": 14})
    result = zoo_cli("train", "palm_lenet", "--epochs", 1)
    assert "drawn hands" in result.stderr
    card = zoo.card("palm_lenet")
    assert card.form == InputForm("squeeze", (28, 28, 1))
    assert card.measured.samples == 12
    assert card.parameters == 431_080 - 8 * 501
