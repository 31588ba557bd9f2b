"""DeepLearnToolbox's CNN and NN (Palm, 2012), in stock Keras layers."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import layers as nn

from zoo.backend import channels_last
from zoo.errors import UsageError
from zoo.layers.toolbox import SparsityPenalty, ZeroMask
from zoo.models.specs import Convolution, parse_layers

# As float64, because Keras rounds a Python number in a layer to float32.
_UNIT_RANGE = np.float64(1 / 255)


@channels_last()
def toolbox_cnn(
    input_shape: Sequence[int] = (28, 28, 1), classes: int = 10, layers: str = "6c5-2s-12c5-2s"
) -> keras.Sequential:
    """Sigmoid convolutions and mean pools: (N, H, W, C) pixels in 0..255 to (N, classes) scores.

    input_shape: (H, W, C).
    classes:     how many scores it gives.
    layers:      `6c5` is a convolution with six 5x5 kernels, and `2s` is a 2x2 mean pool.
    """
    stack = [keras.Input(input_shape), nn.Rescaling(_UNIT_RANGE)]
    height, width = input_shape[:2]
    for layer in parse_layers(layers):
        arrives = f"layers={layers} does not fit the images: {height}x{width} reaches"
        if isinstance(layer, Convolution):
            if layer.size > min(height, width):
                raise UsageError(
                    f"{arrives} a {layer.size}x{layer.size} kernel. Use a smaller one."
                )
            height, width = height - layer.size + 1, width - layer.size + 1
            stack.append(nn.Conv2D(layer.maps, layer.size, activation="sigmoid"))
        else:
            if height % layer.size or width % layer.size:
                raise UsageError(
                    f"{arrives} a pool of {layer.size}, which does not divide it. "
                    "Change that pool or the kernel before it."
                )
            height, width = height // layer.size, width // layer.size
            stack.append(nn.AveragePooling2D(layer.size))
    return keras.Sequential(
        [*stack, nn.Flatten(), nn.Dense(int(classes)), nn.Activation("sigmoid")]
    )


@channels_last()
def toolbox_nn(
    input_shape: Sequence[int] = (28, 28, 1),
    classes: int = 10,
    hidden: Sequence[int] = (100,),
    activation: str = "tanh_opt",
    output: str = "sigm",
    dropout: float = 0.0,
    mean: np.ndarray | float = 0.0,
    scale: np.ndarray | float = _UNIT_RANGE,
) -> keras.Sequential:
    """Dense layers on (pixels - `mean`) * `scale`: (N, *input_shape) to (N, classes) scores.

    input_shape: the shape of one input, such as (H, W, C).
    classes:     how many scores it gives.
    hidden:      the number of units in each hidden layer.
    activation:  theirs: "sigm" or "tanh_opt".
    output:      the last layer's: "sigm", "linear" or "softmax".
    dropout:     the share of hidden units that each training step zeroes.
    mean, scale: a number each, or an array of `input_shape`.
    """
    scale = np.float64(scale)
    stack = [keras.Input(input_shape), nn.Rescaling(scale, -mean * scale), nn.Flatten()]
    sizes = [int(np.prod(input_shape)), *hidden]
    for fan_in, units in zip(sizes, hidden, strict=False):
        stack += [_dense(fan_in, units), *ACTIVATIONS[activation]()]
        if dropout:
            # Keras scales up in training. Undone always, that leaves the toolbox's dropout:
            # unscaled in training, and scaled down in testing.
            stack += [nn.Dropout(dropout), nn.Rescaling(np.float64(1 - dropout))]
    return keras.Sequential([*stack, _dense(sizes[-1], classes), *OUTPUTS[output]()])


def with_training_layers(
    model: keras.Model, input_mask: float, sparsity: float, sparsity_target: float
) -> keras.Sequential:
    """An NN on the same variables, with input masking and a sparsity penalty on hidden layers."""
    stack = [keras.Input(model.input_shape[1:])]
    is_input = True
    for layer in model.layers:
        if isinstance(layer, nn.Dense):
            if is_input and input_mask:
                stack.append(ZeroMask(input_mask))
            if not is_input and sparsity:
                stack.append(SparsityPenalty(sparsity, sparsity_target))
            is_input = False
        stack.append(layer)
    return keras.Sequential(stack)


def _dense(fan_in: int, units: int) -> nn.Dense:
    limit = 4 * (6 / (fan_in + units)) ** 0.5
    return nn.Dense(
        int(units),
        kernel_initializer=keras.initializers.RandomUniform(-limit, limit),
        bias_initializer=keras.initializers.RandomUniform(-limit, limit),
    )


ACTIVATIONS: dict[str, Callable[[], list[keras.Layer]]] = {
    "sigm": lambda: [nn.Activation("sigmoid")],
    "tanh_opt": lambda: [
        nn.Rescaling(np.float64(2 / 3)),
        nn.Activation("tanh"),
        nn.Rescaling(np.float64(1.7159)),
    ],
    "relu": lambda: [nn.Activation("relu")],
    "tanh": lambda: [nn.Activation("tanh")],
    "linear": list,
}
"""The layers of each hidden activation. The toolbox has the first two, and its forks the others."""
OUTPUTS: dict[str, Callable[..., list[keras.Layer]]] = {
    # A last layer that says "linear" marks scores that were trained towards 0 and 1.
    **{
        name: lambda make=make: [*make(), nn.Activation("linear")]
        for name, make in ACTIVATIONS.items()
    },
    "sigm": ACTIVATIONS["sigm"],
    "softmax": lambda: [nn.Softmax()],
}
