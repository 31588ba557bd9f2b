"""Heat maps, on data whose deciding patch is known."""

import keras
import numpy as np
import pytest
from keras import layers

import zoo
from zoo.cards import Card
from zoo.data.form import InputForm
from zoo.inference.opening import classifier_for
from zoo.plots.overlays import with_heat


def classifier(network, scores="logits"):
    form = InputForm("squeeze", network.input_shape[1:])
    return classifier_for(Card(("a", "b"), form, scores, "patches"), None, network)


def peak(heat):
    return np.array(np.unravel_index(heat.argmax(), heat.shape))


def patches(count, seed):
    """Noise with a striped patch, whose direction is the class, and a brighter plain decoy."""
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 60, (count, 28, 28), np.uint8), np.arange(count) % 2
    stripes = np.tile(np.array([200, 0], np.uint8), (6, 3))
    corners = np.empty((count, 2), int)
    for row in range(count):
        quarters = np.array([[0, 0], [0, 14], [14, 0], [14, 14]])[rng.permutation(4)[:2]]
        (top, left), (decoy_top, decoy_left) = quarters + rng.integers(0, 9, (2, 2))
        x[row, top : top + 6, left : left + 6] = stripes.T if y[row] else stripes
        x[row, decoy_top : decoy_top + 6, decoy_left : decoy_left + 6] = 255
        corners[row] = top, left
    return x[..., None], y, corners


def test_a_trained_network_looks_at_the_deciding_patch_and_not_at_the_decoy():
    keras.utils.set_random_seed(0)
    stack = [layers.Rescaling(1 / 255), layers.Conv2D(8, 3, activation="relu")]
    stack += [layers.GlobalMaxPooling2D(), layers.Dense(2, "softmax")]
    network = keras.Sequential([keras.Input((28, 28, 1)), *stack])
    network.compile(keras.optimizers.Adam(0.03), "sparse_categorical_crossentropy")
    network.fit(*patches(400, seed=0)[:2], epochs=8, verbose=0)

    model, (x, y, corners) = classifier(network, "softmax"), patches(20, seed=1)
    for answer, label, corner in zip(model.predict(x), y, corners, strict=True):
        assert answer.label == "ab"[label]
        inside = peak(zoo.heat_map(model, answer)) - corner
        assert ((inside >= 0) & (inside < 6)).all()


def reader_of_one_patch(shape, patch, gain, activation=None):
    """A dense network whose log-odds of "b" are `gain` times the mean of `patch`."""
    kernel = np.zeros((*shape, 2))
    kernel[(*patch, slice(None), 1)] = 1
    stack = [keras.Input(shape), layers.Flatten(), layers.Dense(2, activation, use_bias=False)]
    network = keras.Sequential(stack)
    network.set_weights([gain * kernel.reshape(-1, 2) / kernel.sum()])
    return network


@pytest.mark.parametrize("shape", [(28, 28, 1), (40, 90, 3), (224, 224, 3)])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_peak_is_the_evidence_that_the_patch_holds_even_when_the_model_is_certain(
    shape, mirrored
):
    height, width, _ = shape
    patch = np.s_[: height // 16, -width // 16 :]  # In the top right corner.
    model = classifier(reader_of_one_patch(shape, patch, 0.2, "softmax"), "softmax")
    x = np.full(shape, 50, np.uint8)
    x[patch] = x[patch[::-1]] = 250
    (answer,) = model.predict(x[:, ::-1] if mirrored else x, mirrored=mirrored)
    heat = zoo.heat_map(model, answer)
    assert answer.confidence == 1
    assert heat.shape == (height, width)
    evidence = 0.2 * (250 - 50)  # Some of the covers that count for a pixel hide it only in part.
    assert 0.75 * evidence < heat[patch].max() == heat.max() < 1.001 * evidence
    assert abs(heat[height // 2 :]).max() < 1e-2 > abs(heat[:, : width // 2]).max()


def test_a_model_that_ignores_the_picture_is_not_drawn_as_looking_somewhere():
    model = classifier(reader_of_one_patch((28, 28, 1), np.s_[:4, :4], 1e-5))
    x = np.zeros((28, 28, 1), np.uint8)
    x[:4, :4] = 255
    heat = zoo.heat_map(model, model.predict(x)[0])
    assert heat.max() > 0
    assert with_heat(0 * x, heat).max() < 15


def test_an_answer_of_another_model_is_refused():
    small, large = (classifier(reader_of_one_patch((n, n, 1), np.s_[:2, :2], 1)) for n in (3, 9))
    (answer,) = small.predict(np.eye(3))
    assert zoo.heat_map(small, answer).shape == (3, 3)
    with pytest.raises(zoo.ZooError, match="Give the model that made it"):
        zoo.heat_map(large, answer)
    with pytest.raises(zoo.ZooError, match="are for image models"):
        zoo.heat_map("spdnet", answer)
