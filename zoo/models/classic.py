"""How the MATLAB toolboxes train a chain of layers: the loss follows the output layer."""

import keras

from zoo.models.head import score_kind
from zoo.models.plan import Losses, cross_entropy, half_squared_error


def network_and_losses(
    model: keras.Model, layers: list[keras.Layer] | None = None
) -> tuple[keras.Sequential, Losses]:
    """What a step runs, from `model`'s layers or from `layers` in their place, and its loss."""
    layers = layers or chain(model)
    inputs = keras.Input(model.input_shape[1:])
    if score_kind(model) == "softmax":
        return keras.Sequential([inputs, *layers[:-1]]), cross_entropy
    losses = cross_entropy if score_kind(model) == "logits" else half_squared_error
    return keras.Sequential([inputs, *layers]), losses


def chain(model: keras.Model) -> list[keras.Layer]:
    """The layers of a model without branches, in order."""
    return [layer for layer in model.layers if not isinstance(layer, keras.layers.InputLayer)]
