import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import log_softmax, softmax

import zoo
from zoo.errors import UsageError
from zoo.models.specs import Convolution, parse_hidden, parse_layers
from zoo.recipes import RECIPES
from zoo.training.devices import find_devices
from zoo.training.steps import Stepper


def lenet_logits(x, weights, mean):
    x = x - mean
    for kernel, bias in (weights[:2], weights[2:4]):
        patches = sliding_window_view(x, (5, 5), axis=(1, 2))
        x = np.einsum("nhwcij,ijco->nhwo", patches, kernel, optimize=True) + bias
        n, side, _, maps = x.shape
        x = x.reshape(n, side // 2, 2, side // 2, 2, maps).max(axis=(2, 4))
    return np.maximum(x.reshape(len(x), -1) @ weights[4] + weights[5], 0) @ weights[6] + weights[7]


def test_lenet_is_matconvnets(mnist):
    """Its outputs, its objective, and two steps of the last bias, against NumPy."""
    recipe = RECIPES["mnist_lenet"].with_settings({"weight_decay": 0.5, "lr": 0.0001})
    model = recipe.build(mnist)
    assert model.count_params() == 431_080
    assert np.std(model.get_weights()[4]) == pytest.approx(0.01, rel=0.02)
    model.weights[-1].assign(np.arange(10) / 10)
    batch, mean = mnist.train.take(slice(8)), mnist.train.x.mean(axis=0)
    stepper = Stepper(recipe.plan(model, mnist, 1), find_devices())
    velocity = 0
    for _ in range(2):
        weights = model.get_weights()
        logits = lenet_logits(batch.x, weights, mean)
        np.testing.assert_allclose(model(batch.x), softmax(logits, axis=1), atol=1e-5)
        objective = stepper.train(batch, np.arange(8), 8, np.random.default_rng(0)).figures()
        expected = -log_softmax(logits, axis=1)[np.arange(8), batch.y].mean()
        assert objective["objective"] == pytest.approx(expected, rel=1e-5)
        gradient = (softmax(logits, axis=1) - np.eye(10)[batch.y]).mean(axis=0)
        velocity = 0.9 * velocity + gradient + 0.5 * weights[-1]
        np.testing.assert_allclose(model.weights[-1], weights[-1] - 0.0001 * velocity, atol=2e-7)


def test_the_nn_starts_at_four_times_glorot_biases_too():
    kernel, bias, *_ = zoo.toolbox_nn(hidden=[1000]).get_weights()
    limit = 4 * np.sqrt(6 / 1784)
    assert [kernel.max(), -bias.min()] == pytest.approx([limit, limit], rel=0.02)


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ("6c4-2s", "25x25 reaches a pool of 2"),
        ("6c5-4s-3c7", "6x6 reaches a 7x7"),
        ("6x5", "'6x5'"),
    ],
)
def test_a_spec_that_does_not_fit_says_where(layers, cause):
    with pytest.raises(UsageError, match=cause):
        zoo.toolbox_cnn(layers=layers)


@given(st.text("0126cs- ٣\n", max_size=12))
def test_a_spec_is_read_letter_for_letter_or_refused(spec):
    with suppress(UsageError):
        parts = [
            f"{p.maps}c{p.size}" if isinstance(p, Convolution) else f"{p.size}s"
            for p in parse_layers(spec)
        ]
        assert "-".join(parts) == spec
    with suppress(UsageError):
        assert "-".join(map(str, parse_hidden(spec))) == spec


def test_the_builders_train_under_fit_on_jax(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    program = """
import numpy, zoo
x = numpy.random.default_rng(0).uniform(0, 255, (4, 28, 28, 1))
for model in zoo.toolbox_cnn(), zoo.toolbox_nn(), zoo.lenet(batch_norm=True), zoo.fast_cnn():
    model.compile("sgd", "sparse_categorical_crossentropy")
    first, *_, last = model.fit(x, numpy.arange(4), epochs=4, verbose=0).history["loss"]
    print(last < first)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == ["True"] * 4
