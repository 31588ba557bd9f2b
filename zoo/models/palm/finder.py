"""The first stage: where in a picture hands may be, and which way they point."""

import keras
from keras import layers

from zoo.data.hands.geometry import SIZE, THUMBNAIL
from zoo.models.palm.blocks import conv_block
from zoo.models.plan import Tensor


def finder() -> keras.Model:
    """(N, 224, 224, 3) pixels in 0..255 -> named outputs.

    fine, coarse: (N, 28, 28, 12) and (N, 14, 14, 36). Each cell makes guesses of six numbers: a
                  logit, the palm's size, and x and y of the wrist and of the middle knuckle, in
                  pixels from the cell's centre.
    close_up:     (N, 6), for a hand that fills the picture: a logit, then its crop's centre, the
                  direction of the crop's top edge, and the logarithm of its side.
    """
    pixels = keras.Input((SIZE, SIZE, 3), name="pixels")
    fine, coarse = _detector()(pixels)
    close_up = _close_up()(layers.AveragePooling2D(SIZE // THUMBNAIL)(pixels))
    outputs = {"fine": fine, "coarse": coarse, "close_up": close_up}
    return keras.Model(pixels, outputs, name="finder")


def _detector() -> keras.Model:
    """The layers of MediaPipe's small palm detector, whose weights are kept as they are."""
    pixels = keras.Input((SIZE, SIZE, 3))
    x = _prelu(layers.Conv2D(32, 5, 2, "same")(layers.Rescaling(1 / 255)(pixels)))
    stages: list[Tensor] = []
    for filters in (32, 64, 128, 256, 256):
        if stages:
            x = _residual(x, filters, stride=2)
        for _ in range(3):
            x = _residual(x, filters)
        stages.append(x)
    guesses = []
    for skip, per_cell in ((stages[3], 6), (stages[2], 2)):
        filters = skip.shape[-1]
        x = _prelu(layers.Conv2D(filters, 1)(layers.UpSampling2D(interpolation="bilinear")(x)))
        x = _residual(_residual(layers.Add()([skip, x]), filters), filters)
        guesses.append(layers.Conv2D(6 * per_cell, 1, name=f"guesses_{per_cell}")(x))
    return keras.Model(pixels, guesses[::-1], name="detector", trainable=False)


def _residual(x: Tensor, filters: int, stride: int = 1) -> Tensor:
    change = layers.SeparableConv2D(filters, 5, stride, "same")(x)
    if stride > 1:
        x = layers.MaxPooling2D()(x)
    if x.shape[-1] < filters:
        x = layers.Concatenate()([x, layers.Rescaling(0.0)(x)])
    return _prelu(layers.Add()([x, change]))


def _prelu(x: Tensor) -> Tensor:
    return layers.PReLU(shared_axes=[1, 2])(x)


def _close_up() -> keras.Model:
    """The detector needs to see a whole hand. This network makes do with a palm, in any light."""
    thumbnail = keras.Input((THUMBNAIL, THUMBNAIL, 3))
    # Scans are dark and photos bright, so each picture is brought to one mean and contrast.
    x = layers.LayerNormalization(axis=(1, 2, 3), epsilon=25, center=False, scale=False)(thumbnail)
    for filters, size, stride in ((16, 5, 2), (32, 3, 2), (32, 3, 1), (48, 3, 2), (48, 3, 1)):
        x = conv_block(x, filters, size, stride)
    x = layers.Flatten()(conv_block(x, 32, stride=2))  # (N, 4 * 4 * 32)
    x = layers.Dense(64, "relu")(x)
    return keras.Model(thumbnail, layers.Dense(6, kernel_initializer="zeros")(x), name="close_up")
