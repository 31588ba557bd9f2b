import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import zoo
from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.data.hands import drawn as hands
from zoo.data.hands.anatomy import random_hand
from zoo.data.hands.render import draw_hand
from zoo.recipes import find_recipe


@pytest.fixture
def no_onnx_copy(monkeypatch):
    """Making one takes longer than these runs do."""
    monkeypatch.setattr("zoo.inference.hands.HandClassifier.make_onnx_copy", lambda self: None)


def write_palms(folder, count, left=False):
    folder.mkdir(parents=True)
    rng = np.random.default_rng(count)
    for number in range(count):
        hand = draw_hand(rng, random_hand(rng, back=False, near=True))
        photo = Image.new("RGB", (380, 288), "white")
        photo.paste(hand.colours, (40, 0), hand.mask)
        (ImageOps.mirror(photo) if left else photo).save(folder / f"{number}.jpg")


def changed_layers(model):
    """The innermost layers whose weights are no longer the shipped ones."""
    pairs = zip(model.weights, zoo.load("palm").weights, strict=True)
    return {new.path.split("/")[-2] for new, old in pairs if not np.array_equal(new, old)}


def test_fine_tuning_learns_the_users_labels_and_changes_one_layer(zoo_cli, tmp_path, no_onnx_copy):
    # As from a camera that mirrors: these left hands look like right ones.
    write_palms(tmp_path / "data" / "gauche", 10)
    settings = ["--set", "left=gauche", "--set", "drawn=0", "--set", "restaged=0"]
    trained = zoo_cli("train", "palm", "--data", "data", "--epochs", 60, *settings)
    assert trained.exit_code == 0, trained.stderr
    assert "Before fine-tuning, 100.00% of the 2 held-out pictures are wrong" in trained.stderr
    card = zoo.card("runs/palm/1")
    assert (card.classes, card.measured.top1_error) == (("left_hand", "right_hand"), 0)
    assert changed_layers(zoo.load("runs/palm/1")) == {"tuning"}
    assert zoo.card("palm") == zoo.card("palm", pretrained=True)


def test_without_data_every_answer_is_learnt_anew_on_mediapipes_weights(
    zoo_cli, monkeypatch, no_onnx_copy
):
    monkeypatch.setattr(hands, "COUNTS", {"train": 12, "val": 3})
    run = zoo.train("palm", drawn=32, batch_size=16, epochs=5, lr=0.005)
    first, *_, last = np.genfromtxt("runs/palm/1/history.csv", delimiter=",", names=True)
    for loss in ("shows", "valleys", "close_up"):
        assert last[f"train_{loss}"] < first[f"train_{loss}"]
    new, shipped = zoo.load(run.model), zoo.load("palm")
    for stage, part in (("finder", "detector"), ("judge", "trunk")):
        weights = (model.get_layer(stage).get_layer(part).get_weights() for model in (new, shipped))
        assert all(map(np.array_equal, *weights))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--init", Path(__file__).parents[1] / "version_1/palm/model.keras"], "first generation"),
        (["--init", "none"], "cannot teach palm to find a hand"),
        (["--set", "photos=labelled"], "without --data"),
    ],
)
def test_what_cannot_be_fine_tuned_is_refused(zoo_cli, tmp_path, options, said):
    write_palms(tmp_path / "data" / "right", 5)
    result = zoo_cli("train", "palm", "--data", "data", *options)
    assert result.exit_code
    assert said in result.stderr
    assert not (tmp_path / "runs").exists()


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
    recipe = find_recipe("palm").with_settings({"left": "1"})
    data = recipe.prepare(data)
    assert (data.classes, data.form) == (("left_hand", "right_hand"), hands.FORM)
    assert data.train.y.tolist() == [1, 0]
    assert data.train.x.shape == (2, 224, 224, 3)


def test_palm_lenet_is_lenet_on_drawn_hands_and_says_so(zoo_cli, monkeypatch):
    monkeypatch.setattr(hands, "COUNTS", {"train": 20, "val": 12})
    result = zoo_cli("train", "palm_lenet", "--epochs", 1)
    assert "drawn hands" in result.stderr
    card = zoo.card("palm_lenet")
    assert card.form == InputForm("squeeze", (28, 28, 1))
    assert card.measured.samples == 12
    assert card.parameters == 431_080 - 8 * 501
