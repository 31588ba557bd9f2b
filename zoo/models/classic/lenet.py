"""MatConvNet's LeNet (Vedaldi and Lenc, 2015), in stock Keras layers."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers as nn

from zoo.backend import channels_last
from zoo.errors import ZooError

_SMALLEST_SIDE = 16


@channels_last()
def lenet(
    input_shape: Sequence[int] = (28, 28, 1),
    classes: int = 10,
    mean: np.ndarray | float = 0.0,
    batch_norm: bool = False,
) -> keras.Sequential:
    """(N, H, W, C) pixels in 0..255, less the `mean` image, to (N, classes) probabilities.

    The original's last two convolutions cover their whole input, so here they are dense layers.

    input_shape: (H, W, C), at least 16 pixels a side.
    classes:     how many probabilities it gives.
    mean:        a number, or an array of `input_shape`.
    batch_norm:  whether to normalise after each of the first three layers that have weights.
    """
    if min(input_shape[:2]) < _SMALLEST_SIDE:
        raise ZooError(
            f"LeNet needs images of at least {_SMALLEST_SIDE}x{_SMALLEST_SIDE}, and these are "
            f"{input_shape[0]}x{input_shape[1]}. Enlarge them, or train mnist_nn."
        )

    def small() -> keras.Initializer:
        return keras.initializers.RandomNormal(stddev=0.01)

    def norm() -> list[keras.Layer]:
        if not batch_norm:
            return []
        return [nn.BatchNormalization(momentum=0.95, epsilon=1e-4)]

    return keras.Sequential(
        [
            keras.Input(input_shape),
            nn.Rescaling(1.0, -mean),
            nn.Conv2D(20, 5, kernel_initializer=small()),
            *norm(),
            nn.MaxPooling2D(2),
            nn.Conv2D(50, 5, kernel_initializer=small()),
            *norm(),
            nn.MaxPooling2D(2),
            nn.Flatten(),
            nn.Dense(500, kernel_initializer=small()),
            *norm(),
            nn.ReLU(),
            nn.Dense(int(classes), kernel_initializer=small()),
            nn.Softmax(),
        ]
    )
