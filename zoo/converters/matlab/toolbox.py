"""DeepLearnToolbox's `cnn` and `nn` structs, as our own models of the same shape.

A struct does not say how its inputs were scaled, but it usually still holds its last batch.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from zoo.cards import Scores
from zoo.converters.matlab.network import Hints, Network, mnist_digits
from zoo.data.readers.imdb import OVERSHOOT
from zoo.matfile.values import Struct, Unsupported, field, floats, integers, scalar
from zoo.models.classic.toolbox import toolbox_cnn, toolbox_nn

_SCORES: dict[str, Scores] = {"sigm": "sigmoid", "linear": "linear", "softmax": "softmax"}


def from_cnn(cnn: Struct, hints: Hints) -> Network:
    """The network of a `cnn` struct, taking upright pixels in 0..255."""
    _refuse_variants(cnn)
    first, *stack = cnn["layers"]
    words, weights, channels = [], [], [1]
    for layer in stack:
        if layer["type"] == "s":
            words.append(f"{integers(layer['scale']).item()}s")
            continue
        kernel = np.array([[floats(k) for k in row] for row in layer["k"]])  # (in, out, h, w)
        # The toolbox convolves where Keras correlates.
        kernel = kernel[..., ::-1, ::-1].transpose((2, 3, 0, 1) if hints.upright else (3, 2, 0, 1))
        weights += [kernel, floats(layer["b"]).ravel()]
        words.append(f"{kernel.shape[3]}c{kernel.shape[0]}")
        channels.append(kernel.shape[3])
    dense = floats(cnn["ffW"])

    notes = []
    batch = field(first, "a")
    if hints.size:
        size = hints.size
    elif batch is not None:
        size = batch[0].shape[:2] if hints.upright else batch[0].shape[1::-1]
    else:
        side = math.isqrt(dense.shape[1] // channels[-1])
        for layer in stack[::-1]:
            side = _side_before(layer, side)
        size = (side, side)
        notes.append(f"Assumed square images, of {side}x{side}. --size changes that.")
    height, width = size
    for layer in stack:
        height, width = _side_after(layer, height), _side_after(layer, width)
    if min(height, width) < 1 or height * width * channels[-1] != dense.shape[1]:
        raise Unsupported(f"does not fit {size[0]}x{size[1]} images. Give their size with --size.")
    # Features run down each column of each map, and a transposed image's columns are its rows.
    if hints.upright:
        dense = dense.reshape(-1, channels[-1], width, height).transpose(3, 2, 1, 0)
    else:
        dense = dense.reshape(-1, channels[-1], height, width).transpose(2, 3, 1, 0)
    weights += [dense.reshape(-1, dense.shape[3]), floats(cnn["ffb"]).ravel()]
    weights[0] = weights[0] * _white(batch, notes)

    depth = weights[0].shape[2] if len(weights) > 2 else 1
    model = toolbox_cnn((*size, depth), dense.shape[3], "-".join(words))
    for variable, value in zip(model.trainable_weights, weights, strict=True):
        variable.assign(value)
    return Network(model, "sigmoid", "mnist_cnn", notes)


def _side_before(layer: Struct, side: int) -> int:
    if layer["type"] == "s":
        return side * integers(layer["scale"]).item()
    return side + len(layer["k"][0][0]) - 1


def _side_after(layer: Struct, side: int) -> int:
    if layer["type"] == "s":
        return side // integers(layer["scale"]).item()
    return side - len(layer["k"][0][0]) + 1


def _refuse_variants(cnn: Struct) -> None:
    """Forks of the toolbox keep its fields and change its maths. Their leftovers give them away."""
    stack = cnn["layers"]
    for number, layer in enumerate(stack, 1):
        if layer["type"] not in (("i",) if number == 1 else ("c", "s")):
            raise Unsupported(
                f"has a layer of type '{layer['type']}' (layer {number}), which cannot be "
                "converted. The types that can are i (first), c and s."
            )
    changes = [
        f"it has the field {name}"
        for struct in (cnn, *stack)
        for name, value in struct.items()
        if name.lower().startswith(("act", "function")) and str(value) not in ("sigm", "sigmoid")
    ]
    for number, (before, layer) in enumerate(pairwise(stack), 2):
        if field(before, "a") is None or field(layer, "a") is None:
            continue
        x, y = floats(before["a"][0], 3), floats(layer["a"][0], 3)
        if layer["type"] == "c" and (y.min() < 0 or y.max() > 1 or np.mean(y == 0) > 0.2):
            changes.append(f"the stored outputs of layer {number} are not a sigmoid's")
        if layer["type"] == "s" and x.size and not np.isclose(x.mean(), y.mean(), rtol=1e-4):
            changes.append(f"the stored outputs of layer {number} are not means")
    if changes:
        raise Unsupported(
            f"comes from a changed DeepLearnToolbox ({changes[0]}). "
            "Only the original's sigmoid layers and mean pooling can be converted."
        )


def from_nn(nn: Struct, hints: Hints) -> Network:
    """The network of an `nn` struct, taking upright pixels in 0..255."""
    # The first releases knew only the sigmoid, and kept the biases apart from the weights.
    activation, output = nn.get("activation_function", "sigm"), nn.get("output", "sigm")
    for name, known in ((activation, ("sigm", "tanh_opt")), (output, tuple(_SCORES))):
        if name not in known:
            raise Unsupported(
                f"uses the activation '{name}', which cannot be converted. "
                f"Those that can are {', '.join(known)}."
            )
    matrices = [floats(matrix) for matrix in nn["W"]]
    count = integers(nn["size"])[0]
    if matrices[0].shape[1] == count:
        matrices = [np.c_[floats(b).ravel(), w] for b, w in zip(nn["b"], matrices, strict=True)]

    notes = []
    side = math.isqrt(count)
    height, width = hints.size or ((side, side) if side**2 == count else (1, count))
    if count % (height * width):
        raise Unsupported(f"has {count} inputs, not {height}x{width}. Give the right --size.")
    if not hints.size:
        notes.append(f"Assumed grey images of {height}x{width}. --size changes that.")
    # For each pixel of an upright image, the input that it feeds.
    if hints.upright:
        order = np.arange(count).reshape(-1, width, height).transpose(2, 1, 0)
    else:
        order = np.arange(count).reshape(-1, height, width).transpose(1, 2, 0)
    mean, scale = _standardisation(nn, count, notes)

    model = toolbox_nn(
        order.shape,
        len(matrices[-1]),
        hidden=tuple(len(matrix) for matrix in matrices[:-1]),
        activation=activation,
        output=output,
        dropout=scalar(nn, "dropoutFraction", 0.0),
        mean=mean[order] if np.ndim(mean) else mean,
        scale=scale[order] if np.ndim(scale) else scale,
    )
    weights = [part for matrix in matrices for part in (matrix[:, 1:].T, matrix[:, 0])]
    weights[0] = weights[0][order.ravel()]
    for variable, value in zip(model.trainable_weights, weights, strict=True):
        variable.assign(value)
    return Network(model, _SCORES[output], "mnist_nn", notes)


def _standardisation(nn: Struct, count: int, notes: list[str]) -> tuple[Any, Any]:
    """The mean and scale, numbers or vectors, that turn pixels in 0..255 into the net's inputs."""
    batch = None if field(nn, "a") is None else floats(nn["a"][0])[:, -count:]
    if batch is None or batch.min() < 0:
        if field(nn, "mu") is not None and field(nn, "sigma") is not None:
            mean, sigma = (np.broadcast_to(floats(nn[k]).ravel(), count) for k in ("mu", "sigma"))
            white = 1 if mean.max() <= 1 else 255
            notes.append(f"Assumed pixels in 0..{white}, standardised by the file's mu and sigma.")
            return mean * 255 / white, _inverse(sigma * 255 / white)
        if batch is not None and count == 28 * 28:
            digits = mnist_digits().x.reshape(-1, count)
            mean, sigma = digits.mean(axis=0), digits.std(axis=0, ddof=1)
            pixels = (batch * sigma + mean)[batch != 0]  # Input masking leaves zeros.
            if np.allclose(pixels, pixels.round(), rtol=0, atol=1e-2):
                notes.append("Its last batch was standardised by MNIST's mean and deviation.")
                return mean, _inverse(sigma)
    return 0.0, _white(batch, notes) / 255


def _inverse(sigma: np.ndarray) -> np.ndarray:
    """1 / sigma, but 0 for a pixel that never varied, whose sigma the toolbox floors at 2e-16."""
    return 1 / np.where(sigma > 1e-10, sigma, np.inf)


def _white(batch: object, notes: list[str]) -> int:
    """The value of a white pixel in training, going by the last batch."""
    if batch is None:
        notes.append("Assumed training pixels in 0..1, not standardised: the file does not say.")
        return 1
    pixels = floats(batch)
    white = 1 if pixels.max() <= 1 + OVERSHOOT else 255
    if pixels.min() < -OVERSHOOT * pixels.max() or pixels.max() > white * (1 + OVERSHOOT):
        raise Unsupported(
            f"was trained on inputs from {pixels.min():.3g} to {pixels.max():.3g}, which are not "
            "plain pixels. For an nn, save the mu and sigma that standardised them beside it."
        )
    notes.append(f"Assumed training pixels in 0..{white}, as in the last batch that it holds.")
    return white
