"""The second stage: what an upright crop of a hand shows.

The trunk is MediaPipe's small landmark network, whose weights are kept as they are: it has seen
far more real hands than we have. A reader on top of it corrects its guesses, and adds the answers
that it lacks.
"""

import keras
from keras import layers

from zoo.data.hands.geometry import POINTS, SIZE
from zoo.models.palm.blocks import conv_block
from zoo.models.plan import Tensor

FEATURES = ("fine", "middle", "coarse", "pooled", "guess")

# The channels inside a block and after it, the kernel size, the stride, and how many blocks.
_STAGES = (
    (96, 24, 5, 2, 2),
    (144, 48, 3, 2, 3),
    (288, 64, 5, 1, 3),
    (384, 112, 5, 2, 4),
)


def judge() -> keras.Model:
    """(N, 224, 224, 3) pixels in 0..255 -> named outputs.

    side:    (N, 1) the logit of "a right hand".
    shows:   (N, 3) the logits of "a hand", "its back" and "no finger is folded".
    points:  (N, 42) x and y of its 21 points, from -0.5 to 0.5 across the crop.
    valleys: (N, 28, 28, 2) logits of where the left and the right outer valley are.
    """
    pixels = keras.Input((SIZE, SIZE, 3), name="pixels")
    features = _trunk()(pixels)
    outputs = _reader([keras.Input(feature.shape[1:]) for feature in features])(features)
    return keras.Model(pixels, outputs, name="judge")


def _trunk() -> keras.Model:
    """Gives the FEATURES. The guess is the logits "a hand" and "a right hand", and points."""
    pixels = keras.Input((SIZE, SIZE, 3))
    x = layers.Conv2D(24, 3, 2, "same", activation="relu6")(layers.Rescaling(1 / 255)(pixels))
    x = layers.Conv2D(16, 1)(layers.DepthwiseConv2D(3, padding="same", activation="relu6")(x))
    x = layers.Add()([layers.Conv2D(16, 1)(_expanded(x, 64, 3, 2)), layers.MaxPooling2D()(x)])
    x = layers.Add()([layers.Conv2D(16, 1)(_expanded(x, 96, 3)), x])
    stages = []
    for inner, outer, size, stride, blocks in _STAGES:
        x = layers.Conv2D(outer, 1)(_expanded(x, inner, size, stride))
        for _ in range(blocks - 1):
            x = layers.Add()([layers.Conv2D(outer, 1)(_expanded(x, 6 * outer, size)), x])
        stages.append(x)
    pooled = layers.GlobalAveragePooling2D()(_expanded(x, 672, 3))
    guess = layers.Dense(2 + 2 * POINTS, name="guess")(pooled)
    features = [stages[0], stages[2], stages[3], pooled, guess]
    return keras.Model(pixels, features, name="trunk", trainable=False)


def _expanded(x: Tensor, filters: int, size: int, stride: int = 1) -> Tensor:
    x = layers.Conv2D(filters, 1, activation="relu6")(x)
    return layers.DepthwiseConv2D(size, stride, "same", activation="relu6")(x)


def _reader(features: list[Tensor]) -> keras.Model:
    fine, middle, coarse, pooled, guess = features
    x = conv_block(layers.SpatialDropout2D(0.1)(coarse), 40, 1)  # (N, 7, 7, 40)
    x = layers.Concatenate()([layers.UpSampling2D()(x), layers.SpatialDropout2D(0.05)(middle)])
    whole = conv_block(conv_block(x, 48, 1), 48)  # (N, 14, 14, 48)
    x = layers.Concatenate()([layers.UpSampling2D()(conv_block(whole, 16, 1)), fine])
    x = conv_block(conv_block(conv_block(x, 32, 1), 32), 24)  # (N, 28, 28, 24)
    valleys = layers.Conv2D(2, 3, padding="same", kernel_initializer="zeros")(x)

    x = layers.GlobalAveragePooling2D()(conv_block(conv_block(whole, 40, stride=2), 48))
    x = layers.BatchNormalization(momentum=0.95)(layers.Concatenate()([pooled, x]))
    hidden = layers.Dense(64, "relu")(layers.Dropout(0.15)(x))
    summary = layers.Concatenate(name="summary")([hidden, guess])

    def answer(name: str, count: int, x: Tensor = summary) -> Tensor:
        return layers.Dense(count, kernel_initializer="zeros", name=name)(x)

    # Fine-tuning changes only `tuning`, which is zero in the shipped weights.
    tuning = layers.Dense(1, use_bias=False, kernel_initializer="zeros", name="tuning")
    outputs = {
        "side": layers.Add()([answer("side", 1), tuning(x)]),
        "shows": answer("shows", 3),
        "points": answer("points", 2 * POINTS),
        "valleys": valleys,
    }
    reader = keras.Model(features, outputs, name="reader")
    # Untrained, the reader passes on the trunk's guesses.
    first = hidden.shape[1]
    for name, row, count in (("shows", 0, 1), ("side", 1, 1), ("points", 2, 2 * POINTS)):
        kernel, bias = reader.get_layer(name).get_weights()
        kernel[range(first + row, first + row + count), range(count)] = 1
        reader.get_layer(name).set_weights([kernel, bias])
    return reader
