"""The saved model: the finder and the judge, joined so that they also work without `zoo`."""

from pathlib import Path

import keras
import numpy as np
from keras import layers

from zoo.data.hands.geometry import SIZE
from zoo.models.palm.blocks import fixed
from zoo.models.palm.finder import finder
from zoo.models.palm.judge import judge
from zoo.models.plan import Tensor


def palm_cnn() -> keras.Model:
    """(N, 224, 224, 3) pixels in 0..255 -> (N, 2) probabilities of left and right.

    Stock layers cannot crop, so one hand has to fill the picture, roughly. They can make quarter
    turns: the finder chooses one, and the judge reads the result. The same is done for the mirror
    image, so the two scores swap exactly when the picture is mirrored. No hand gives 0.5 each.
    """
    find, read = finder(), judge()
    # Keras has no flip layer. A product with the reversed identity matrix is one, and is exact.
    reverse = fixed(np.eye(SIZE)[::-1], "reverse")
    # Each of the four turns scores the cosine between it and the top edge of the finder's crop.
    cosines = np.zeros((6, 4))
    cosines[3:5] = [[1, 0, -1, 0], [0, -1, 0, 1]]
    choose = fixed(100 * cosines, "choose_turn", "softmax")
    picks = [fixed(np.eye(4)[:, [turn]], f"turn_{turn}") for turn in range(4)]

    def reversed_along(axis: int, picture: Tensor) -> Tensor:
        """`picture` with rows (axis 1) or columns (2) reversed, and then laid along its width."""
        return layers.Permute((1, 3, 2))(reverse(layers.Permute((3 - axis, 3, axis))(picture)))

    def judged(picture: Tensor) -> dict[str, Tensor]:
        chosen, turns = choose(find(picture)["close_up"]), [picture]
        for _ in range(3):  # Clockwise.
            turns.append(reversed_along(1, turns[-1]))
        shares = [layers.Reshape((1, 1, 1))(pick(chosen)) for pick in picks]
        return read(
            layers.Add()([layers.Multiply()([*p]) for p in zip(turns, shares, strict=True)])
        )

    pixels = keras.Input((SIZE, SIZE, 3), name="pixels")
    plain, mirrored = judged(pixels), judged(reversed_along(2, pixels))
    # tanh(z / 2) is 2 sigmoid(z) - 1, in a form that changes only its sign when z does.
    side = layers.Subtract()([plain["side"], mirrored["side"]])
    side = fixed(np.array([[0.25]]), "lean", "tanh")(side)
    shows = layers.Average()([plain["shows"], mirrored["shows"]])
    hand = fixed(np.eye(3)[:, :1], "is_hand", "sigmoid")(shows)
    both = fixed(np.array([[-1.0, 1.0]]), "left_and_right")(layers.Multiply()([side, hand]))
    return keras.Model(pixels, layers.Rescaling(0.5, 0.5, name="probabilities")(both), name="palm")


def untrained(source: Path) -> keras.Model:
    """A new model, with the two parts that are MediaPipe's taken from a saved one."""
    model, saved = palm_cnn(), keras.saving.load_model(source, compile=False)
    for stage, part in (("finder", "detector"), ("judge", "trunk")):
        weights = saved.get_layer(stage).get_layer(part).get_weights()
        model.get_layer(stage).get_layer(part).set_weights(weights)
    return model
