"""EfficientNet-B0 (M. Tan and Q. V. Le, 2019) in stock Keras layers, from timm's weights."""

from collections.abc import Mapping

import keras
import numpy as np
from keras import layers as nn

from zoo.models.photo.network import Levels, cut
from zoo.models.plan import Tensor

# Each stage's number of blocks, and the stride of its first. The weights give the other sizes.
_STAGES = [(1, 1), (2, 2), (2, 2), (3, 2), (3, 1), (4, 2), (1, 1)]
_NORM_EPSILON = 1e-5
# The blocks before this one see little but colour and edges, and are costly to pool.
_FIRST_TAPPED = 3


def efficientnet(images: Tensor, weights: Mapping[str, np.ndarray]) -> Levels:
    """Levels of features, from shallow to deep, of (N, H, W, 3) standardised images.

    Each is one map: the wide one in the middle of a block, or at the end the network's own output.
    """
    levels = {}
    x = _convolution(images, weights, "conv_stem", "bn1", stride=2)
    blocks = [
        (f"blocks.{stage}.{number}", 1 if number else stride)
        for stage, (count, stride) in enumerate(_STAGES)
        for number in range(count)
    ]
    for number, (name, stride) in enumerate(blocks):
        x = cut(x, len(blocks) - number)
        x, wide = _block(x, weights, name, stride)
        if number >= _FIRST_TAPPED:
            levels[len(blocks) - number] = [wide]
    return levels | {0: [_convolution(x, weights, "conv_head", "bn2")]}


def _block(
    x: Tensor, weights: Mapping[str, np.ndarray], name: str, stride: int
) -> tuple[Tensor, Tensor]:
    """An inverted residual block's output, and the wide map in its middle."""
    if f"{name}.conv_pwl.weight" in weights:
        wide = _convolution(x, weights, f"{name}.conv_pw", f"{name}.bn1")
        wide = _convolution(wide, weights, f"{name}.conv_dw", f"{name}.bn2", stride)
        projection = f"{name}.conv_pwl", f"{name}.bn3"
    else:  # The very first block does not widen its input.
        wide = _convolution(x, weights, f"{name}.conv_dw", f"{name}.bn1", stride)
        projection = f"{name}.conv_pw", f"{name}.bn2"
    gate = nn.GlobalAveragePooling2D(keepdims=True)(wide)
    gate = _convolution(gate, weights, f"{name}.se.conv_reduce")
    gate = _convolution(gate, weights, f"{name}.se.conv_expand", activation="sigmoid")
    y = _convolution(nn.Multiply()([wide, gate]), weights, *projection, activation=None)
    return (nn.Add()([x, y]) if x.shape == y.shape else y), wide


def _convolution(
    x: Tensor,
    weights: Mapping[str, np.ndarray],
    name: str,
    norm: str | None = None,
    stride: int = 1,
    activation: str | None = "silu",
) -> Tensor:
    """The convolution called `name`, with the batch norm called `norm` folded into it.

    A few photos say less about a layer's statistics than ImageNet did, so they are never updated.
    """
    kernel = weights[f"{name}.weight"]  # (outputs, inputs, size, size)
    if norm:
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _NORM_EPSILON)
        kernel = kernel * scale[:, None, None, None]
        bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
    else:
        bias = weights[f"{name}.bias"]
    outputs, inputs, size, _ = kernel.shape
    if stride > 1:  # PyTorch pads both sides alike, and Keras's "same" does not when it strides.
        x = nn.ZeroPadding2D(size // 2)(x)
    options = {
        "strides": stride,
        "padding": "valid" if stride > 1 else "same",
        "activation": activation,
        "name": name.replace(".", "_"),
    }
    layer: keras.Layer
    if inputs == 1:
        layer = nn.DepthwiseConv2D(size, depthwise_initializer="zeros", **options)
        kernel = kernel.transpose(2, 3, 0, 1)  # (size, size, outputs, 1)
    else:
        layer = nn.Conv2D(outputs, size, kernel_initializer="zeros", **options)
        kernel = kernel.transpose(2, 3, 1, 0)  # (size, size, inputs, outputs)
    y = layer(x)
    layer.set_weights([kernel, bias])
    return y
