"""DeepLearnToolbox's `cnn` and `nn` structs, and those of its forks, as stock Keras layers.

A struct does not say how its inputs were scaled, but it usually still holds its last batch.
Nothing in it says which way up the images were.
"""

import math
from collections.abc import Callable
from functools import partial

import keras
import numpy as np
from keras import layers

from zoo.cards import Scores
from zoo.converters.matlab import forks
from zoo.converters.matlab.hints import SIZE_QUESTION, Hints
from zoo.data.images.depth import OVERSHOOT
from zoo.data.images.methods import DIGIT
from zoo.inference.readings import (
    PIXELS_QUESTION,
    Foreign,
    Layout,
    Reading,
    and_inverted,
    mnist_scalings,
    mnist_statistics,
    readings,
    standardised,
)
from zoo.matfile.values import Struct, Unsupported, field, floats, integers, scalar
from zoo.models.classic.toolbox import ACTIVATIONS, OUTPUTS, toolbox_nn
from zoo.models.foreign import PIXEL_RANGES, Scaling

_SCORES: dict[str, Scores] = {"sigm": "sigmoid", "softmax": "softmax"}
_DIMMEST = 32
"""A batch whose brightest value is lower has been standardised, and is not pixels in 0..255."""
_UPRIGHT_QUESTION = (
    "which way up its images were",
    "--upright if they went in as imread gives them, or --transposed if row by row, as in the "
    "toolbox's examples",
)


def from_cnn(cnn: Struct, hints: Hints) -> Foreign:
    """The readings of a `cnn` struct."""
    for number, layer in enumerate(cnn["layers"], 1):
        if layer["type"] not in (("i",) if number == 1 else ("c", "s")):
            raise Unsupported(
                f"has a layer of type '{layer['type']}' (layer {number}), which cannot be "
                "converted. The types that can are i (first), c and s."
            )
    first, *stack = cnn["layers"]
    functions = [
        (forks.conv_function if layer["type"] == "c" else forks.pool_method)(cnn, number)
        for number, layer in enumerate(stack, 2)
    ]
    output = forks.output_function(cnn, [name for name in functions if name in ACTIVATIONS])
    kernels = [forks.kernel_of(layer) for layer in stack if layer["type"] == "c"]
    depth, maps = (kernels[0].shape[2], kernels[-1].shape[3]) if kernels else (1, 1)
    dense = floats(cnn["ffW"])
    batch = field(first, "a")

    def size_when(upright: bool) -> tuple[int, ...]:
        if hints.size:
            return hints.size
        if batch is not None:
            return batch[0].shape[:2] if upright else batch[0].shape[1::-1]
        side = math.isqrt(dense.shape[1] // maps)
        for layer in stack[::-1]:
            side = _side_before(layer, side)
        return side, side

    def build(upright: bool, scaling: Scaling) -> keras.Model:
        height, width = size = size_when(upright)
        for layer in stack:
            height, width = _side_after(layer, height), _side_after(layer, width)
        if min(height, width) < 1 or height * width * maps != dense.shape[1]:
            raise Unsupported(
                f"does not fit {size[0]}x{size[1]} images. Give their size with --size."
            )
        parts, weights = [keras.Input((*size, depth)), *scaling.as_layers()], []
        for layer, function in zip(stack, functions, strict=True):
            if layer["type"] == "s":
                pool = layers.MaxPooling2D if function == "max" else layers.AveragePooling2D
                parts.append(pool(integers(layer["scale"]).item()))
                continue
            kernel = forks.kernel_of(layer) if upright else forks.kernel_of(layer).swapaxes(0, 1)
            weights += [kernel, floats(layer["b"]).ravel()]
            parts += [layers.Conv2D(kernel.shape[3], kernel.shape[:2]), *ACTIVATIONS[function]()]
        # Features run down each column of each map, and a transposed image's columns are its rows.
        if upright:
            kernel = dense.reshape(-1, maps, width, height).transpose(3, 2, 1, 0)
        else:
            kernel = dense.reshape(-1, maps, height, width).transpose(2, 3, 1, 0)
        weights += [kernel.reshape(-1, len(dense)), floats(cnn["ffb"]).ravel()]
        parts += [layers.Flatten(), layers.Dense(len(dense)), *OUTPUTS[output]()]
        return _holding(keras.Sequential(parts), weights)

    scalings = _plain_pixels(None if batch is None else floats(batch), hints)
    is_sized = bool(hints.size) or batch is not None
    return _either_way_up(build, lambda upright: scalings, output, is_sized, hints)


def _side_before(layer: Struct, side: int) -> int:
    if layer["type"] == "s":
        return side * integers(layer["scale"]).item()
    return side + len(layer["k"][0][0]) - 1


def _side_after(layer: Struct, side: int) -> int:
    if layer["type"] == "s":
        return side // integers(layer["scale"]).item()
    return side - len(layer["k"][0][0]) + 1


def from_nn(nn: Struct, hints: Hints) -> Foreign:
    """The readings of an `nn` struct."""
    # The first releases knew only the sigmoid.
    activation = forks.function_named(nn.get("activation_function", "sigm"))
    output = forks.function_named(nn.get("output", "sigm"))
    matrices = [floats(matrix) for matrix in nn["W"]]
    count = integers(nn["size"])[0]
    if matrices[0].shape[1] == count:  # They kept the biases apart, and some forks have none.
        biases = field(nn, "b") or [np.zeros(len(matrix)) for matrix in matrices]
        matrices = [np.c_[floats(b).ravel(), w] for b, w in zip(biases, matrices, strict=True)]
    batch = None if field(nn, "a") is None else floats(nn["a"][0])[:, -count:]

    side = math.isqrt(count)
    height, width = hints.size or ((side, side) if side**2 == count else (1, count))
    if count % (height * width):
        raise Unsupported(f"has {count} inputs, not {height}x{width}. Give the right --size.")

    def inputs_of_pixels(upright: bool) -> np.ndarray:
        """(H, W, C): for each pixel of an upright image, the input that it feeds."""
        if upright:
            return np.arange(count).reshape(-1, width, height).transpose(2, 1, 0)
        return np.arange(count).reshape(-1, height, width).transpose(1, 2, 0)

    def build(upright: bool, scaling: Scaling) -> keras.Model:
        order = inputs_of_pixels(upright)
        model = toolbox_nn(
            order.shape,
            len(matrices[-1]),
            hidden=tuple(len(matrix) for matrix in matrices[:-1]),
            activation=activation,
            output=output,
            dropout=scalar(nn, "dropoutFraction", 0.0),
        )
        model = keras.Sequential(
            [keras.Input(order.shape), *scaling.as_layers(), *model.layers[1:]]
        )
        weights = [part for matrix in matrices for part in (matrix[:, 1:].T, matrix[:, 0])]
        weights[0] = weights[0][order.ravel()]
        return _holding(model, weights)

    def scalings(upright: bool) -> list[Scaling]:
        if hints.pixels or (batch is not None and batch.min() >= 0):
            return _plain_pixels(batch, hints)
        return _standardisation(nn, batch, inputs_of_pixels(upright)) or _plain_pixels(batch, hints)

    is_sized = bool(hints.size) or (height > 1 and _has_lines_of(side, batch))
    return _either_way_up(build, scalings, output, is_sized, hints)


def _has_lines_of(side: int, batch: np.ndarray | None) -> bool:
    """Whether flat images show that side: a pixel is most like the one exactly a line further."""
    if batch is None or side < 3:
        return False
    lags = side - 1, side, side + 1
    return np.argmin([np.mean((batch[:, lag:] - batch[:, :-lag]) ** 2) for lag in lags]).item() == 1


def _holding(model: keras.Model, weights: list[np.ndarray]) -> keras.Model:
    for variable, value in zip(model.trainable_weights, weights, strict=True):
        variable.assign(value)
    return model


def _either_way_up(
    build: Callable[[bool, Scaling], keras.Model],
    scalings: Callable[[bool], list[Scaling]],
    output: str,
    is_sized: bool,
    hints: Hints,
) -> Foreign:
    likely: list[Reading] = []
    unlikely: list[Reading] = []
    ways = (False, True) if hints.upright is None else (hints.upright,)
    for upright in ways:
        words = "as imread gives them" if upright else "stored row by row"
        layout = Layout(partial(build, upright), words)
        own = scalings(upright)
        others = and_inverted(own)[len(own) :]
        if len(own) > 1 and layout.form.shape == DIGIT.shape:
            others += mnist_scalings()
        likely += readings([layout], own)
        unlikely += readings([layout], others)
        if 1 in layout.form.shape[:2]:  # One line of pixels is the same either way up.
            ways = (upright,)
            break
    questions = [PIXELS_QUESTION] * (len(own) > 1) + [_UPRIGHT_QUESTION] * (len(ways) > 1)
    questions += [SIZE_QUESTION] * (not is_sized)
    return Foreign(hints.name, _SCORES.get(output, "linear"), likely, unlikely, questions, is_sized)


def _standardisation(nn: Struct, batch: np.ndarray | None, order: np.ndarray) -> list[Scaling]:
    """The scaling of an `nn` whose inputs were standardised, if the file shows by what."""
    if field(nn, "mu") is not None and field(nn, "sigma") is not None:
        mu, sigma = (np.broadcast_to(floats(nn[k]).ravel(), order.size) for k in ("mu", "sigma"))
        unit = 255 if mu.max() <= 1 else 1
        words = "pixels standardised by the file's mu and sigma"
        return [standardised(words, mu[order] * unit, sigma[order] * unit)]
    if batch is not None and order.shape == DIGIT.shape:
        for mean, sigma in (mnist_statistics(), [part.T for part in mnist_statistics()]):
            mean, sigma = mean.ravel(), sigma.ravel()  # Row by row, or else column by column.
            pixels = (batch * sigma + mean)[batch != 0]  # Input masking leaves zeros.
            if np.allclose(pixels, pixels.round(), rtol=0, atol=1e-2):
                words = "pixels standardised as MNIST's, like its last batch"
                return [standardised(words, mean[order], sigma[order])]
    return []


def _plain_pixels(batch: np.ndarray | None, hints: Hints) -> list[Scaling]:
    """The ranges that the pixels may have had, going by the user and by the last batch."""
    if hints.pixels:
        return [PIXEL_RANGES[hints.pixels]]
    if batch is None:
        return list(PIXEL_RANGES.values())
    lowest, highest = batch.min(), batch.max()
    if np.isclose(lowest, -1) and highest <= 1:
        return [PIXEL_RANGES["-1..1"]]
    if lowest >= -OVERSHOOT * highest and highest <= 255 * (1 + OVERSHOOT):
        if highest <= 1 + OVERSHOOT:
            return [PIXEL_RANGES["0..1"]]
        if highest > _DIMMEST:
            return [PIXEL_RANGES["0..255"]]
    raise Unsupported(
        f"was trained on inputs from {lowest:.3g} to {highest:.3g}, which are not plain "
        "pixels. For an nn, save the mu and sigma that standardised them beside it."
    )
