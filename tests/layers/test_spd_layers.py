import keras
import numpy as np
import pytest
import scipy.linalg
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.covariance import shrunk_covariance

from zoo import layers


def covariances(count=6, size=4, seed=0):
    signals = np.random.default_rng(seed).standard_normal((count, size, 3 * size))
    return signals @ signals.swapaxes(1, 2) / (3 * size)


MATRIX_LAYERS = [
    (layers.BiMap, {"size": 3}),
    (layers.BiMap, {"size": 6}),
    (layers.ReEig, {"epsilon": 0.5}),
    (layers.LogEig, {"epsilon": 0.5}),
    (layers.ExpEig, {}),
    (layers.EntrywiseRectifier, {"epsilon": 0.5}),
    (layers.RiemannianBatchNorm, {"momentum": 0.5, "iterations": 2, "use_bias": False}),
    (layers.TangentWhitening, {"rank": 3, "ceiling": 2.0}),
    (layers.UnitScale, {}),
    (layers.Shrinkage, {"amount": 0.2}),
    (layers.Sphering, {"size": 3}),
]


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        *MATRIX_LAYERS,
        (layers.CovariancePooling, {"ridge": 0.1}),
        (layers.LaggedCovariance, {"lags": 2, "delay": 3}),
        (layers.WaveMoments, {"count": 2, "offsets": (1, 2, 3, 4)}),
        (layers.FilterBank, {"sampling_rate": 8, "bands": ((1, 3), (3, 4))}),
        (layers.UnitCheck, {"unit": 2.0, "recordings": True}),
    ],
)
def test_a_layer_computes_in_float64_and_survives_saving(kind, arguments, tmp_path):
    x, layer = covariances(), kind(**arguments)
    if hasattr(layer, "adapt"):
        layer.adapt(x)
    model = keras.Sequential([keras.Input((4, 4), dtype="float64"), layer])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    y = model(x).numpy()
    assert (y.dtype, y.shape[1:]) == (np.float64, model.output_shape[1:])
    assert arguments.items() <= loaded.layers[0].get_config().items()
    np.testing.assert_array_equal(loaded(x), y)
    assert kind(**arguments, dtype="float32")(x).dtype == "float32"


@pytest.mark.parametrize(("kind", "arguments"), MATRIX_LAYERS)
def test_a_layer_keeps_leading_axes_and_refuses_other_shapes(kind, arguments):
    x, layer = covariances(), kind(**arguments)
    np.testing.assert_allclose(layer(x.reshape(3, 2, 4, 4))[1, 0], layer(x)[2], atol=1e-14)
    with pytest.raises(ValueError, match=r"square matrices.*\(6, 4, 3\)"):
        kind(**arguments)(x[..., :3])


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (layers.BiMap, "size", 0),
        (layers.ReEig, "epsilon", 0),
        (layers.LogEig, "epsilon", -1),
        (layers.CovariancePooling, "ridge", -1),
        (layers.RiemannianBatchNorm, "momentum", 2),
        (layers.Shrinkage, "amount", 2),
        (layers.LaggedCovariance, "lags", 0),
        (layers.TangentWhitening, "ceiling", float("nan")),
    ],
)
def test_a_bad_argument_is_named(kind, name, value):
    with pytest.raises(ValueError, match=f"{name}={value}"):
        kind(**{name: value})


@settings(max_examples=15)
@given(st.integers(1, 8), st.integers(0, 99))
def test_bimap_interlaces_when_it_shrinks_and_adds_zeros_when_it_grows(size, seed):
    x, layer = covariances(seed=seed), layers.BiMap(size)
    y, w = layer(x).numpy(), layer.kernel.numpy()
    np.testing.assert_allclose(y, w.T @ x @ w, atol=1e-14)
    before, after = np.linalg.eigvalsh(x), np.linalg.eigvalsh(y)
    if size < 4:
        assert (before[:, :size] <= after + 1e-12).all()
        assert (after <= before[:, -size:] + 1e-12).all()
    else:
        np.testing.assert_allclose(after, np.pad(before, [(0, 0), (size - 4, 0)]), atol=1e-13)


def test_the_log_euclidean_average_is_scipys():
    a, b = covariances(2)
    expected = scipy.linalg.expm((scipy.linalg.logm(a) + scipy.linalg.logm(b)) / 2)
    np.testing.assert_allclose(layers.LogEuclideanAverage()([a[None], b[None]])[0], expected)
    with pytest.raises(ValueError, match="list of inputs of one shape"):
        layers.LogEuclideanAverage()([a[None], b[None, :3, :3]])


def test_the_entrywise_rectifier_moves_only_small_negative_entries():
    y = layers.EntrywiseRectifier(0.1)(np.array([[[1e-3, 0], [-0.05, -0.3]]]))
    assert y.numpy().tolist() == [[[1e-3, -0.1], [-0.1, -0.3]]]


def test_covariance_pooling_is_numpys_over_all_positions():
    maps = np.random.default_rng(0).standard_normal((2, 5, 6, 3))
    expected = np.cov(maps[1].reshape(-1, 3).T)
    expected += 0.01 * np.trace(expected) * np.eye(3)
    np.testing.assert_allclose(layers.CovariancePooling(0.01)(maps)[1], expected)


def test_the_reconstruction_loss_is_a_hundredth_of_the_mean_squared_distance():
    a, b = covariances(), covariances(seed=1)
    expected = 0.01 * np.mean(np.linalg.norm(a - b, axis=(1, 2)) ** 2)
    np.testing.assert_allclose(layers.ReconstructionLoss()(a, b), expected, rtol=1e-14)


def test_the_unit_ignores_zero_matrices_and_outliers():
    layer = layers.UnitScale()
    layer.adapt(np.multiply.outer([0, 0, 0, 0, 1e-26, 2e-26, 1], np.eye(3)))
    assert layer.unit.numpy() == pytest.approx(2e-26, abs=0)


def test_batch_norm_centres_at_the_riemannian_mean_and_moves_along_the_geodesic():
    x, layer = covariances(), layers.RiemannianBatchNorm(momentum=0.75, iterations=25)
    layer(np.stack([16 * np.eye(4)]), training=True)
    np.testing.assert_allclose(layer.moving_mean, 16 * np.eye(4))
    centred = layer(x, training=True).numpy()
    np.testing.assert_allclose(sum(map(scipy.linalg.logm, centred)), 0, atol=1e-10)
    moved = layer.moving_mean.numpy()
    layer.adapt(x)
    np.testing.assert_allclose(layer(x), centred, atol=1e-12)
    np.testing.assert_allclose(np.linalg.matrix_power(moved / 8, 4), layer.moving_mean, atol=1e-12)


def test_batch_norm_carries_a_constant_batch_to_its_bias():
    x, bias = covariances(2)
    layer = layers.RiemannianBatchNorm()
    layer.build((None, 4, 4))
    layer.bias.assign(bias)
    np.testing.assert_allclose(layer(np.stack([x, x]), training=True)[0], scipy.linalg.expm(bias))


@pytest.mark.parametrize("x", [covariances(), np.stack([np.eye(4)] * 6)], ids=["spread", "tied"])
def test_batch_norm_has_the_finite_difference_gradient(x):
    layer, rng = layers.RiemannianBatchNorm(), np.random.default_rng(0)
    upstream, direction, turn = rng.standard_normal(x.shape), covariances(seed=1), covariances()[0]

    def objective(step):
        layer.bias.assign(step * turn)
        return np.sum(layer(x + step * direction, training=True) * upstream)

    with tf.GradientTape() as tape:
        tape.watch(inputs := tf.constant(x))
        y = layer(inputs, training=True)
    by_x, by_bias = tape.gradient(y, [inputs, layer.bias.value], tf.constant(upstream))
    expected = (objective(1e-6) - objective(-1e-6)) / 2e-6
    assert np.sum(by_x * direction) + np.sum(by_bias * turn) == pytest.approx(expected, rel=1e-6)


def test_whitening_keeps_distances_until_adapted_and_then_caps_the_main_axes():
    x = covariances(200) + np.multiply.outer(np.linspace(0, 30, 200), np.eye(4))
    layer = layers.TangentWhitening(ceiling=2.0)
    vectors = layer(x).numpy()
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), np.linalg.norm(x, axis=(1, 2)))
    layer.adapt(x)
    before, after = (
        np.linalg.eigvalsh(np.cov(v.T, bias=True)) for v in (vectors, layer(x).numpy())
    )
    capped = before / (1 + before / (2 * before.mean()))
    np.testing.assert_allclose(after, capped / capped.mean(), rtol=1e-6)


@pytest.mark.parametrize(
    "first",
    [
        lambda: layers.RiemannianBatchNorm(),
        lambda: layers.RiemannianBatchNorm(trainable=False),
        lambda: layers.UnitScale(),
    ],
    ids=["batch norm", "frozen batch norm", "unit scale"],
)
def test_a_network_that_nobody_adapted_learns_alike_in_any_units(first):
    x, y, answers = covariances(), np.arange(6) % 2, []
    for unit in (1.0, 1e-12):
        keras.utils.set_random_seed(0)
        head = keras.layers.Flatten(), keras.layers.Dense(2, "softmax")
        model = keras.Sequential([first(), layers.LogEig(1e-4), *head])
        model.compile("sgd", "sparse_categorical_crossentropy")
        model.train_on_batch(unit * x, y)
        answers.append(model(unit * x).numpy())
    np.testing.assert_allclose(*answers, atol=1e-5)
    assert np.ptp(answers[1][:, 0]) > 0.05


def test_matrices_in_other_units_give_no_answer():
    x, scale = covariances(), layers.UnitScale()
    scale.adapt(x)
    for layer in (scale, layers.UnitCheck(1.0)):
        model = keras.Sequential([layer, layers.LogEig(1e-4)])
        for fine in (0 * x, 1e3 * x, np.stack([x[0], 1e9 * x[1]])):
            assert np.isfinite(model(fine)).all()
        for factor in (1e-6, 1e6):
            with pytest.raises(ValueError, match="units look wrong"):
                model(factor * x)
        in_a_graph = tf.function(layer)
        assert np.isnan(in_a_graph(1e6 * x)).all()
        assert np.isfinite(in_a_graph(x)).all()


def test_keras_never_compiles_a_spectral_layer_with_xla():
    model = keras.Sequential([keras.Input((4, 4)), layers.LogEig()])
    with pytest.warns(UserWarning, match="jit_compile=False"):
        model.compile(jit_compile=True)
    assert not model.jit_compile


def test_shrinkage_is_scikit_learns():
    x = covariances()
    np.testing.assert_allclose(layers.Shrinkage(0.3)(x), shrunk_covariance(x, 0.3))


def test_sphering_undoes_the_units_of_each_channel():
    x, units, spectra = covariances(), np.diag([1e-13, 1e-5, 1e-6, 1e-9]), []
    for matrices in (x, units @ x @ units):
        layer = layers.Sphering(4)
        layer.adapt(matrices)
        spectra.append(np.linalg.eigvalsh(layer(matrices)))
    np.testing.assert_allclose(*spectra)
    assert 0.5 < np.median(spectra[0]) < 2
