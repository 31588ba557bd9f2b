"""The one spectral operator, against SciPy and finite differences."""

import numpy as np
import pytest
import scipy.linalg
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo.layers import ExpEig, LogEig, ReEig
from zoo.layers.spectral import power, spectral

SPECTRA = {
    "identity": [1, 1, 1, 1, 1],
    "twice the identity": [2, 2, 2, 2, 2],
    "1e-12 apart": [1, 1 + 1e-12, 1 + 2e-12, 3, 3 + 1e-12],
    "condition 1e10": [1e-10, 1e-7, 1e-4, 0.1, 1],
    "distinct": [0.3, 0.7, 1.2, 2, 5],
}


def with_spectrum(values, seed=0):
    if len(set(values)) == 1:
        return np.diag(np.array(values, float))
    u = np.linalg.qr(np.random.default_rng(seed).standard_normal((len(values),) * 2)).Q
    x = (u * values) @ u.T
    return (x + x.T) / 2


def value_and_gradient(function, x, upstream):
    x = tf.constant(x[None])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return y[0].numpy(), tape.gradient(y, x, tf.constant(upstream[None]))[0].numpy()


def assert_near(actual, expected, tolerance=1e-6):
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


@pytest.fixture
def upstream():
    return np.random.default_rng(1).standard_normal((5, 5))


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_exp_has_scipys_frechet_derivative(spectrum, upstream):
    x = with_spectrum(SPECTRA[spectrum])
    expected = scipy.linalg.expm_frechet(x, (upstream + upstream.T) / 2)
    for ours, scipys in zip(value_and_gradient(ExpEig(), x, upstream), expected, strict=True):
        assert_near(ours, scipys, 1e-12)


def block_derivative(function, x, direction):
    """Mathias's theorem: f([[X, E], [0, X]]) has the derivative in its corner."""
    step = 1e-3 * np.linalg.eigvalsh(x)[0]
    return function(np.block([[x, step * direction], [0 * x, x]]))[: len(x), len(x) :] / step


@pytest.mark.filterwarnings("ignore:logm result may be inaccurate")
@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize(
    ("ours", "scipys"),
    [
        (LogEig(), scipy.linalg.logm),
        (lambda x: spectral(x, power(0.5)), scipy.linalg.sqrtm),
        (lambda x: spectral(x, power(-0.5)), lambda x: np.linalg.inv(scipy.linalg.sqrtm(x))),
    ],
    ids=["log", "root", "inverse root"],
)
def test_log_and_powers_have_the_block_matrix_derivative(ours, scipys, spectrum, upstream):
    values = np.array(SPECTRA[spectrum], float)
    # Rotating a matrix of condition 1e10 moves its smallest eigenvalue by a millionth already.
    x = np.diag(values) if spectrum == "condition 1e10" else with_spectrum(values)
    value, gradient = value_and_gradient(ours, x, upstream)
    assert_near(value, scipys(x), 1e-12)
    assert_near(gradient, block_derivative(scipys, x, (upstream + upstream.T) / 2))


def test_log_undoes_exp_in_the_gradient_at_condition_1e10(upstream):
    x = with_spectrum(np.log(SPECTRA["condition 1e10"]))
    _, gradient = value_and_gradient(LogEig(), scipy.linalg.expm(x), upstream)
    assert_near(scipy.linalg.expm_frechet(x, gradient)[1], (upstream + upstream.T) / 2, 1e-5)


@pytest.mark.parametrize(
    "values", [*SPECTRA.values(), [0, 0, 0, 1, 1], [-0.2, 0.01, 0.01 + 1e-12, 0.5, 2]], ids=str
)
@pytest.mark.parametrize(
    ("layers", "f"),
    [
        ([ReEig(0.05)], lambda s: s),
        ([ReEig(0.05), ReEig(0.05)], lambda s: s),
        ([ReEig(0.05), LogEig()], np.log),
        ([LogEig(0.05)], np.log),
    ],
    ids=["ReEig", "ReEig twice", "ReEig then LogEig", "both at once"],
)
def test_clamping_has_the_finite_difference_gradient(layers, f, values, upstream):
    def plain(x):
        s, u = np.linalg.eigh((x + x.T) / 2)
        return (u * f(np.maximum(s, 0.05))) @ u.T

    def ours(x):
        for layer in layers:
            x = layer(x)
        return x

    x, steps = with_spectrum(values), 1e-6 * np.eye(25).reshape(25, 5, 5)
    expected = [np.sum((plain(x + h) - plain(x - h)) * upstream) / 2e-6 for h in steps]
    value, gradient = value_and_gradient(ours, x, upstream)
    np.testing.assert_allclose(value, plain(x), atol=1e-13)
    assert_near(gradient.ravel(), expected)


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([1, 1 + 1e-15, 1 + 1e-9, 1.5, 40]), min_size=5, max_size=5),
    st.integers(-26, 12),
    st.integers(0, 99),
)
def test_the_gradient_of_log_only_scales_with_the_units(values, exponent, seed):
    x, unit = with_spectrum(values, seed), 10.0**exponent
    upstream = np.random.default_rng(seed).standard_normal((5, 5))
    value, gradient = value_and_gradient(LogEig(), x, upstream)
    scaled_value, scaled_gradient = value_and_gradient(LogEig(), unit * x, upstream)
    np.testing.assert_allclose(scaled_value - np.log(unit) * np.eye(5), value, atol=1e-11)
    assert_near(unit * scaled_gradient, gradient, 1e-11)


def test_the_backward_pass_decomposes_nothing():
    @tf.function(autograph=False)
    def gradient(x):
        return tf.gradients(LogEig()(x), x)

    graph = gradient.get_concrete_function(tf.TensorSpec((2, 3, 3), tf.float64)).graph
    assert [op.type for op in graph.get_operations()].count("SelfAdjointEigV2") == 1
