"""MatConvNet's layers as stock Keras layers. Each is given as a SimpleNN struct."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import scipy.linalg
from keras import layers

from zoo.matfile.values import Struct, Unsupported, field, floats, integers, scalar

Tensor = Any
MAX_SIDE = 4096
EPSILONS = (1e-3, 1e-4)
"""What `vl_nnbnorm` used when layers did not store it: in beta13 to beta18, and before."""


@dataclass(frozen=True)
class Window:
    """How a conv or pool layer slides. Each array has a row for the height and one for the width.

    span: the window's size, dilated.
    pad:  the padding before and after.
    """

    span: np.ndarray
    stride: np.ndarray
    dilate: np.ndarray
    pad: np.ndarray

    def padded(self, x: Tensor) -> Tensor:
        if (x.shape[1:3] + self.pad.sum(axis=1) < self.span).any():
            raise Unsupported("needs larger images. Give their size with --size or --imdb.")
        return layers.ZeroPadding2D(self.pad.tolist())(x) if self.pad.any() else x


def window_of(layer: Struct) -> Window:
    def pair(name: str) -> np.ndarray:
        return np.broadcast_to(integers(layer.get(name, 1)), 2)

    size = pair("pool") if layer["type"] == "pool" else np.array(weights_of(layer)[0].shape[:2])
    pad = integers(layer.get("pad", 0))
    pad = np.repeat(pad, 4 // len(pad)).reshape(2, 2)
    window = Window((size - 1) * pair("dilate") + 1, pair("stride"), pair("dilate"), pad)
    sizes = np.r_[window.span, window.stride, window.dilate, pad.ravel() + 1]
    if sizes.min() < 1 or sizes.max() > MAX_SIDE:
        raise ValueError("a layer's size, stride or padding is out of range")
    return window


def weights_of(layer: Struct) -> tuple[np.ndarray, np.ndarray | None]:
    """A layer's filters or gains, and its biases if it has any."""
    first, *rest = field(layer, "weights") or [layer["filters"], layer.get("biases")]
    has_biases = rest and rest[0] is not None and np.size(rest[0])
    return floats(first, 4), floats(rest[0]).ravel() if has_biases else None


def _filters(layer: Struct, channels: int) -> tuple[np.ndarray, np.ndarray | None]:
    """A conv layer's weights. Filter groups become blocks of one bank, which any runtime runs."""
    filters, biases = weights_of(layer)
    depth, count = filters.shape[2:]
    if channels % depth or count % (channels // depth):
        raise Unsupported(
            f"has filters of depth {depth} for an input of {channels} channels. "
            "Check its layers, and that any --imdb is the one it was trained on."
        )
    return scipy.linalg.block_diag(*np.split(filters, channels // depth, axis=3)), biases


def _filled(layer: layers.Layer, x: Tensor, *weights: np.ndarray | None) -> Tensor:
    x = layer(x)
    layer.set_weights([weight for weight in weights if weight is not None])
    return x


def _conv(x: Tensor, layer: Struct) -> Tensor:
    filters, biases = _filters(layer, x.shape[-1])
    window = window_of(layer)
    stride, dilate = window.stride.tolist(), window.dilate.tolist()
    # Keras cannot stride and dilate at once, so then a pool of one pixel does the striding.
    both = max(stride) > 1 and max(dilate) > 1
    conv = layers.Conv2D(
        filters.shape[3],
        filters.shape[:2],
        strides=1 if both else stride,
        dilation_rate=dilate,
        use_bias=biases is not None,
    )
    x = _filled(conv, window.padded(x), filters, biases)
    return layers.MaxPooling2D(1, stride)(x) if both else x


def dense(x: Tensor, layer: Struct, input_shape: tuple[int, ...]) -> Tensor:
    """A conv layer whose output is one pixel, as the Dense layer that it amounts to."""
    filters, biases = _filters(layer, x.shape[-1])
    window = window_of(layer)
    x = window.padded(x)
    if (x.shape[1:3] - window.span >= window.stride).any():
        raise Unsupported(
            f"gives a map of scores for a {input_shape[0]}x{input_shape[1]} image, not one per "
            "class. If it is a classifier, give the size it was trained on with --size or --imdb."
        )
    count = filters.shape[3]
    kernel = np.zeros((*x.shape[1:], count), np.float32)
    kernel[: window.span[0] : window.dilate[0], : window.span[1] : window.dilate[1]] = filters
    biases = np.zeros(count) if biases is None else biases
    return _filled(layers.Dense(count), layers.Flatten()(x), kernel.reshape(-1, count), biases)


def _pool(x: Tensor, layer: Struct) -> Tensor:
    method = layer.get("method", "max")
    if method not in ("max", "avg"):
        raise Unsupported(f"pools by the method '{method}'. Only max and avg can be converted.")
    window = window_of(layer)
    if (window.pad >= window.span[:, None]).any():
        raise ValueError("a pool's padding is as large as its window")
    kind = layers.MaxPooling2D if method == "max" else layers.AveragePooling2D
    pool = kind(window.span.tolist(), window.stride.tolist())
    padded = window.padded(x)
    if not window.pad.any():
        return pool(padded)
    # MatConvNet pools the pixels inside the image alone: padding neither wins nor counts.
    inside = np.pad(np.ones((*x.shape[1:3], 1), np.float32), [*window.pad, (0, 0)])
    if method == "max":
        return pool(layers.Rescaling(1.0, offset=(inside - 1) * 1e30)(padded))
    share = keras.ops.convert_to_numpy(pool(inside[None]))[0]
    return layers.Rescaling(1 / share)(pool(padded))


def _batch_norm(x: Tensor, layer: Struct) -> Tensor:
    gains, biases = weights_of(layer)
    mean, sigma = floats(layer["weights"][2]).reshape(-1, 2).astype(float).T
    if sigma.min() <= 0:
        raise ValueError("a bnorm layer has a sigma that is not positive")
    # Sigma includes epsilon, but as a running mean from 0 it can still be the smaller.
    epsilon = min(scalar(layer, "epsilon", EPSILONS[0]), float(sigma.min() ** 2))
    norm = layers.BatchNormalization(momentum=0.9, epsilon=epsilon)
    return _filled(norm, x, gains.ravel(), biases, mean, sigma**2 - epsilon)


def _concat(inputs: list[Tensor], layer: Struct) -> Tensor:
    axis = int(scalar(layer, "dim", 3))  # MATLAB counts from 1, and Keras has the batch in front.
    if axis not in (1, 2, 3):
        raise Unsupported("concatenates along the batch, which cannot be converted.")
    return layers.Concatenate(axis)(inputs)


MERGES = {"sum": lambda inputs, layer: layers.Add()(inputs), "concat": _concat}
"""By type, for the layers that take a list of inputs. `BUILDERS` has those that take one."""
BUILDERS = {
    "conv": _conv,
    "pool": _pool,
    "bnorm": _batch_norm,
    "relu": lambda x, layer: layers.ReLU(negative_slope=scalar(layer, "leak", 0.0))(x),
    "sigmoid": lambda x, layer: layers.Activation("sigmoid")(x),
    "dropout": lambda x, layer: layers.Dropout(scalar(layer, "rate", 0.5))(x),
    "softmax": lambda x, layer: layers.Softmax()(x),
}
