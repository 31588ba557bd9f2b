"""Pieces that the palm networks share."""

import numpy as np
from keras import layers

from zoo.models.plan import Tensor


def conv_block(x: Tensor, filters: int, size: int = 3, stride: int = 1) -> Tensor:
    x = layers.Conv2D(filters, size, stride, "same", use_bias=False)(x)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.95, scale=False)(x))


def fixed(kernel: np.ndarray, name: str, activation: str | None = None) -> layers.Dense:
    """A product with a constant matrix, as a stock layer."""
    layer = layers.Dense(kernel.shape[1], activation, use_bias=False, trainable=False, name=name)
    layer.build((None, kernel.shape[0]))
    layer.set_weights([kernel])
    return layer
