"""The left-or-right palm network, whose two scores swap exactly when the picture is mirrored.

One tower sums up a picture. The saved model runs it on the picture's four quarter turns and on
those of its mirror image. The difference of the two tells the side, and their sum whether there
is a hand at all. Training runs the tower once, and mirrors pictures together with their labels.
"""

import keras
import numpy as np
from keras import layers
from scipy.optimize import minimize_scalar

from zoo.backend import channels_last
from zoo.data.dataset import NO_CLASS, Split
from zoo.data.hands.drawn import FORM
from zoo.data.hands.sides import RIGHT
from zoo.models.plan import Tensor

# Filters, kernel size and stride.
TOWER = ((32, 6, 3), (48, 3, 2), (48, 3, 1), (96, 3, 2), (96, 3, 1), (128, 3, 2), (128, 3, 1))


@channels_last()
def palm_cnn(shape: tuple[int, ...] = FORM.shape) -> keras.Model:
    """(N, S, S, 3) pixels in 0..255 -> (N, 2) probabilities of left and right; 0.5 for no hand."""
    tower = _tower(shape)
    # Keras has no flip layer; a product with the reversed identity matrix is one, and is exact.
    reverse = _fixed(np.eye(shape[0])[::-1], "reverse")

    def reversed_along(axis: int, picture: Tensor) -> Tensor:
        """`picture` with rows (axis 1) or columns (2) reversed, and then laid along its width."""
        return layers.Permute((1, 3, 2))(reverse(layers.Permute((3 - axis, 3, axis))(picture)))

    def summary(picture: Tensor) -> Tensor:
        turns = [picture]
        for _ in range(3):
            turns.append(reversed_along(1, turns[-1]))
        return layers.Average()([tower(turn) for turn in turns])

    pixels = keras.Input(shape, name="pixels")
    plain, mirrored = summary(pixels), summary(reversed_along(2, pixels))
    side = layers.Dense(1, use_bias=False, kernel_initializer="zeros", name="side")
    hand = layers.Dense(1, kernel_initializer="zeros", name="hand")
    is_right = side(layers.Rescaling(0.5)(layers.Subtract()([plain, mirrored])))
    is_hand = hand(layers.Average()([plain, mirrored]))
    # tanh(z / 2) is 2 sigmoid(z) - 1, in a form that changes only its sign when z does.
    lean = layers.Multiply()(
        [
            _fixed(np.array([[0.5]]), "side_calibration", "tanh")(is_right),
            _fixed(np.array([[1.0]]), "hand_calibration", "sigmoid")(is_hand),
        ]
    )
    both = _fixed(np.array([[-1.0, 1.0]]), "left_and_right")(lean)
    return keras.Model(pixels, layers.Rescaling(0.5, 0.5, name="probabilities")(both), name="palm")


def _tower(shape: tuple[int, ...]) -> keras.Model:
    stack = [keras.Input(shape), layers.Rescaling(1 / 64, -2)]
    for block, (filters, size, stride) in enumerate(TOWER, 1):
        stack += [
            layers.Conv2D(filters, size, stride, "same", use_bias=False),
            layers.BatchNormalization(momentum=0.9, scale=False),
            layers.ReLU(name=f"block_{block}"),
        ]
    return keras.Sequential([*stack, layers.GlobalMaxPooling2D()], name="tower")


def _fixed(kernel: np.ndarray, name: str, activation: str | None = None) -> layers.Dense:
    layer = layers.Dense(kernel.shape[1], activation, use_bias=False, trainable=False, name=name)
    layer.build((None, kernel.shape[0]))
    layer.set_weights([kernel])
    return layer


def calibrate(model: keras.Model, samples: Split) -> None:
    """Fit the temperatures of "which side" and "is there a hand" to samples not trained on."""
    side, hand = (model.get_layer(f"{name}_calibration") for name in ("side", "hand"))
    logits = keras.Model(model.inputs[0], [side.input, hand.input])
    is_right, is_hand = logits.predict(samples.x.astype(np.float32), verbose=0)
    shown = samples.y != NO_CLASS
    side.set_weights([_sharpness(is_right[shown, 0], samples.y[shown] == RIGHT) / 2])
    hand.set_weights([_sharpness(is_hand[:, 0], shown)])


def _sharpness(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The (1, 1) factor on `logits` that makes `truth` likeliest."""
    margins = np.where(truth, logits, -logits).astype(np.float64)
    best = minimize_scalar(lambda k: np.logaddexp(0, -k * margins).sum(), bounds=(0.1, 3))
    return np.full((1, 1), best.x)
