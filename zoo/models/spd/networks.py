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
    CovariancePooling,
    LaggedCovariance,
    LogEig,
    LogEuclideanAverage,
    ReEig,
    RiemannianBatchNorm,
    TangentWhitening,
    UnitCheck,
    UnitScale,
)
from zoo.spd import units
from zoo.spd.geometry import riemannian_mean
from zoo.spd.tangent import require_session
from zoo.spd.views import Covariance, power

L = TypeVar("L")

_VALUES_TO_ADAPT_TO = 2**25
_SAMPLES_TO_ADAPT_TO = 4096


@channels_last()
def spdnet(
    size: int,
    classes: int,
    sizes: Sequence[int],
    epsilon: float = 1e-4,
    scale: bool = True,
    recordings: bool = False,
) -> keras.Model:
    """Huang and Van Gool's network: (N, size, size) -> (N, classes) probabilities.

    It is also all that U-SPDNet needs to predict.

    size:       the rows of a matrix.
    classes:    how many there are.
    sizes:      the BiMaps' outputs.
    epsilon:    the least eigenvalue that ReEig lets through.
    scale:      whether to start with a `UnitScale`, so that the data may come in any units.
    recordings: whether to take (N, size, time) recordings, and start with their covariances.
    """
    stack = [*([LaggedCovariance()] if recordings else []), *([UnitScale()] if scale else [])]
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
    inputs = keras.Input((size, None if recordings else size), dtype="float64")
    return keras.Sequential([inputs, *stack], name="spdnet")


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
    return keras.Model(inputs, [x, BiMap(inputs.shape[1])(y)], name="u_spdnet")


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

    The matrix layers are set by `adapt`, or else by the first training batch, and then stay fixed.
    So the trainer runs them only once. The first five arguments are those of `spdnet`.

    hidden:  the sizes of the hidden layers.
    dropout: the share of their units that each training step drops.
    """
    stack = [
        *([UnitScale()] if scale else []),
        *(BiMap(smaller, trainable=False) for smaller in sizes),
        ReEig(epsilon),
        RiemannianBatchNorm(iterations=2, use_bias=False, trainable=False),
        LogEig(1e-12),  # The floor is for matrices whose condition exhausts float64.
        TangentWhitening(),
        *perceptron(classes, hidden, dropout),
    ]
    return keras.Sequential([keras.Input((size, size), dtype="float64"), *stack], name="spdnet_bn")


def perceptron(classes: int, hidden: Sequence[int], dropout: float) -> list[keras.Layer]:
    def dense(width: int) -> nn.Dense:
        start = keras.initializers.VarianceScaling(1 / 3, distribution="uniform")
        return nn.Dense(width, kernel_initializer=start)

    stack = [layer for width in hidden for layer in (dense(width), nn.ReLU(), nn.Dropout(dropout))]
    return [*stack, dense(classes), nn.Softmax()]


def adapt(model: keras.Model, matrices: np.ndarray) -> None:
    """Fit the layers in front of the first trainable one to a sample of `matrices`, in turn.

    model:    a Sequential one. A fixed BiMap in it keeps the main axes of the matrices' mean.
    matrices: training inputs, as the model takes them.
    """
    if not isinstance(model, keras.Sequential):
        raise ZooError("adapt takes a Sequential model. For a new subject, use zoo.recenter.")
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


def recenter(model: keras.Model, trials: np.ndarray) -> None:
    """Move a trained model to a new subject or session, from trials that need no labels.

    model:  one with `RiemannianBatchNorm` layers. Each gets the trials' mean, and nothing else
            changes. It works best for a model that was trained with `recenter`.
    trials: inputs as the model takes them, at least 8, with the classes in their usual shares.
    """
    require_session(len(trials))
    if not (norms := layers_of(model, RiemannianBatchNorm)):
        raise ZooError("The model has no RiemannianBatchNorm to re-centre. Use spdnet_bn.")
    trials = np.asarray(trials, model.inputs[0].dtype)
    for norm in norms:
        matrices = in_batches(up_to(model, norm), trials)
        norm.moving_mean.assign(riemannian_mean(matrices.reshape(-1, *matrices.shape[-2:])))


def up_to(model: keras.Model, layer: keras.Layer) -> keras.Model:
    """The part of `model` that computes the input of `layer`."""
    return keras.Model(model.inputs[0], layer.input)


def fixed_layers(model: keras.Model) -> list[keras.Layer]:
    """The layers in front of the first that training changes."""
    first = next(index for index, layer in enumerate(model.layers) if layer.trainable_weights)
    return model.layers[:first]


def in_batches(function: Callable, x: np.ndarray) -> np.ndarray:
    parts = (x[rows] for rows in batch_slices(len(x), x.shape[1:], 2**20))
    return np.concatenate([ops.convert_to_numpy(function(ops.array(part))) for part in parts])


def layers_of(model: keras.Model, kind: type[L]) -> list[L]:
    return [layer for layer in model.layers if isinstance(layer, kind)]


def takes_recordings(model: keras.Model) -> bool:
    return model.input_shape[-1] is None


def as_covariances(model: keras.Model, x: np.ndarray) -> np.ndarray:
    return Covariance()(x) if takes_recordings(model) else x


def unit_and_epsilon(model: keras.Model) -> tuple[float, float]:
    """The training data's unit, or 1 if it is not known, and the first floor on eigenvalues."""
    known = (float(ops.convert_to_numpy(layer.unit)) for layer in layers_of(model, UnitScale))
    unit = next(known, 0.0) or next((layer.unit for layer in layers_of(model, UnitCheck)), 1.0)
    floors = (layer.epsilon for layer in model.layers if isinstance(layer, ReEig | LogEig))
    return unit, next(floors, None) or 0.0


def check_units(model: keras.Model, x: np.ndarray) -> None:
    """Refuse a batch of inputs if all that are not zero are beyond the model's reach."""
    unit, epsilon = unit_and_epsilon(model)
    if pooling := layers_of(model, CovariancePooling):
        x = in_batches(keras.Model(model.inputs[0], pooling[0].output), x)
    powers = power(x, takes_recordings(model))
    knows_unit = any(isinstance(layer, UnitScale | UnitCheck) for layer in model.layers)
    if knows_unit:
        units.check_units(powers, unit)
    # After a normalisation, a floor no longer depends on the data's units.
    kinds = ReEig | LogEig | RiemannianBatchNorm
    first = next((layer for layer in model.layers if isinstance(layer, kinds)), None)
    floor = 0.0 if isinstance(first, RiemannianBatchNorm) else epsilon * unit
    if 0 < powers.max() < floor and np.linalg.eigvalsh(as_covariances(model, x)).max() < floor:
        remedy = (
            f"Use the units of the training data, whose typical eigenvalue is {unit:.2g}."
            if knows_unit
            else "Use smaller units, or train with scale=true."
        )
        raise ZooError(
            f"The units look wrong: every eigenvalue is below {floor:.2g}, where the model sees "
            f"nothing. {remedy}"
        )
