"""MatConvNet's SimpleNN networks, of every release, as stock Keras layers."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import scipy.linalg
from keras import layers

from zoo.cards import Scores
from zoo.converters.matlab.network import Hints, Network
from zoo.data.readers.imdb import Imdb, stored_mean
from zoo.matfile.values import Struct, Unsupported, field, floats, integers, scalar

Tensor = Any
HIDDEN_TYPES = ("conv", "pool", "relu", "sigmoid", "bnorm", "dropout", "softmax")
LOSS_TYPES = ("softmaxloss", "loss")
MAX_SIDE = 4096
MOMENT_SAMPLES = 1000
EPSILON = 1e-4
"""What `vl_nnbnorm` used in the releases whose layers do not store it."""


def from_simplenn(net: Struct, hints: Hints) -> Network:
    """The network of a `net` struct, taking pixels in 0..255."""
    stack, scores = _without_output(net["layers"])
    notes: list[str] = []
    imdb = hints.imdb
    mean = stored_mean(net) if imdb.mean is None else imdb.mean
    shape = _input_shape(net, stack, mean, hints, notes)
    inputs = keras.Input(shape)
    x = _preprocessing(imdb, mean, shape, notes)(inputs)

    ends_with_conv = stack[-1]["type"] == "conv"
    for layer in stack[:-1] if ends_with_conv else stack:
        if layer["type"] == "bnorm":
            x = _batch_norm(x, layer, _moments(layer, keras.Model(inputs, x), imdb, mean, notes))
        else:
            x = _BUILDERS[layer["type"]](x, layer)
    # Fine-tuning replaces a last Dense layer, so a net that ends otherwise gets an identity.
    identity = {"type": "conv", "weights": [np.eye(x.shape[-1])[None, None]]}
    x = _dense(x, stack[-1] if ends_with_conv else identity, shape)
    outputs = _BUILDERS[scores](x, {}) if scores != "logits" else layers.Identity()(x)
    return Network(keras.Model(inputs, outputs), scores, "mnist_lenet", notes)


def _without_output(stack: list[Struct]) -> tuple[list[Struct], Scores]:
    """The layers before the output activation and the loss, and what those make of the scores."""
    types = [layer["type"] if isinstance(layer, dict) else "custom" for layer in stack]
    has_loss = types[-1] in LOSS_TYPES
    types = types[:-1] if has_loss else types
    for number, kind in enumerate(types, 1):
        if kind not in HIDDEN_TYPES:
            raise Unsupported(
                f"has a layer of type '{kind}' (layer {number}), which cannot be converted. "
                f"The types that can are {', '.join(HIDDEN_TYPES)} and a last softmaxloss or loss."
            )
    if types[-1] == "softmax":
        return stack[: len(types) - 1], "softmax"
    if types[-1] == "sigmoid" and not has_loss:
        return stack[:-1], "sigmoid"
    return stack[: len(types)], "softmax" if has_loss else "logits"


@dataclass(frozen=True)
class _Window:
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


def _window(layer: Struct) -> _Window:
    def pair(name: str) -> np.ndarray:
        return np.broadcast_to(integers(layer.get(name, 1)), 2)

    size = pair("pool") if layer["type"] == "pool" else np.array(_weights(layer)[0].shape[:2])
    pad = integers(layer.get("pad", 0))
    pad = np.repeat(pad, 4 // len(pad)).reshape(2, 2)
    window = _Window((size - 1) * pair("dilate") + 1, pair("stride"), pair("dilate"), pad)
    sizes = np.r_[window.span, window.stride, window.dilate, pad.ravel() + 1]
    if sizes.min() < 1 or sizes.max() > MAX_SIDE:
        raise ValueError("a layer's size, stride or padding is out of range")
    return window


def _weights(layer: Struct) -> tuple[np.ndarray, np.ndarray | None]:
    """A layer's filters or gains, and its biases if it has any."""
    first, *rest = field(layer, "weights") or [layer["filters"], layer.get("biases")]
    has_biases = rest and rest[0] is not None and np.size(rest[0])
    return floats(first, 4), floats(rest[0]).ravel() if has_biases else None


def _input_shape(
    net: Struct, stack: list[Struct], mean: np.ndarray | None, hints: Hints, notes: list[str]
) -> tuple[int, ...]:
    places = ("meta.inputSize", "meta.normalization.imageSize", "normalization.imageSize")
    stated = [] if (size := field(net, *places)) is None else integers(size).tolist()
    if hints.imdb.data is not None:
        known = hints.imdb.data.shape[1:]
    elif mean is not None and mean.size > 3:
        known = mean.shape
    else:
        known = tuple(stated[:3])
    size = hints.size or known[:2]
    if len(size) < 2:
        size = np.ones(2, int)
        for window in [_window(layer) for layer in stack[::-1] if layer["type"] in _SLIDING]:
            size = np.maximum((size - 1) * window.stride + window.span - window.pad.sum(axis=1), 1)
        notes.append(
            f"Assumed images of {size[0]}x{size[1]}, the smallest that fit. --size changes that."
        )
    if max(size) > MAX_SIDE:
        raise Unsupported(f"takes images more than {MAX_SIDE} pixels a side, which is the limit.")
    depths = [_weights(layer)[0].shape[2] for layer in stack if layer["type"] == "conv"]
    return (*map(int, size), known[2] if len(known) > 2 else depths[0])


def _preprocessing(
    imdb: Imdb, mean: np.ndarray | None, shape: tuple[int, ...], notes: list[str]
) -> layers.Rescaling:
    white = Imdb(imdb.data, mean).white
    if mean is None:
        if imdb.is_centred:
            raise Unsupported(
                "was trained on centred images, and the imdb lacks their mean. "
                "Save the mean that was subtracted as images.data_mean."
            )
        notes.append(
            f"Assumed training pixels in 0..{white} with no mean subtracted. "
            "If one was, give an imdb that holds it with --imdb."
        )
        return layers.Rescaling(white / 255)
    if any(size not in (1, wanted) for size, wanted in zip(mean.shape, shape, strict=True)):
        raise Unsupported(
            f"takes images of shape {shape}, but the mean has shape {mean.shape}. "
            "Give the imdb that it was trained on."
        )
    holder = "net" if imdb.mean is None else "imdb"
    notes.append(f"Assumed training pixels in 0..{white}, minus the mean in the {holder}.")
    return layers.Rescaling(white / 255, offset=-mean.astype(np.float32))


def _filters(layer: Struct, channels: int) -> tuple[np.ndarray, np.ndarray | None]:
    """A conv layer's weights. Filter groups become blocks of one bank, which any runtime runs."""
    filters, biases = _weights(layer)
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
    window = _window(layer)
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


def _dense(x: Tensor, layer: Struct, input_shape: tuple[int, ...]) -> Tensor:
    """A conv layer whose output is one pixel, as the Dense layer that it amounts to."""
    filters, biases = _filters(layer, x.shape[-1])
    window = _window(layer)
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
    window = _window(layer)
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


def _moments(
    layer: Struct, before: keras.Model, imdb: Imdb, mean: np.ndarray | None, notes: list[str]
) -> np.ndarray:
    """The (C, 2) means and sigmas of a bnorm layer. Early releases did not store them."""
    stored = layer.get("weights", [])[2:]
    if stored and floats(stored[0]).any():
        return floats(stored[0]).reshape(-1, 2)
    if imdb.data is None or len(imdb.data) < 2:
        raise Unsupported(
            "has a bnorm layer without moments. "
            "Give its training images with --imdb, to measure them on."
        )
    rows = np.arange(len(imdb.data)) if imdb.sets is None else np.flatnonzero(imdb.sets == 1)
    rows = np.random.default_rng(0).permutation(rows)[:MOMENT_SAMPLES]
    images = imdb.data[rows] + (mean if imdb.is_centred else 0)
    x = before.predict(images * (255 / Imdb(imdb.data, mean).white), verbose=0)
    notes.append(f"Measured the missing bnorm moments on {len(rows):,} training images.")
    variance = x.var(axis=(0, 1, 2), dtype=float) + scalar(layer, "epsilon", EPSILON)
    return np.c_[x.mean(axis=(0, 1, 2), dtype=float), np.sqrt(variance)]


def _batch_norm(x: Tensor, layer: Struct, moments: np.ndarray) -> Tensor:
    gains, biases = _weights(layer)
    mean, sigma = moments.astype(float).T
    if sigma.min() <= 0:
        raise ValueError("a bnorm layer has a sigma that is not positive")
    # Sigma includes epsilon, but as a running mean from 0 it can still be the smaller.
    epsilon = min(scalar(layer, "epsilon", EPSILON), float(sigma.min() ** 2))
    norm = layers.BatchNormalization(momentum=0.9, epsilon=epsilon)
    return _filled(norm, x, gains.ravel(), biases, mean, sigma**2 - epsilon)


_SLIDING = ("conv", "pool")
_BUILDERS = {
    "conv": _conv,
    "pool": _pool,
    "relu": lambda x, layer: layers.ReLU(negative_slope=scalar(layer, "leak", 0.0))(x),
    "sigmoid": lambda x, layer: layers.Activation("sigmoid")(x),
    "dropout": lambda x, layer: layers.Dropout(scalar(layer, "rate", 0.5))(x),
    "softmax": lambda x, layer: layers.Softmax()(x),
}
