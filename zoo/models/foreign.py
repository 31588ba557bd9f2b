"""Keras classifiers made elsewhere, wrapped to take (N, H, W, C) pixels in 0..255 as ours do."""

import math
from dataclasses import dataclass, replace

import keras
import numpy as np
from keras import layers

from zoo.data.form import InputForm
from zoo.errors import ZooError
from zoo.layers.spd import Float64Layer, MatrixLayer
from zoo.models.head import TWO_PROBABILITIES, leaf_layers, score_kind


@dataclass(frozen=True, eq=False)
class Scaling:
    """How upright pixels in 0..255 become a network's inputs: pixels * `scale` + `offset`.

    words:         what the network then gets, to follow "it takes".
    scale, offset: numbers, or (H, W, C) arrays.
    unit_columns:  each column then gets length 1, as from `keras.utils.normalize(x, axis=1)`.
    """

    words: str
    scale: float | np.ndarray = 1.0
    offset: float | np.ndarray = 0.0
    unit_columns: bool = False

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """What `as_layers` make of (N, H, W, C) pixels, computed in NumPy."""
        x = (pixels.astype(np.float32) * self.scale + self.offset).astype(np.float32)
        if self.unit_columns:
            x /= np.linalg.norm(x, axis=1, keepdims=True).clip(min=1e-12)
        return x

    def as_layers(self) -> list[keras.Layer]:
        rescaling = layers.Rescaling(self.scale, self.offset)
        return [rescaling, layers.UnitNormalization(axis=1)] if self.unit_columns else [rescaling]

    def inverted(self) -> "Scaling":
        """The same scaling of 255 - pixels."""
        words = f"{self.words}, black and white swapped"
        return replace(self, words=words, scale=-self.scale, offset=self.offset + 255 * self.scale)


UNSCALED = Scaling("pixels in 0..255")
PIXEL_RANGES = {  # The most common comes first, and is preferred where they do equally well.
    "0..1": Scaling("pixels in 0..1", 1 / 255),
    "0..255": UNSCALED,
    "-1..1": Scaling("pixels in -1..1", 2 / 255, -1.0),
}


def input_form(model: keras.Model, name: str) -> InputForm:
    """The form that a model's own input shape speaks of. `name` is what an error calls it."""
    shape, output = getattr(model, "input_shape", None), getattr(model, "output_shape", None)
    shape = shape[1:] if isinstance(shape, tuple) else (None,)
    if None in shape or not isinstance(output, tuple) or len(output) != 2:
        raise ZooError(
            f"{name} is not a classifier with one input of a fixed size and one vector of scores. "
            "Build it as a Sequential or functional model that starts with keras.Input(shape)."
        )
    if any(isinstance(layer, Float64Layer) for layer in leaf_layers(model)):
        takes_matrices = isinstance(next(leaf_layers(model)), MatrixLayer)
        return InputForm("matrix" if takes_matrices else "array", shape)
    if len(shape) == 1 and (side := math.isqrt(shape[0])) ** 2 == shape[0]:
        shape = side, side
    if _is_channels_first(shape):
        shape = *shape[1:], shape[0]
    if len(shape) == 2 or shape[2:] in ((1,), (3,)):
        return InputForm("squeeze", (*shape, 1)[:3])
    raise ZooError(f"{name} takes inputs of shape {shape}, which are not grey or RGB pictures.")


def scales_pixels(model: keras.Model) -> bool:
    """Whether the model's own first layers expect pixels in 0..255, and scale them."""
    for layer in leaf_layers(model):
        if isinstance(layer, layers.Rescaling):
            return bool(np.abs(layer.scale).max() <= 1)  # Rescaling(2, -1) expects 0..1.
        if isinstance(layer, layers.Normalization):
            return bool(keras.ops.max(layer.mean) > 1)  # It may have been adapted to 0..1.
        if layer.weights:
            break
    return False


def as_classifier(
    model: keras.Model, form: InputForm, scaling: Scaling = UNSCALED, transposed: bool = False
) -> keras.Model:
    """`model` on inputs of `form`, with a score for each class. A single score becomes two.

    `scaling` and `transposed` say what the model itself takes.
    """
    before, after = [] if scaling is UNSCALED else scaling.as_layers(), []
    own_shape = model.input_shape[1:]
    if transposed:
        before.append(layers.Permute((2, 1, 3)))
    if own_shape != form.shape:
        is_permuted = _is_channels_first(own_shape)
        before.append(layers.Permute((3, 1, 2)) if is_permuted else layers.Reshape(own_shape))
    if model.output_shape[1] == 1:
        after.append(_two_classes(is_probability=score_kind(model) == "sigmoid"))
    if not before and not after:
        return model
    inputs = keras.Input(form.shape, dtype=model.inputs[0].dtype)
    return keras.Sequential([inputs, *before, model, *after], name=model.name)


def _is_channels_first(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[0] in (1, 3) and shape[2] not in (1, 3)


def _two_classes(is_probability: bool) -> layers.Dense:
    """(N, 1) -> (N, 2) scores: a probability p becomes (1 - p, p), and a logit z becomes (0, z)."""
    layer = layers.Dense(2, trainable=False, name=TWO_PROBABILITIES if is_probability else None)
    layer.build((None, 1))
    layer.set_weights([np.array([[-is_probability, 1]]), np.array([is_probability, 0])])
    return layer
