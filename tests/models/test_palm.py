import json
import zipfile

import keras
import numpy as np
import pytest
from scipy.special import expit

import zoo
from zoo.data.dataset import NO_CLASS
from zoo.data.hands.drawn import draw
from zoo.inference.locate import shipped_model
from zoo.models.palm.network import _sharpness
from zoo.models.palm.plan import ConvMuon, augment, plan_palm


@pytest.fixture(scope="module")
def model():
    return zoo.load("palm", pretrained=True)


@pytest.fixture(scope="module")
def drawn():
    return draw(280, seed=2024)


def scores(model, pictures):
    return model.predict(pictures.astype(np.float32), batch_size=20, verbose=0)


def test_a_mirror_swaps_the_scores_exactly_and_a_quarter_turn_keeps_them(model, drawn):
    pictures = drawn.x[:20]
    plain = scores(model, pictures)
    assert np.array_equal(scores(model, pictures[:, :, ::-1]), plain[:, ::-1])
    np.testing.assert_allclose(scores(model, np.rot90(pictures, axes=(1, 2))), plain, atol=1e-5)
    np.testing.assert_allclose(plain.sum(axis=1), 1, atol=1e-6)


def test_the_shipped_model_is_right_calibrated_and_unsure_without_a_hand(model, drawn):
    probabilities, shown = scores(model, drawn.x), drawn.y != NO_CLASS
    right, confidence = probabilities.argmax(axis=1) == drawn.y, probabilities.max(axis=1)
    assert right[shown].mean() > 0.93
    assert abs(confidence[shown].mean() - right[shown].mean()) < 0.04
    assert (confidence[~shown] < zoo.card("palm", pretrained=True).unsure_below).mean() >= 0.9


def test_the_shipped_file_is_small_and_holds_stock_layers_only():
    path = shipped_model("palm")
    modules = set()
    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read("config.json"), object_hook=lambda d: modules.add(d.get("module")))
    stock = {"keras", "keras.layers", "keras.initializers", "keras.src.models.functional"}
    assert modules - {None} <= stock
    assert path.stat().st_size < 3_000_000


def test_the_saved_model_sums_up_eight_runs_of_the_tower_that_is_trained(model, drawn):
    turns = np.stack([np.rot90(drawn.x[0], k) for k in range(4)]).astype(np.float32)
    network = plan_palm(model, 0.1, 10).network
    outputs = network(np.concatenate([turns, turns[:, :, ::-1]]))
    sides, hands = outputs["scores"].numpy(), outputs["is_hand"].numpy()
    is_right = (sides[:, 1] - sides[:, 0]) @ np.repeat([1, -1], 4) / 8
    a, b = (model.get_layer(f"{n}_calibration").get_weights()[0].item() for n in ("side", "hand"))
    shown = expit(b * hands.mean())
    expected = shown * expit(2 * a * is_right) + (1 - shown) / 2
    assert scores(model, drawn.x[:1])[0, 1] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("count", [0, 1, 5, 64])
def test_augmenting_swaps_the_label_exactly_when_it_mirrors(count):
    pictures = np.zeros((count, 24, 24, 4), np.float32)
    labels = np.resize([1, 0, NO_CLASS], count).astype(np.int32)
    # Three marks in the map of parts, whose order round the triangle is the side.
    pictures[:, 8, 8, 3], pictures[:, 8, 14, 3], pictures[:, 14, 8, 3] = 1, 2, 3
    pictures[labels == 0] = pictures[labels == 0, :, ::-1]
    batch = {"inputs": pictures[..., :3], "labels": labels, "parts": pictures[..., 3]}
    batch = augment(batch, keras.random.SeedGenerator(0))
    changed = np.concatenate([batch["inputs"], batch["parts"][..., None]], axis=3)
    new = np.asarray(batch["labels"])
    assert changed.shape == pictures.shape
    assert (new == NO_CLASS).sum() == (labels == NO_CLASS).sum()
    for picture, label in zip(changed[new != NO_CLASS], new[new != NO_CLASS], strict=True):
        first, *others = (np.argwhere(picture[..., 3] == mark)[0] for mark in (1, 2, 3))
        assert label == (np.linalg.det(others - first) < 0)


def test_muon_moves_a_kernel_as_keras_moves_its_matrix():
    gradient = np.random.default_rng(0).normal(size=(3, 3, 4, 5)).astype(np.float32)
    kernel, matrix = keras.Variable(np.ones_like(gradient)), keras.Variable(np.ones((36, 5), "f"))
    ConvMuon(0.1).apply([gradient], [kernel])
    keras.optimizers.Muon(0.1).apply([gradient.reshape(36, 5)], [matrix])
    np.testing.assert_allclose(kernel.numpy().reshape(36, 5), matrix.numpy(), atol=1e-6)


def test_calibration_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, 20_000)
    truth = rng.random(len(logits)) < expit(0.5 * logits)
    assert _sharpness(logits, truth).item() == pytest.approx(0.5, abs=0.02)
