import json
import zipfile

import keras
import numpy as np
import pytest

import zoo
from zoo.data.hands.drawn import draw
from zoo.data.hands.geometry import Square, as_pairs, as_points
from zoo.inference.locate import shipped_model
from zoo.models.palm.losses import turn_thumbnails
from zoo.models.palm.plan import ConvMuon


@pytest.fixture(scope="module")
def model():
    return keras.saving.load_model(shipped_model("palm"))


@pytest.fixture(scope="module")
def drawn():
    return draw(36, seed=2024)


def scores(model, pictures):
    return model.predict(pictures.astype(np.float32), batch_size=6, verbose=0)


def test_a_mirror_swaps_the_scores_exactly(model, drawn):
    plain = scores(model, drawn.x[:6])
    assert np.array_equal(scores(model, drawn.x[:6, :, ::-1]), plain[:, ::-1])
    np.testing.assert_allclose(plain.sum(axis=1), 1, atol=1e-6)


def test_plain_keras_tells_the_side_at_any_angle_and_is_unsure_without_a_hand(model, drawn):
    assert (scores(model, drawn.x).argmax(axis=1) == drawn.y).mean() > 0.9
    noise = np.random.default_rng(0).uniform(0, 255, (6, 224, 224, 3))
    assert scores(model, noise).max() < zoo.card("palm").unsure_below


def test_the_shipped_file_is_small_and_holds_both_networks_in_stock_layers(model):
    path = shipped_model("palm")
    modules = set()
    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read("config.json"), object_hook=lambda d: modules.add(d.get("module")))
    stock = {"keras", "keras.layers", "keras.initializers", "keras.src.models.functional"}
    assert modules - {None} <= stock
    assert path.stat().st_size < 10_000_000
    assert set(model.get_layer("finder").output) == {"fine", "coarse", "close_up"}
    assert set(model.get_layer("judge").output) == {"side", "shows", "points", "valleys"}


def test_a_turned_thumbnail_keeps_its_place():
    # One mark is at the crop's centre, and the other at the middle of its top edge.
    crop = Square((2.5 - 1.5j) / 16, (4 + 8j) / 16)
    thumbnails = np.zeros((64, 16, 16, 1), np.float32)
    marks = np.array([0, -0.5j])
    for mark, (x, y) in enumerate(as_pairs(crop.to_picture(marks)) * 16 + 8, 1):
        thumbnails[:, int(y), int(x)] = mark
    place = np.tile(as_pairs(np.array(crop)), (64, 1, 1)).astype(np.float32)
    batch = {"inputs": keras.ops.array(thumbnails), "place": keras.ops.array(place)}
    batch = turn_thumbnails(batch, keras.random.SeedGenerator(0))
    turned, places = np.asarray(batch["inputs"]), as_points(np.asarray(batch["place"]))
    assert len(np.unique(places[:, 1])) == 8
    for thumbnail, place in zip(turned, places, strict=True):
        x, y = (as_pairs(Square(*place).to_picture(marks)) * 16 + 8).astype(int).T
        assert thumbnail[y, x, 0].tolist() == [1, 2]


def test_muon_moves_a_kernel_as_keras_moves_its_matrix():
    gradient = np.random.default_rng(0).normal(size=(3, 3, 4, 5)).astype(np.float32)
    kernel, matrix = keras.Variable(np.ones_like(gradient)), keras.Variable(np.ones((36, 5), "f"))
    ConvMuon(0.1).apply([gradient], [kernel])
    keras.optimizers.Muon(0.1).apply([gradient.reshape(36, 5)], [matrix])
    np.testing.assert_allclose(kernel.numpy().reshape(36, 5), matrix.numpy(), atol=1e-6)
