"""What `zoo.spd` has fitted in NumPy, as Keras layers that give the same answers."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers as nn

from zoo.layers import (
    LogEig,
    RiemannianBatchNorm,
    Shrinkage,
    Sphering,
    TangentWhitening,
    UnitCheck,
)
from zoo.layers.recordings import layer_for
from zoo.models.plan import Tensor
from zoo.models.spd.networks import perceptron
from zoo.spd.solution import Solution
from zoo.spd.tangent import CEILING, TangentSpace


def solved_network(shape: Sequence[int], unit: float | None, solution: Solution) -> keras.Model:
    """The solution as a model. Only its last dense layer is left trainable.

    shape: of one input, where (channels,) stands for recordings of any length.
    unit:  the training data's, if other units are to be refused.
    """
    inputs, features = _tangent_vectors(shape, unit, solution.spaces)
    if hidden := solution.hidden:
        directions = nn.UnitNormalization()(_joined([features[i] for i in hidden.inputs]))
        units = nn.Dense(len(hidden.centres), "exponential", trainable=False)
        features.append(_filled(units, directions, hidden.centres.T, -np.ones(units.units)))
    head = nn.Dense(len(solution.bias))
    logits = _filled(head, _joined(features), solution.kernel, solution.bias)
    return keras.Model(inputs, nn.Softmax()(logits), name="spdnet_bn")


def perceptron_network(
    shape: Sequence[int],
    unit: float | None,
    spaces: Sequence[TangentSpace],
    classes: int,
    hidden: Sequence[int],
    dropout: float,
) -> keras.Model:
    """An untrained perceptron on fitted tangent spaces."""
    inputs, features = _tangent_vectors(shape, unit, spaces)
    x = _joined(features)
    for layer in perceptron(classes, hidden, dropout):
        x = layer(x)
    return keras.Model(inputs, x, name="spdnet_bn")


def _tangent_vectors(
    shape: Sequence[int], unit: float | None, spaces: Sequence[TangentSpace]
) -> tuple[Tensor, list[Tensor]]:
    takes_recordings = len(shape) == 1
    inputs = keras.Input((*shape, None) if takes_recordings else tuple(shape), dtype="float64")
    x = UnitCheck(unit, takes_recordings)(inputs) if unit else inputs
    views = dict.fromkeys(space.source.view for space in spaces)
    matrices = {view: layer_for(view)(x) if view else x for view in views}
    return inputs, [_vectors(matrices[space.source.view], space) for space in spaces]


def _vectors(x: Tensor, space: TangentSpace) -> Tensor:
    source, whitening = space.source, space.whitening
    assert whitening
    x = x if source.band is None else x[:, source.band]
    x = Shrinkage(source.shrinkage)(_filled(Sphering(source.size), x, space.sphere))
    x = _filled(RiemannianBatchNorm(use_bias=False, trainable=False), x, space.centre)
    x = LogEig(source.floor)(x)
    return _filled(
        TangentWhitening(whitening.axes.shape[1], CEILING, dtype="float32"), x, *whitening
    )


def _filled(layer: keras.Layer, x: Tensor, *weights: np.ndarray) -> Tensor:
    y = layer(x)
    layer.set_weights([np.asarray(weight) for weight in weights])
    return y


def _joined(tensors: list[Tensor]) -> Tensor:
    return nn.Concatenate()(tensors) if len(tensors) > 1 else tensors[0]
