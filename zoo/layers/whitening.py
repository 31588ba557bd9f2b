"""From matrix logarithms to vectors that a dense layer learns well from."""

from typing import Any

import numpy as np
from keras import ops

from zoo.layers.spd import MatrixLayer, Shape, positive, serializable
from zoo.layers.spectral import Tensor
from zoo.spd.geometry import Whitening, triangle_entries


@serializable
class TangentWhitening(MatrixLayer):
    """Symmetric (batch, n, n) -> (batch, n(n + 1)/2), centred and partly whitened by `adapt`.

    The vector is the upper triangle, weighted to keep the Frobenius norm. Along each of its `rank`
    main axes, a variance v becomes v / (1 + v / c), where c is `ceiling` times the mean variance.
    So a few strong nuisances, such as the overall power, no longer drown the rest, and weak axes
    are not blown up. Last, the entries' mean variance is made 1.
    """

    def __init__(self, rank: int = 128, ceiling: float = 30.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rank = positive("rank", rank)
        self.ceiling = positive("ceiling", ceiling)

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        size = self.compute_output_shape(input_shape)[-1]
        self.mean = self.add_weight((size,), "zeros", trainable=False, name="mean")
        shape = (size, min(self.rank, size))
        self.axes = self.add_weight(shape, "zeros", trainable=False, name="axes")
        self.gain = self.add_weight((), "ones", trainable=False, name="gain")

    def adapt(self, matrices: np.ndarray) -> None:
        if not self.built:
            self.build(matrices.shape)
        x = ops.convert_to_numpy(_triangle(ops.convert_to_tensor(matrices, self.compute_dtype)))
        self.set_weights(Whitening.fit(x, self.rank, self.ceiling))

    def call(self, x: Tensor) -> Tensor:
        return Whitening(self.mean, self.axes, self.gain)(_triangle(x), ops)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-2], input_shape[-1] * (input_shape[-1] + 1) // 2)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rank": self.rank, "ceiling": self.ceiling}


def _triangle(x: Tensor) -> Tensor:
    size = x.shape[-1]
    places, weights = triangle_entries(size)
    flat = ops.reshape(x, (-1, *x.shape[1:-2], size * size))
    return ops.take(flat, places, axis=-1) * ops.convert_to_tensor(weights, x.dtype)
