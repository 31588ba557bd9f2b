"""The end of a classifier: its last dense layer, and what kind of scores follow it."""

from collections.abc import Sequence

import keras

from zoo.inference.card import Scores


def score_kind(model: keras.Model) -> Scores:
    """What the last layer makes of its input."""
    last = model.layers[-1]
    activation = getattr(last, "activation", None)
    if isinstance(last, keras.layers.Softmax) or activation is keras.activations.softmax:
        return "softmax"
    if activation is keras.activations.sigmoid:
        return "sigmoid"
    # A layer that says "linear" is the toolbox's output, trained towards 0 and 1.
    return "linear" if isinstance(last, keras.layers.Activation) else "logits"


def with_classes(model: keras.Model, old: Sequence[str], new: Sequence[str]) -> keras.Model:
    """`model` with its last dense layer reordered for `new`, or replaced if the classes differ."""
    head = [layer for layer in model.layers if isinstance(layer, keras.layers.Dense)][-1]
    if sorted(old) == sorted(new):
        order = [old.index(name) for name in new]
        head.set_weights([weight[..., order] for weight in head.get_weights()])
        return model
    fresh = type(head).from_config(head.get_config() | {"units": len(new)})
    return keras.models.clone_model(
        model, clone_function=lambda layer: fresh if layer is head else layer
    )
