"""Our own small CNN, built to learn digits in as little time as possible."""

from collections.abc import Sequence

import keras
from keras import layers as nn
from keras import ops

from zoo.backend import channels_last
from zoo.models.plan import Tensors

# Each convolution's maps, kernel size and stride.
_CONVOLUTIONS = {
    "small": [(16, 5, 2), (32, 4, 2)],
    "large": [(32, 5, 2), (48, 3, 1), (64, 3, 2), (96, 3, 1), (96, 3, 2)],
}
_UNITS = 128


@channels_last()
def fast_cnn(
    input_shape: Sequence[int] = (28, 28, 1), classes: int = 10, net: str = "small"
) -> keras.Sequential:
    """Strided convolutions with batch norm: (N, H, W, C) pixels in 0..255 to probabilities.

    input_shape: (H, W, C).
    classes:     how many probabilities it gives.
    net:         "small", with two convolutions, or "large", with five.
    """

    def normalised(layer: keras.Layer) -> list[keras.Layer]:
        return [layer, nn.BatchNormalization(momentum=0.9), nn.ReLU()]

    stack = [keras.Input(input_shape), nn.Rescaling(1 / 255)]
    # Padding slows the small net and gains no accuracy, but tiny images would vanish without it.
    padding = "valid" if net == "small" and min(input_shape[:2]) >= 20 else "same"
    for maps, size, stride in _CONVOLUTIONS[net]:
        stack += normalised(nn.Conv2D(maps, size, stride, padding, use_bias=False))
    stack += [nn.Flatten(), *normalised(nn.Dense(_UNITS, use_bias=False))]
    return keras.Sequential([*stack, nn.Dense(int(classes)), nn.Softmax()])


def distort(batch: Tensors, seed: keras.random.SeedGenerator) -> Tensors:
    """Turn, stretch, shear and shift each image a little about its centre. It is never flipped."""
    count, height, width, _ = batch["inputs"].shape
    noise = keras.random.uniform((7, count), -1, 1, seed=seed)
    turn, wider, taller, shear, right, down, zoom = ops.unstack(noise)
    # Each output pixel p is read from [[a, b], [c, d]] (p - centre) + centre + shift.
    a, b = 1 + 0.1 * wider + 0.08 * zoom, 0.2 * turn + 0.15 * shear
    c, d = -0.2 * turn, 1 + 0.1 * taller + 0.08 * zoom
    x, y = (width - 1) / 2, (height - 1) / 2
    across = x - a * x - b * y + 0.07 * width * right
    along = y - c * x - d * y + 0.07 * height * down
    transforms = ops.stack([a, b, across, c, d, along, 0 * a, 0 * a], axis=1)  # (N, 8)
    distorted = ops.image.affine_transform(batch["inputs"], transforms, fill_mode="nearest")
    return batch | {"inputs": distorted}
