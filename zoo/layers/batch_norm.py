"""Riemannian batch normalisation (Brooks et al., NeurIPS 2019)."""

from typing import Any

import numpy as np
from keras import ops

from zoo.layers.spd import MatrixLayer, Shape, serializable
from zoo.layers.spectral import EXP, LOG, Tensor, congruence, identity_like, power, spectral


@serializable
class RiemannianBatchNorm(MatrixLayer):
    """Carries (batch, n, n) SPD matrices from around their mean M to around a learnt point G.

    The result is G^½ M^-½ X M^-½ G^½. In training, M is the batch's Riemannian mean, and otherwise
    a moving mean, which `adapt` can also set. Otherwise the first training batch sets it, even
    in a frozen layer. G is Exp(`bias`), so any optimiser keeps it SPD.

    momentum:     the share of the way from the batch's mean to the old moving mean that is kept.
    iterations:   steps of the Karcher flow, which starts at the arithmetic mean.
    use_bias:     without it, G is the identity.
    synchronized: whether the batch spans all of TensorFlow's replicas.
    """

    def __init__(
        self,
        momentum: float = 0.9,
        iterations: int = 1,
        use_bias: bool = True,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not 0 <= momentum <= 1 or iterations < 0:
            raise ValueError(
                "Expected `momentum` in 0..1 and `iterations` of 0 or more. "
                f"Received: momentum={momentum}, iterations={iterations}"
            )
        self.momentum = momentum
        self.iterations = iterations
        self.use_bias = use_bias
        self.synchronized = synchronized

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        shape = input_shape[-2:]
        self.moving_mean = self.add_weight(shape, "identity", trainable=False, name="moving_mean")
        if self.use_bias:
            self.bias = self.add_weight(shape, "zeros", name="bias")

    def adapt(self, matrices: np.ndarray) -> None:
        """Set the moving mean to that of `matrices`, taken as one batch."""
        if not self.built:
            self.build(matrices.shape)
        self.moving_mean.assign(self._mean(ops.convert_to_tensor(matrices, self.compute_dtype)))

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        mean = moving = ops.convert_to_tensor(self.moving_mean)
        # The identity is 1e12 away from EEG in volts: a moving mean would take long to arrive.
        is_unset = ops.all(ops.equal(moving, identity_like(moving)))
        if training and self.trainable:
            mean = self._mean(x)
            moving = ops.where(is_unset, mean, moving)
            step = spectral(congruence(mean, _root(moving, -1)), power(1 - self.momentum))
            self.moving_mean.assign(ops.stop_gradient(congruence(step, _root(moving))))
        elif training:
            first = ops.cond(is_unset, lambda: self._mean(ops.stop_gradient(x)), lambda: moving)
            self.moving_mean.assign(mean := ops.stop_gradient(first))
        transport = _root(mean, -1)
        if self.use_bias:
            transport = transport @ spectral(self.bias / 2, EXP)
        return congruence(x, transport)

    def _mean(self, x: Tensor) -> Tensor:
        def average(x: Tensor) -> Tensor:
            axes = list(range(len(x.shape) - 2))
            return ops.moments(x, axes, synchronized=self.synchronized)[0]

        mean = average(x)
        for _ in range(self.iterations):
            step = average(spectral(congruence(x, _root(mean, -1)), LOG))
            mean = congruence(spectral(step, EXP), _root(mean))
        return mean

    def get_config(self) -> dict[str, Any]:
        names = "momentum", "iterations", "use_bias", "synchronized"
        return super().get_config() | {name: getattr(self, name) for name in names}


def _root(x: Tensor, sign: int = 1) -> Tensor:
    # Taking the scale out first keeps the gradient within float32's range, even for MEG in teslas.
    scale = ops.stop_gradient(ops.max(x))
    return spectral(x / scale, power(sign / 2)) * scale ** (sign / 2)
