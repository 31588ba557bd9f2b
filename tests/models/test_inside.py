import keras
import numpy as np
from keras import layers
from scipy.signal import correlate2d
from scipy.special import expit

import zoo
from zoo.models.inside import feature_maps, first_filters


def test_the_toolbox_maps_are_the_sigmoids_of_its_filters_on_the_picture(mnist):
    model, x = zoo.load("mnist_cnn", pretrained=True), mnist.train.x[0]
    filters, (first, second) = first_filters(model), feature_maps(model, x)
    assert (filters.shape, first.shape, second.shape) == ((6, 5, 5, 1), (6, 24, 24), (12, 8, 8))
    for kernel, bias, found in zip(filters, model.get_weights()[1], first, strict=True):
        expected = expit(correlate2d(x[..., 0] / 255, kernel[..., 0], "valid") + bias)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_dense_layers_filters_are_pictures():
    model = zoo.toolbox_nn((5, 7, 3), classes=2, hidden=[4], activation="sigm")
    x = np.random.default_rng(0).uniform(0, 255, (5, 7, 3))
    hidden, scores = feature_maps(model, x)
    sums = (first_filters(model) * x / 255).sum(axis=(1, 2, 3)) + model.get_weights()[1]
    np.testing.assert_allclose(hidden, expit(sums), atol=1e-5)
    np.testing.assert_allclose(scores, model(x[None])[0], atol=1e-6)


def test_maps_inside_a_nested_model_come_after_their_activation():
    inner = keras.Sequential([layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU()])
    pixels = keras.Input((9, 8, 3))
    pooled = layers.GlobalAveragePooling2D()(inner(pixels))
    model = keras.Model(pixels, layers.Dense(2)(pooled))
    x = np.random.default_rng(0).normal(size=(9, 8, 3))
    (maps,) = feature_maps(model, x)
    np.testing.assert_array_equal(maps, np.transpose(inner(x[None])[0], (2, 0, 1)))


def test_a_dense_layers_filters_are_upright_in_a_model_that_turns_the_picture():
    stack = [layers.Permute((3, 1, 2)), layers.Flatten(), layers.Dense(2, use_bias=False)]
    model = keras.Sequential([keras.Input((4, 5, 3)), *stack])
    x = np.random.default_rng(0).normal(size=(4, 5, 3))
    sums = (first_filters(model) * x).sum(axis=(1, 2, 3))
    np.testing.assert_allclose(sums, model(x[None])[0], atol=1e-5)


def test_maps_of_a_channels_first_model():
    convolution = layers.Conv2D(4, 3, data_format="channels_first")
    model = keras.Sequential([keras.Input((9, 8, 3)), layers.Permute((3, 1, 2)), convolution])
    assert feature_maps(model, np.ones((9, 8, 3)))[0].shape == (4, 7, 6)
