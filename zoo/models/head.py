"""The end of a classifier: what kind of scores it gives, the loss for them, and its classes."""

from collections.abc import Iterator, Sequence

import keras
from keras import activations, layers

from zoo.cards import Scores
from zoo.errors import ZooError
from zoo.models.losses import cross_entropy, half_squared_error, probability_cross_entropy
from zoo.models.plan import Losses

TWO_PROBABILITIES = "two_probabilities"
"""The name of a last layer that turns one sigmoid output into both classes' probabilities."""


def leaf_layers(model: keras.Model) -> Iterator[keras.Layer]:
    """The layers in order, without the inputs, and with each nested model opened up."""
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            yield from leaf_layers(layer)
        elif not isinstance(layer, layers.InputLayer):
            yield layer


def score_kind(model: keras.Model) -> Scores:
    """What the last layer that changes any value makes of its input."""
    inert = layers.Flatten, layers.Reshape, layers.Identity, layers.Dropout
    *_, last = (layer for layer in leaf_layers(model) if not isinstance(layer, inert))
    activation = getattr(last, "activation", None)
    if isinstance(last, layers.Softmax) or activation is activations.softmax:
        return "softmax"
    if last.name == TWO_PROBABILITIES:
        return "softmax"
    if activation is activations.sigmoid:
        return "sigmoid"
    # A layer that says "linear" is the toolbox's output, trained towards 0 and 1.
    is_linear = isinstance(last, layers.Activation) and activation is activations.linear
    return "linear" if is_linear else "logits"


def network_and_losses(model: keras.Model) -> tuple[keras.Model, Losses]:
    """What a training step runs, on `model`'s own variables, and the loss that suits its scores.

    As in the MATLAB toolboxes, sigmoid and linear outputs are trained on the squared error.
    """
    kind, last = score_kind(model), model.layers[-1]
    if kind != "softmax":
        return model, cross_entropy if kind == "logits" else half_squared_error
    if not isinstance(last, layers.Softmax | layers.Activation):
        return model, probability_cross_entropy  # The softmax is part of a layer with weights.
    if isinstance(model, keras.Sequential):
        inputs = keras.Input(model.input_shape[1:], dtype=model.inputs[0].dtype)
        return keras.Sequential([inputs, *model.layers[:-1]]), cross_entropy
    without_softmax = keras.models.clone_model(
        model,
        clone_function=lambda layer: layer,
        call_function=lambda layer, *args, **options: (
            args[0] if layer is last else layer(*args, **options)
        ),
    )
    return without_softmax, cross_entropy


def with_classes(model: keras.Model, old: Sequence[str], new: Sequence[str]) -> keras.Model:
    """`model` with its last dense layer reordered for `new`, or replaced if the classes differ."""
    if list(old) == list(new):
        return model
    *_, head = (layer for layer in leaf_layers(model) if layer.weights)
    if not isinstance(head, layers.Dense) or head.units != len(old):
        raise ZooError(
            "The model does not end in a Dense layer with a unit for each class, so it cannot be "
            f"given other classes. Use data with its own classes: {', '.join(old)}."
        )
    if sorted(old) == sorted(new):
        order = [old.index(name) for name in new]
        head.set_weights([weight[..., order] for weight in head.get_weights()])
        return model
    fresh = type(head).from_config(head.get_config() | {"units": len(new)})
    return keras.models.clone_model(
        model, clone_function=lambda layer: fresh if layer is head else layer, recursive=True
    )
