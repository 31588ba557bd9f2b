"""A look inside an image model: its first filters, and what its layers make of one picture."""

import math
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers

from zoo.backend import keras_defaults
from zoo.models.head import leaf_layers

_CONVOLUTIONS = layers.Conv2D | layers.DepthwiseConv2D | layers.SeparableConv2D
# Layers that finish a convolution's or a dense layer's work, value by value.
_ACTIVATIONS = (
    layers.BatchNormalization
    | layers.Activation
    | layers.Rescaling
    | layers.ReLU
    | layers.LeakyReLU
    | layers.PReLU
    | layers.ELU
    | layers.Softmax
)


def first_filters(model: keras.Model) -> np.ndarray | None:
    """The (count, h, w, channels) kernels of the first convolution, if there is one.

    Otherwise they are those of a dense layer that reads the whole picture, each in its shape.
    """
    leaves, shape = list(leaf_layers(model)), model.input_shape[1:]
    if first := next((layer for layer in leaves if isinstance(layer, _CONVOLUTIONS)), None):
        return np.moveaxis(first.get_weights()[0], -1, 0)
    if first := next((layer for layer in leaves if isinstance(layer, layers.Dense)), None):
        kernel = first.get_weights()[0]  # (H W C, units)
        # A converted model may turn the picture before it flattens it.
        pixels = np.arange(math.prod(shape)).reshape(shape)
        for layer in leaves[: leaves.index(first)]:
            if isinstance(layer, layers.Permute) and len(layer.dims) == pixels.ndim:
                pixels = pixels.transpose(np.subtract(layer.dims, 1))
        if len(kernel) == pixels.size:
            return kernel[pixels.argsort(axis=None)].T.reshape(-1, *shape)
    return None


def feature_maps(model: keras.Model, x: np.ndarray) -> list[np.ndarray]:
    """For one (H, W, C) input, the (count, h, w) maps of each convolution, after its activation.

    A model without convolutions gives the (count,) units of each dense layer.
    """
    outputs = _outputs(model, x)
    has_maps = any(isinstance(layer, _CONVOLUTIONS) for layer in outputs)
    found, channel_axes, is_unfinished = [], [], False
    for layer, y in outputs.items():
        if isinstance(layer, _CONVOLUTIONS if has_maps else layers.Dense):
            found.append(y)
            channel_axes.append(0 if getattr(layer, "data_format", "") == "channels_first" else -1)
            is_unfinished = True
        elif is_unfinished and isinstance(layer, _ACTIVATIONS) and y.shape == found[-1].shape:
            found[-1] = y
        else:
            is_unfinished = False
    arrays = [keras.ops.convert_to_numpy(y)[0] for y in found]
    if not has_maps:
        return [y.ravel() for y in arrays]
    return [np.moveaxis(y, axis, 0) for y, axis in zip(arrays, channel_axes, strict=True)]


def _outputs(model: keras.Model, x: np.ndarray) -> dict[keras.Layer, Any]:
    """Each layer's first output, in the order in which they ran.

    Keras cannot make a model that ends inside a nested one, so the layers are watched at work.
    """
    outputs: dict[keras.Layer, Any] = {}

    def watched(layer: keras.Layer, *args: Any, **options: Any) -> Any:
        y = calls[layer](*args, **options)
        outputs.setdefault(layer, y)
        return y

    calls = {layer: layer.call for layer in leaf_layers(model)}
    try:
        for layer in calls:
            layer.call = partial(watched, layer)
        with keras_defaults():
            model(keras.ops.convert_to_tensor(x[None], model.inputs[0].dtype), training=False)
    finally:
        for layer, call in calls.items():
            layer.call = call
    return outputs
