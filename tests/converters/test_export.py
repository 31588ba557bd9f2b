"""Each export is opened here as its users would open it, without the code that wrote it."""

import json
import zipfile

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import zoo
from zoo.cards import Card
from zoo.converters import export
from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.data.hands import drawn as hands
from zoo.errors import ZooError
from zoo.inference.locate import shipped_model
from zoo.recipes import RECIPES

CLASSES = ("左 hand", 'a "b"\nc')


def run_onnx(path, x):
    session = onnxruntime.InferenceSession(path)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    return session.run(None, {"pixels": x})[0], classes


def run_litert(path, x):
    run = Interpreter(model_path=str(path)).get_signature_runner()
    return run(inputs=x)["output_0"], json.loads(zipfile.Path(path, "model.json").read_bytes())[
        "classes"
    ]


def run_saved_model(path, x):
    scores = tf.saved_model.load(path).signatures["serving_default"](inputs=x)["output_0"]
    return scores, json.loads((path / "assets.extra/model.json").read_bytes())["classes"]


RUNNERS = {"out.onnx": run_onnx, "out.tflite": run_litert, "out": run_saved_model}


def samples(form, count=3):
    rng = np.random.default_rng(1)
    if len(form.shape) == 2:
        signals = rng.normal(size=(count, form.shape[0], 100))
        return signals @ signals.mT / 100
    if form == hands.FORM:
        return hands.draw(count, seed=1).x
    return rng.uniform(0, 255, (count, *form.shape)).astype(np.float32)


@pytest.fixture
def tiny(tmp_path):
    model = keras.Sequential(
        [keras.Input((4, 4, 1)), keras.layers.Flatten(), keras.layers.Dense(2)]
    )
    card = Card(CLASSES, InputForm("squeeze", (4, 4, 1)), "logits", "toys", data="/home/private")
    zoo.save(model, tmp_path / "tiny.keras", card)
    return tmp_path / "tiny.keras"


@pytest.mark.parametrize("name", RECIPES)
def test_every_model_exports_and_agrees_with_keras(name, tmp_path):
    path = shipped_model(name)
    if path is None:
        recipe, path = RECIPES[name], tmp_path / "untrained.keras"
        train = Split(samples(recipe.form), np.array([0, 1, 0], np.int32))
        model = recipe.build(Dataset({"train": train}, CLASSES, recipe.form, "", ""))
        for weight in model.trainable_weights:  # Some start at 0, which gives constant scores.
            weight.assign_add(keras.random.normal(weight.shape, 0, 0.02, weight.dtype, seed=0))
        zoo.save(model, path, Card(CLASSES, recipe.form, "softmax", "nothing"))
    model, card = zoo.load(path), zoo.card(path)
    x = samples(card.form).astype(model.inputs[0].dtype)
    expected = model(tf.constant(x)).numpy()
    for dest, run in RUNNERS.items():
        if len(card.form.shape) == 2 and dest != "out":
            with pytest.raises(ZooError, match=r"model cannot .* as a SavedModel"):
                zoo.convert(path, tmp_path / dest)
            assert not (tmp_path / dest).exists()
            continue
        zoo.convert(path, tmp_path / dest)
        scores, classes = run(tmp_path / dest, x)
        np.testing.assert_allclose(scores, expected, atol=1e-4)
        assert tuple(classes) == card.classes


def test_names_travel_intact_and_paths_do_not(tiny, tmp_path):
    for dest, run in RUNNERS.items():
        zoo.convert(tiny, tmp_path / dest)
        assert tuple(run(tmp_path / dest, np.zeros((1, 4, 4, 1), np.float32))[1]) == CLASSES
    labels = zipfile.Path(tmp_path / "out.tflite", "labels.txt").read_text("utf-8")
    assert labels.splitlines() == ["左 hand", r'a "b"\nc']
    assert b"private" not in (tmp_path / "out.onnx").read_bytes()


@pytest.mark.parametrize("dest, kind", [("out.onnx", "ONNX"), ("out", "SavedModel")])
@pytest.mark.parametrize("fault", [lambda x: np.full((len(x), 2), np.nan), lambda x: 1 / 0])
def test_a_failed_export_leaves_the_old_one(tiny, tmp_path, monkeypatch, dest, kind, fault):
    old = tmp_path / (dest if kind == "ONNX" else "out/saved_model.pb")
    old.parent.mkdir(exist_ok=True)
    old.write_text("old")
    before = set(tmp_path.rglob("*"))
    with monkeypatch.context() as patch:
        patch.setitem(export.FORMATS, kind, export.FORMATS[kind]._replace(open=lambda path: fault))
        with pytest.raises(ZooError, match="was not written"):
            zoo.convert(tiny, tmp_path / dest)
    assert (old.read_text(), set(tmp_path.rglob("*"))) == ("old", before)
    zoo.convert(tiny, tmp_path / dest)
    assert old.read_bytes() != b"old"


def test_an_export_with_other_scores_is_refused(tiny, tmp_path, monkeypatch):
    to_onnx = export.to_onnx
    monkeypatch.setattr(export, "to_onnx", lambda model: to_onnx(keras.models.clone_model(model)))
    with pytest.raises(ZooError, match="differ from Keras's"):
        zoo.convert(tiny, tmp_path / "out.onnx")


def test_a_folder_that_holds_something_else_is_kept(tiny, tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/draft.tex").touch()
    with pytest.raises(ZooError, match="not an earlier SavedModel"):
        zoo.convert(tiny, tmp_path / "thesis")
    assert (tmp_path / "thesis/draft.tex").exists()


def test_a_model_without_a_card_exports_with_classes_by_index(tmp_path):
    keras.Sequential([keras.Input((16,)), keras.layers.Dense(3)]).save(tmp_path / "plain.keras")
    zoo.convert(tmp_path / "plain.keras", tmp_path / "out.onnx", pixels="0..1")
    assert run_onnx(tmp_path / "out.onnx", np.zeros((2, 4, 4, 1), np.float32))[1] == ["0", "1", "2"]
