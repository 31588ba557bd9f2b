"""Layers that know the units of the training data.

Called directly, they refuse a batch in other units. A graph cannot raise an error of its own on
every back end, so there the batch becomes NaN, and the next eigendecomposition fails or gives NaN.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from keras import ops

from zoo.layers.spd import Float64Layer, MatrixLayer, Shape, positive, serializable
from zoo.layers.spectral import Tensor
from zoo.spd.units import out_of_reach, unit_of
from zoo.spd.views import power


@serializable
class UnitScale(MatrixLayer):
    """Divides by the data's unit, so that ε means the same in any units.

    `adapt` sets the unit, or else the first training batch does. Outside training, a batch whose
    matrices are all over 100,000 times larger or smaller is refused.
    """

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        # Zero stands for "not known yet".
        self.unit = self.add_weight((), "zeros", trainable=False, name="unit", aggregation="mean")

    def adapt(self, matrices: np.ndarray) -> None:
        """Take the median, over the non-zero matrices, of the mean eigenvalue as the unit."""
        if not self.built:
            self.build(matrices.shape)
        self.unit.assign(unit_of(power(np.asarray(matrices, float), is_recording=False)))

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        unit = ops.convert_to_tensor(self.unit)
        powers = ops.stop_gradient(power(x, False, ops))
        if training:
            unit = ops.where(unit > 0, unit, _geometric_mean(powers))
            self.unit.assign(unit)
        else:
            x = _refuse_if(ops.logical_and(unit > 0, out_of_reach(powers, unit, ops)), x)
        return x / ops.where(unit > 0, unit, 1.0)


@serializable
class UnitCheck(Float64Layer):
    """Passes matrices, or (batch, channels, time) `recordings`, on as they are.

    A batch is refused if its mean eigenvalues, or variances, are all over 100,000 times larger or
    smaller than `unit`.
    """

    def __init__(self, unit: float, recordings: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.unit = positive("unit", unit)
        self.recordings = recordings

    def call(self, x: Tensor) -> Tensor:
        return _refuse_if(out_of_reach(power(x, self.recordings, ops) / self.unit, 1.0, ops), x)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "unit": self.unit, "recordings": self.recordings}


def _refuse_if(is_wrong: Tensor, x: Tensor) -> Tensor:
    with suppress(TypeError):  # A tensor in a graph has no truth value yet.
        if bool(is_wrong):
            raise ValueError("The units look wrong. Use the units of the training data.")
    return ops.where(is_wrong, np.nan, x)


def _geometric_mean(values: Tensor) -> Tensor:
    """Of the positive values. It is zero if there are none."""
    count = ops.sum(ops.cast(values > 0, values.dtype))
    total = ops.sum(ops.log(ops.where(values > 0, values, 1.0)))
    return ops.where(count > 0, ops.exp(total / count), 0.0)
