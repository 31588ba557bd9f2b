import keras
import numpy as np
import pytest
import tensorflow as tf

import zoo
from zoo.layers.spd import Orthonormal
from zoo.training.cpu.fused_updates import fuse_updates
from zoo.training.cpu.rewrites import compilable_form, fused_form
from zoo.training.stiefel import StiefelSGD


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


@pytest.mark.parametrize(
    "make",
    [
        lambda: keras.optimizers.SGD(0.1, momentum=0.9, nesterov=True),
        lambda: keras.optimizers.Adam(0.1, beta_1=0.7, beta_2=0.9, epsilon=0.01),
        lambda: keras.optimizers.AdamW(0.1, weight_decay=0.5),
        lambda: StiefelSGD(0.1),
    ],
)
def test_fused_updates_equal_kerass_own(make):
    results = []
    for is_fused in (True, False):
        optimizer, rng = make(), np.random.default_rng(0)
        variables = [keras.Variable(np.eye(4, 3), dtype="float32") for _ in range(2)]
        variables[1].constraint = Orthonormal()
        optimizer.build(variables)
        if is_fused:
            fuse_updates(optimizer, variables)
        assert ("update_step" in vars(optimizer)) == is_fused
        for gradients in rng.standard_normal((4, 2, 4, 3), np.float32):
            optimizer.apply(tf.unstack(gradients), variables)
        results.append([variable.numpy() for variable in (*variables, *optimizer.variables)])
    for one, other in zip(*results, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)
