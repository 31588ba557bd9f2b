import keras
import numpy as np
import pytest
import tensorflow as tf

from zoo import layers
from zoo.training.stiefel import RiemannianAdam, StiefelSGD


def kernel(rows, columns):
    layer = layers.BiMap(columns)
    layer.build((None, rows, rows))
    return layer.kernel


def project(w, g):
    return g - w @ (w.T @ g + g.T @ w) / 2


def retract(w):
    """The Q whose R has a positive diagonal, by Cholesky and so without a QR routine."""
    return w @ np.linalg.inv(np.linalg.cholesky(w.T @ w).T)


def distance_from_orthonormal(w):
    return np.abs(np.linalg.svd(w, compute_uv=False) - 1).max()


@pytest.mark.parametrize("shape", [(6, 3), (4, 4), (3, 6)])
def test_sgd_takes_the_papers_step_and_a_plain_one_elsewhere(shape):
    w, plain = kernel(*shape), keras.Variable(np.ones(shape), dtype="float64")
    start, gradient = w.numpy(), np.random.default_rng(0).standard_normal(shape)
    StiefelSGD(0.25).apply([tf.constant(gradient)] * 2, [w, plain])
    tall = np.transpose if shape[0] < shape[1] else np.asarray
    expected = retract(tall(start) - 0.25 * project(tall(start), tall(gradient)))
    np.testing.assert_allclose(tall(w.numpy()), expected, atol=1e-13)
    np.testing.assert_allclose(plain.numpy(), 1 - 0.25 * gradient)


@pytest.mark.parametrize("amsgrad", [False, True])
def test_adam_carries_its_momentum_along_and_is_stock_adam_elsewhere(amsgrad):
    w, plain, twin = kernel(5, 3), *(keras.Variable(np.ones((5, 3))) for _ in range(2))
    ours, stock = (
        RiemannianAdam(0.125, amsgrad=amsgrad),
        keras.optimizers.Adam(0.125, amsgrad=amsgrad),
    )
    expected, m, v, peak = w.numpy(), np.zeros((5, 3)), 0, 0
    for t in range(1, 5):
        gradient = np.random.default_rng(t).standard_normal((5, 3)) / 50**t
        ours.apply([tf.constant(gradient)] * 2, [w, plain])
        stock.apply([tf.constant(gradient)], [twin])
        g = project(expected, gradient)
        m, v = 0.9 * project(expected, m) + 0.1 * g, 0.999 * v + 0.001 * np.mean(g**2)
        peak = max(peak, v) if amsgrad else v
        rate = 0.125 * np.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        expected = retract(expected - rate * m / (np.sqrt(peak) + 1e-7))
    np.testing.assert_allclose(w.numpy(), expected, atol=1e-12)
    np.testing.assert_array_equal(plain.numpy(), twin.numpy())


def autoencoder(optimizer):
    inputs = keras.Input((5, 5), dtype="float64")
    model = keras.Sequential([inputs, layers.BiMap(2), layers.BiMap(5)])
    model.compile(optimizer, layers.ReconstructionLoss(0.1), steps_per_execution=500)
    return model


def steps(count):
    x = np.diag([3, 2, 1, 0.5, 0.1])[None]
    return tf.data.Dataset.from_tensors((x, x)).repeat(count)


@pytest.mark.parametrize("kind", [StiefelSGD, RiemannianAdam, keras.optimizers.SGD])
def test_thousands_of_steps_find_the_main_axes_and_stay_orthonormal(kind):
    keras.utils.set_random_seed(0)
    model = autoencoder(kind(0.02))
    model.fit(steps(2000), shuffle=False, verbose=0)
    assert max(map(distance_from_orthonormal, model.get_weights())) < 1e-10
    x = next(iter(steps(1)))[0]
    assert model.loss(x, model(x)).numpy() == pytest.approx(0.1 * (1 + 0.5**2 + 0.1**2), rel=0.02)


@pytest.mark.parametrize("kind", [StiefelSGD, RiemannianAdam])
def test_a_saved_model_resumes_exactly(kind, tmp_path):
    model = autoencoder(kind(0.02))
    model.fit(steps(5), shuffle=False, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for each in (model, loaded):
        each.fit(steps(5), shuffle=False, verbose=0)
    assert type(loaded.optimizer) is kind
    for resumed, unbroken in zip(loaded.get_weights(), model.get_weights(), strict=True):
        np.testing.assert_array_equal(resumed, unbroken)
