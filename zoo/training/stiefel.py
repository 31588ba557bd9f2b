"""Optimisers that move orthonormal weights along the Stiefel manifold.

They step in the tangent space. The weight's `Orthonormal` constraint, which Keras applies after
every step, is the retraction. Other weights take the step of the stock optimiser.
"""

from collections.abc import Sequence

import keras
from keras import ops

from zoo.layers.spd import Orthonormal, serializable
from zoo.layers.spectral import Tensor, symmetric, transpose


def tangent(w: Tensor, direction: Tensor) -> Tensor:
    """The part of `direction` that keeps `w` orthonormal, to first order."""
    if w.shape[0] < w.shape[1]:
        return direction - symmetric(direction @ transpose(w)) @ w
    return direction - w @ symmetric(transpose(w) @ direction)


class _KnowsOrthonormalWeights(keras.optimizers.Optimizer):
    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        # Noted here, since `update_step` may get the back end's variable, without its constraint.
        self._orthonormal = [isinstance(v.constraint, Orthonormal) for v in variables]


@serializable
class StiefelSGD(_KnowsOrthonormalWeights, keras.optimizers.SGD):
    """The SPDNet papers' step: project the gradient, descend, retract. Takes `SGD`'s arguments."""

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        if self._orthonormal[self._get_variable_index(variable)]:
            gradient = tangent(ops.convert_to_tensor(variable), gradient)
        super().update_step(gradient, variable, learning_rate)


@serializable
class RiemannianAdam(_KnowsOrthonormalWeights, keras.optimizers.Adam):
    """Adam on the manifold (Bécigneul and Ganea, 2019). Takes `Adam`'s arguments.

    The momentum is carried into each new tangent space by projection. A whole matrix shares one
    second moment, since scaling entries one by one would turn the step off the manifold.
    """

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        if not self._orthonormal[index]:
            return super().update_step(gradient, variable, learning_rate)
        w = ops.convert_to_tensor(variable)
        gradient = tangent(w, gradient)
        m = self.beta_1 * tangent(w, self._momentums[index].value) + (1 - self.beta_1) * gradient
        v = self.beta_2 * self._velocities[index] + (1 - self.beta_2) * ops.mean(gradient**2)
        self.assign(self._momentums[index], m)
        self.assign(self._velocities[index], v)
        if self.amsgrad:
            v = ops.maximum(v, self._velocity_hats[index])
            self.assign(self._velocity_hats[index], v)
        steps = ops.cast(self.iterations + 1, w.dtype)
        correction = ops.sqrt(1 - self.beta_2**steps) / (1 - self.beta_1**steps)
        rate = ops.cast(learning_rate, w.dtype) * correction
        self.assign_sub(variable, rate * m / (ops.sqrt(v) + self.epsilon))
