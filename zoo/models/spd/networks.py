"""SPDNet, U-SPDNet's decoder, and our own network with Riemannian batch normalisation."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import keras
import numpy as np
from keras import layers as nn
from keras import ops

from zoo.backend import channels_last
from zoo.data.dataset import batch_slices
from zoo.errors import ZooError
from zoo.layers import (
    BiMap,
    LogEig,
    LogEuclideanAverage,
    ReEig,
    RiemannianBatchNorm,
    TangentWhitening,
    UnitScale,
)

L = TypeVar("L")

_VALUES_TO_ADAPT_TO = 2**25
_SAMPLES_TO_ADAPT_TO = 4096
_MOST_UNITS = 1e5


@channels_last()
def spdnet(
    size: int, classes: int, sizes: Sequence[int], epsilon: float = 1e-4, scale: bool = True
) -> keras.Model:
    """Huang and Van Gool's network: (N, size, size) -> (N, classes) probabilities.

    It is also all that U-SPDNet needs to predict. With `scale`, `adapt` it before training.
    """
    stack = [UnitScale()] if scale else []
    for smaller in sizes[:-1]:
        stack += [BiMap(smaller), ReEig(epsilon)]
    start = keras.initializers.RandomNormal(stddev=0.01)
    stack += [
        BiMap(sizes[-1]),
        LogEig(epsilon),  # Its floor only guards against rounding, once a ReEig has run.
        nn.Flatten(dtype="float64"),
        nn.Dense(classes, use_bias=False, kernel_initializer=start, dtype="float64"),
        nn.Softmax(dtype="float64"),
    ]
    return keras.Sequential([keras.Input((size, size), dtype="float64"), *stack], name="spdnet")


def u_spdnet(encoder: keras.Model) -> keras.Model:
    """Wang et al.'s network around an `spdnet`, on its variables: X -> (logits, X̂).

    X̂ is in the model's unit, so its target is X after the `UnitScale`, if there is one.
    """
    x = inputs = keras.Input(encoder.input_shape[1:], dtype="float64")
    skips = []
    for layer in encoder.layers[:-1]:
        if isinstance(layer, LogEig):
            y = x
        x = layer(x)
        if isinstance(layer, ReEig):
            skips.append((x, layer.epsilon))
    for skip, epsilon in reversed(skips):
        y = LogEuclideanAverage()([ReEig(epsilon)(BiMap(skip.shape[-1])(y)), skip])
    return keras.Model(inputs, [x, BiMap(inputs.shape[-1])(y)], name="u_spdnet")


def spdnet_bn(
    size: int,
    classes: int,
    sizes: Sequence[int] = (),
    epsilon: float = 1e-5,
    scale: bool = True,
    hidden: Sequence[int] = (1024,),
    dropout: float = 0.5,
) -> keras.Model:
    """Our network: a perceptron on the tangent space at the data's Riemannian mean.

    The matrix layers are set by `adapt` and then stay fixed, so training runs them only once.
    """
    stack = [
        *([UnitScale()] if scale else []),
        *(BiMap(smaller, trainable=False) for smaller in sizes),
        ReEig(epsilon),
        RiemannianBatchNorm(iterations=2, use_bias=False, trainable=False),
        LogEig(1e-12),  # The floor is for matrices whose condition exhausts float64.
        TangentWhitening(),
    ]

    def dense(units: int) -> nn.Dense:
        start = keras.initializers.VarianceScaling(1 / 3, distribution="uniform")
        return nn.Dense(units, kernel_initializer=start)

    for units in hidden:
        stack += [dense(units), nn.ReLU(), nn.Dropout(dropout)]
    stack += [dense(classes), nn.Softmax()]
    return keras.Sequential([keras.Input((size, size), dtype="float64"), *stack], name="spdnet_bn")


def adapt(model: keras.Model, matrices: np.ndarray) -> None:
    """Fit the layers in front of the first trainable one to a sample of `matrices`, in turn.

    A fixed BiMap keeps the main axes of the matrices' mean.
    """
    count = min(_SAMPLES_TO_ADAPT_TO, max(_VALUES_TO_ADAPT_TO // matrices[0].size, 32))
    x = matrices[np.random.default_rng(0).permutation(len(matrices))[:count]]
    for layer in fixed_layers(model):
        if isinstance(layer, BiMap):
            traces = np.trace(x, axis1=1, axis2=2)
            mean = np.mean(x[traces > 0] / traces[traces > 0, None, None], axis=0)
            layer.kernel.assign(np.linalg.eigh(mean).eigenvectors[:, -layer.size :])
        elif hasattr(layer, "adapt"):
            layer.adapt(x)
        x = in_batches(layer, x)


def fixed_layers(model: keras.Model) -> list[keras.Layer]:
    """The layers in front of the first that training changes."""
    first = next(index for index, layer in enumerate(model.layers) if layer.trainable_weights)
    return model.layers[:first]


def in_batches(function: Callable, x: np.ndarray) -> np.ndarray:
    parts = (x[rows] for rows in batch_slices(len(x), x.shape[1:], 2**20))
    return np.concatenate([ops.convert_to_numpy(function(ops.array(part))) for part in parts])


def layers_of(model: keras.Model, kind: type[L]) -> list[L]:
    return [layer for layer in model.layers if isinstance(layer, kind)]


def unit_and_epsilon(model: keras.Model) -> tuple[float, float]:
    """What the model divides its input by, and the floor that it then puts on eigenvalues."""
    units = (float(layer.unit.numpy()) for layer in layers_of(model, UnitScale))
    floors = (layer.epsilon for layer in model.layers if isinstance(layer, ReEig | LogEig))
    return next(units, 1.0), next(floors, None) or 0.0


def check_units(model: keras.Model, x: np.ndarray) -> None:
    """Refuse (N, n, n) matrices if all the non-zero ones are beyond the model's reach."""
    unit, epsilon = unit_and_epsilon(model)
    means = np.trace(x, axis1=1, axis2=2) / x.shape[-1]
    if not (present := means > 0).any():
        return
    is_scaled = bool(layers_of(model, UnitScale))
    remedy = (
        f"Use the units of the training data, whose typical eigenvalue is {unit:.2g}."
        if is_scaled
        else "Use smaller units, or train with scale=true."
    )
    floor = epsilon * unit
    if means.max() < floor and np.linalg.eigvalsh(x).max() < floor:
        raise ZooError(
            f"The units look wrong: every eigenvalue is below {floor:.2g}, where the model sees "
            f"nothing. {remedy}"
        )
    if is_scaled and means[present].min() > _MOST_UNITS * unit:
        raise ZooError(
            f"The units look wrong: the mean eigenvalue is {means[present].min():.2g}. {remedy}"
        )
