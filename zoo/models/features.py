"""A model's features: what its last layer with weights reads."""

from typing import Any

import keras

from zoo.models.plan import Tensor


def with_features(model: keras.Model) -> keras.Model:
    """A model on the same variables that gives two outputs: the scores, and then the features."""
    head = next((layer for layer in reversed(model.layers) if layer.weights), model.layers[-1])
    found: list[Tensor] = []

    def call(layer: keras.Layer, *args: Any, **options: Any) -> Tensor:
        if layer is not head:
            return layer(*args, **options)
        if _is_open(layer):
            scores, features = with_features(layer)(*args, **options)
        else:
            scores, features = layer(*args, **options), keras.tree.flatten([args, options])[0]
        found.append(features)
        return scores

    if isinstance(model, keras.Sequential):  # Keras clones these without `call_function`.
        scores = inputs = keras.Input(model.input_shape[1:], dtype=model.inputs[0].dtype)
        for layer in model.layers:
            scores = call(layer, scores)
    else:
        copy = keras.models.clone_model(
            model, clone_function=lambda layer: layer, call_function=call
        )
        inputs, scores = copy.input if copy.inputs[1:] else copy.inputs[0], copy.outputs[0]
    return keras.Model(inputs, [scores, found[-1]])


def _is_open(layer: keras.Layer) -> bool:
    """Whether it is a nested model with one output, whose layers can be traced."""
    if not isinstance(layer, keras.Sequential | keras.Function):
        return False
    return len(getattr(layer, "outputs", ())) == 1
