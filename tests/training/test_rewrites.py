import keras
import numpy as np
import pytest
import tensorflow as tf

import zoo
from zoo.training.cpu.rewrites import compilable_form, fused_form


def value_and_gradients(network, x, **options):
    with tf.GradientTape() as tape:
        y = network(x, **options)
        loss = tf.reduce_sum(tf.sin(y))
    return [y, *tape.gradient(loss, network.trainable_variables)]


@pytest.mark.parametrize(
    ("shape", "layers"),
    [((28, 28, 1), "6c5-2s-12c5-2s"), ((13, 19, 3), "4c2-3s-2c3-2s"), ((9, 9, 2), "3c4-2s-2c1-1s")],
)
def test_a_folded_network_equals_the_plain_one(shape, layers):
    plain = zoo.toolbox_cnn(shape, 4, layers)
    rng = np.random.default_rng(0)
    plain.set_weights([rng.normal(0, 0.3, weight.shape) for weight in plain.weights])
    folded = compilable_form(plain)
    assert not any(isinstance(layer, keras.layers.Conv2D) for layer in folded.layers)
    x = tf.constant(rng.uniform(0, 255, (5, *shape)), tf.float32)
    for one, other in zip(
        value_and_gradients(folded, x), value_and_gradients(plain, x), strict=True
    ):
        np.testing.assert_allclose(one, other, atol=1e-5)


def test_stock_convolutions_are_kept_from_xla():
    assert compilable_form(zoo.lenet()) is None
    assert compilable_form(zoo.toolbox_cnn(layers="6c5-2s-4c3")) is None


@pytest.mark.parametrize("count", [1, 6])
def test_fused_batch_norm_equals_the_plain_one(count):
    plain = zoo.fast_cnn((12, 12, 1), 4)
    rng = np.random.default_rng(0)
    start = [rng.normal(0, 0.5, weight.shape) for weight in plain.weights]
    x = tf.constant(rng.uniform(0, 255, (count, 12, 12, 1)), tf.float32)
    fused = fused_form(plain)
    assert not any(isinstance(layer, keras.layers.BatchNormalization) for layer in fused.layers)
    results = []
    for network in (fused, plain):
        plain.set_weights(start)
        results.append([*value_and_gradients(network, x, training=True), *plain.get_weights()])
    for one, other in zip(*results, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4, rtol=1e-4)
