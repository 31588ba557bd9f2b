"""The layers on recordings, against NumPy and SciPy."""

import keras
import numpy as np
import pytest
import scipy.fft
import scipy.signal

from zoo import layers

X = np.random.default_rng(0).standard_normal((2, 3, 40)) + 5


def test_one_lag_is_the_covariance_and_more_add_the_cross_correlations():
    np.testing.assert_allclose(layers.LaggedCovariance()(X)[1], np.cov(X[1]))
    lagged = layers.LaggedCovariance(lags=3, delay=2)(X)[0].numpy()
    a, b = X[0, :2] - X[0, :2].mean(axis=1, keepdims=True)
    assert lagged[0, 2 * 3 + 1] == pytest.approx(a[4:] @ b[:-4] / 39)
    assert np.linalg.eigvalsh(lagged).min() > 0


def test_the_waves_hold_the_cosine_transform():
    moments = layers.WaveMoments(4, offsets=[1, 2, 3])(X).numpy()
    expected = scipy.fft.dct(X - [[1], [2], [3]])[..., :4] / 80
    np.testing.assert_allclose(moments[:, :3, 3:], expected)


def test_a_band_is_the_sum_of_scipys_cross_spectrum():
    x = np.random.default_rng(0).standard_normal((1, 2, 2000))
    x[0, 1] += np.sin(2 * np.pi * 10 * np.arange(2000) / 100) + x[0, 0]
    bands = [(8, 12), (12, 30)]
    hertz, density = scipy.signal.csd(x[0, :, None], x[0], 100, ("tukey", 0.25), nperseg=2000)
    for ours, (low, high) in zip(layers.FilterBank(100, bands)(x)[0], bands, strict=True):
        expected = density.real[..., (hertz >= low) & (hertz < high)].sum(axis=-1) * hertz[1]
        np.testing.assert_allclose(ours, expected, rtol=2e-3)
    with pytest.raises(ValueError, match="half the sampling rate"):
        layers.FilterBank(50, bands)


@pytest.mark.parametrize(
    ("layer", "tolerance"),
    [
        (layers.LaggedCovariance(2, 3), 1e-12),
        (layers.WaveMoments(3, [5]), 1e-12),
        (layers.FilterBank(10, [(0, 2), (2, 5)]), 0.1),
    ],
)
def test_one_graph_takes_any_length_ignores_padding_and_is_the_numpy_view(layer, tolerance):
    model = keras.Sequential([keras.Input((3, None), dtype="float64"), layer])
    padded = np.pad(X, [(0, 0), (0, 0), (0, 17)])
    np.testing.assert_allclose(model(padded), model(X), atol=tolerance)
    np.testing.assert_allclose(model(padded), layer.view(padded), atol=1e-12)
    np.testing.assert_allclose(model.predict_on_batch(X), layer.view(X), atol=1e-5)
