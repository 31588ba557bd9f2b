import json
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pytest
from PIL import Image, ImageDraw
from safetensors.numpy import save_file

import zoo
from zoo.data.methods import read_input
from zoo.inference import onnx
from zoo.inference.classifier import Classifier
from zoo.models.photo.backbones import read_weights
from zoo.recipes import RECIPES
from zoo.training import features
from zoo.training.progress import Checkpointed

SMALL = {"size": 64, "epochs": 2}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Wedges that point left or right, so that each class is the other's mirror image."""
    root, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for number in range(40):
        picture = Image.fromarray(rng.integers(60, 120, (90, 120, 3), np.uint8))
        corners = np.array([[20, 45], [100, 15], [100, 75]]) + rng.integers(-8, 9, (3, 2))
        ImageDraw.Draw(picture).polygon(corners.ravel().tolist(), tuple(rng.integers(160, 256, 3)))
        side = "left"
        if number % 2:
            picture, side = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT), "right"
        if number % 7 == 0:
            picture = Image.fromarray(np.asarray(picture.convert("L")).astype(np.uint16) * 257)
        (root / side).mkdir(exist_ok=True)
        picture.save(root / side / f"{number}.png")
    return root


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    save_file(read_weights("efficientnet"), folder / "mine.safetensors")
    backbone = folder / "mine.safetensors"
    return zoo.train("photo", data=photos, out=folder / "run", backbone=backbone, **SMALL)


@pytest.fixture
def no_onnx_copy(monkeypatch):
    """Making one takes longer than all of a small run's training."""
    monkeypatch.setattr(Classifier, "make_onnx_copy", lambda self: None)


def weights_by_layer(path):
    return {layer.name: layer.get_weights() for layer in zoo.load(path).layers if layer.weights}


def changed_layers(a, b):
    a, b = weights_by_layer(a), weights_by_layer(b)
    return {name for name in a if not all(map(np.array_equal, a[name], b[name]))}


def test_it_tells_mirror_images_apart_and_the_saved_model_agrees(run):
    assert run.top1_error == 0
    assert zoo.evaluate(run.model).top1_error == 0


def test_its_own_photos_are_familiar_and_noise_is_not(run, photos):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    *own, strange = zoo.predict(run.model, photos / "left", noise)
    assert sum(answer.reason is not None for answer in own) <= 2
    assert "unlike" in strange.reason


def test_the_file_holds_stock_layers_and_no_path(run):
    model = keras.saving.load_model(run.model)
    assert all(type(layer).__module__.startswith("keras.src.layers") for layer in model.layers)
    with zipfile.ZipFile(run.model) as archive:
        assert "mine.safetensors" not in archive.read("card.json").decode()
    assert zoo.card(run.model).settings["backbone"] == "efficientnet"


def test_prediction_does_not_import_tensorflow(run, photos):
    program = "import sys, zoo; print(zoo.predict(*sys.argv[1:])[0].label, 'keras' in sys.modules)"
    command = [sys.executable, "-c", program, run.model, photos / "right" / "1.png"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "right False\n"


def test_a_resumed_run_ends_with_the_same_weights(run, photos, tmp_path, monkeypatch, no_onnx_copy):
    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    save = Checkpointed.save
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpointed, "save", save_and_stop)
        zoo.train("photo", data=photos, out=tmp_path, **SMALL)
    assert not changed_layers(run.model, zoo.train("photo", out=tmp_path, resume=True).model)


def test_init_keeps_the_front_and_learns_other_classes(run, tmp_path, no_onnx_copy):
    x = np.random.default_rng(0).integers(0, 80, (30, 20, 20, 3), np.uint8)
    y = np.arange(30) % 3
    x[np.arange(30), ..., y] += 170
    result = zoo.train("photo", data=(x, y), init=run.model, out=tmp_path, epochs=1)
    assert (result.classes, result.top1_error) == (["0", "1", "2"], 0)
    last_block = {name for name in weights_by_layer(run.model) if name.startswith("blocks_6")}
    assert changed_layers(run.model, result.model) == last_block | {"conv_head", "head"}


def test_folds_and_scores_run_the_backbone_once_a_picture(
    photos, zoo_cli, monkeypatch, no_onnx_copy
):
    seen, run_front = [], features._run
    monkeypatch.setattr(features, "_run", lambda f, x: seen.append(len(x)) or run_front(f, x))
    options = "--folds", 2, "--epochs", 0, "--set", "size=64", "--json"
    result = json.loads(zoo_cli("train", "photo", "--data", photos, *options).stdout)
    assert (len(result["folds"]), result["epochs"], sum(seen)) == (2, 0, 40)
    assert result["top1_error"] < 0.1


def test_the_onnx_copy_can_hold_dinov2s_activation():
    model = keras.Sequential([keras.Input((5,)), keras.layers.Activation("gelu")])
    x = np.linspace(-4, 4, 10, dtype=np.float32).reshape(2, 5)
    np.testing.assert_allclose(onnx.onnx_scorer(onnx.to_onnx(model))(x), model(x), atol=1e-6)


def test_a_photo_keeps_its_proportions(tmp_path):
    picture = Image.new("L", (600, 200))
    ImageDraw.Draw(picture).ellipse((210, 10, 390, 190), 255)
    picture.save(tmp_path / "wide.png")
    disc = read_input(tmp_path / "wide.png", RECIPES["photo"].form)[..., 0] > 127
    assert disc.any(0).sum() == pytest.approx(disc.any(1).sum(), abs=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "photo has no data of its own"),
        ("--set backbone=resnet", "no backbone or file"),
        ("--set backbone=dinov2 --set size=100", "a size that 14 divides"),
        ("--set blocks=14", "blocks from 1 to 13"),
    ],
)
def test_mistakes_get_a_sentence(zoo_cli, options, message):
    result = zoo_cli("train", "photo", *options.split())
    assert result.exit_code
    assert message in result.stderr
