"""Keras classifiers made elsewhere, wrapped to take (N, H, W, C) pixels in 0..255 as ours do."""

import math

import keras
import numpy as np
from keras import layers

from zoo.data.form import InputForm
from zoo.errors import ZooError
from zoo.layers.spd import Float64Layer, MatrixLayer
from zoo.models.head import TWO_PROBABILITIES, leaf_layers, score_kind

# For each range that a model may want its pixels in, the scale and offset that lead there.
PIXEL_RANGES = {"0..255": (1.0, 0.0), "0..1": (1 / 255, 0.0), "-1..1": (2 / 255, -1.0)}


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
    if len(shape) == 2 or shape[2:] in ((1,), (3,)):
        return InputForm("squeeze", (*shape, 1)[:3])
    raise ZooError(f"{name} takes inputs of shape {shape}, which are not grey or RGB pictures.")


def scales_pixels(model: keras.Model) -> bool:
    """Whether the model rescales or normalises its input before it learns anything from it."""
    for layer in leaf_layers(model):
        if isinstance(layer, layers.Rescaling | layers.Normalization):
            return True
        if layer.weights:
            break
    return False


def as_classifier(model: keras.Model, form: InputForm, pixels: str = "0..255") -> keras.Model:
    """`model` on inputs of `form`, with a score for each class.

    `pixels` is the range that the model itself takes. A single score becomes two classes.
    """
    before, after = [], []
    if pixels != "0..255":
        before.append(layers.Rescaling(*PIXEL_RANGES[pixels]))
    if model.input_shape[1:] != form.shape:
        before.append(layers.Reshape(model.input_shape[1:]))
    if model.output_shape[1] == 1:
        after.append(_two_classes(is_probability=score_kind(model) == "sigmoid"))
    if not before and not after:
        return model
    inputs = keras.Input(form.shape, dtype=model.inputs[0].dtype)
    return keras.Sequential([inputs, *before, model, *after], name=model.name)


def _two_classes(is_probability: bool) -> layers.Dense:
    """(N, 1) -> (N, 2) scores: a probability p becomes (1 - p, p), and a logit z becomes (0, z)."""
    layer = layers.Dense(2, trainable=False, name=TWO_PROBABILITIES if is_probability else None)
    layer.build((None, 1))
    layer.set_weights([np.array([[-is_probability, 1]]), np.array([is_probability, 0])])
    return layer
