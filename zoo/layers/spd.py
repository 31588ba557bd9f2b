"""Layers on symmetric positive definite (SPD) matrices of shape (batch, ..., n, n)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from zoo.layers.spectral import (
    EXP,
    IDENTITY,
    LOG,
    Tensor,
    congruence,
    identity_like,
    spectral,
    transpose,
)
from zoo.spd.geometry import shrunk, sphering

Shape = tuple[Any, ...]
serializable = keras.saving.register_keras_serializable("zoo")


def widest_float() -> str:
    """float64, or float32 on JAX and PyTorch, where Keras rounds to that outside 64-bit mode."""
    return keras.backend.result_type("float64", "float64")


class Float64Layer(keras.layers.Layer):
    """A layer that computes in `widest_float()` unless given another `dtype`."""

    def __init__(self, dtype: Any = None, **kwargs: Any) -> None:
        super().__init__(dtype=dtype or "float64", **kwargs)
        self._wants_float64 = self.dtype == "float64"
        if self._wants_float64:
            self.dtype_policy = widest_float()
        # XLA's eigh stops at an error of 1e-6, even in float64. That ruins small eigenvalues.
        self.supports_jit = False

    def get_config(self) -> dict[str, Any]:
        # A model that was saved where float64 is missing gets it back wherever there is one.
        return super().get_config() | ({"dtype": "float64"} if self._wants_float64 else {})


class MatrixLayer(Float64Layer):
    """A layer that takes square matrices, and by default keeps their shape."""

    def build(self, input_shape: Shape) -> None:
        if len(input_shape) < 3 or input_shape[-1] is None or input_shape[-1] != input_shape[-2]:
            raise ValueError(
                f"{type(self).__name__} expects square matrices of shape (batch, ..., n, n). "
                f"Received: {input_shape}"
            )

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


def positive(name: str, value: Any) -> Any:
    if not value > 0:
        raise ValueError(f"`{name}` must be positive. Received: {name}={value}")
    return value


@serializable
class Orthonormal(keras.constraints.Constraint):
    """The QR retraction: orthonormal columns, or rows if the matrix is wide.

    Keras applies it after each step of any optimiser.
    """

    def __call__(self, w: Tensor) -> Tensor:
        if w.shape[0] < w.shape[1]:
            return transpose(self(transpose(w)))
        q, r = ops.qr(ops.convert_to_tensor(w))
        return ops.where(ops.diagonal(r) < 0, -q, q)


@serializable
class BiMap(MatrixLayer):
    """WᵀXW: (..., n, n) -> (..., size, size), with W orthonormal.

    Where the size grows, the result is singular until a `ReEig` follows.
    """

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = positive("size", size)

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        shape = (input_shape[-1], self.size)
        self.kernel = self.add_weight(shape, "orthogonal", constraint=Orthonormal(), name="kernel")

    def call(self, x: Tensor) -> Tensor:
        return congruence(x, self.kernel)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-2], self.size, self.size)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size}


class Rectifier(MatrixLayer):
    """A layer with a threshold, `epsilon`."""

    def __init__(self, epsilon: float = 1e-4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = positive("epsilon", epsilon)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "epsilon": self.epsilon}


@serializable
class ReEig(Rectifier):
    """U max(s, ε) Uᵀ. ε is absolute, so put a `UnitScale` in front of the network."""

    def call(self, x: Tensor) -> Tensor:
        return spectral(x, IDENTITY, self.epsilon)


@serializable
class EntrywiseRectifier(Rectifier):
    """Entries in (-ε, 0] become -ε.

    U-SPDNet's code names this layer `rec_relu` but never defines it, so the definition is ours.
    It can break positive definiteness, so a `ReEig` must follow. No recipe uses it.
    """

    def call(self, x: Tensor) -> Tensor:
        return ops.where(ops.logical_and(x > -self.epsilon, x <= 0), -self.epsilon, x)


@serializable
class LogEig(MatrixLayer):
    """U log(s) Uᵀ. With `epsilon`, it is `ReEig` then `LogEig` for the price of one."""

    def __init__(self, epsilon: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon if epsilon is None else positive("epsilon", epsilon)

    def call(self, x: Tensor) -> Tensor:
        return spectral(x, LOG, self.epsilon)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "epsilon": self.epsilon}


@serializable
class ExpEig(MatrixLayer):
    """U exp(s) Uᵀ: from symmetric matrices back to SPD ones."""

    def call(self, x: Tensor) -> Tensor:
        return spectral(x, EXP)


@serializable
class LogEuclideanAverage(MatrixLayer):
    """Exp((Log A + Log B + ...) / count) of a list of SPD inputs that share one shape."""

    def build(self, input_shape: Any) -> None:
        shapes = {tuple(shape[1:]) for shape in input_shape if isinstance(shape, tuple | list)}
        if len(shapes) != 1:
            raise ValueError(f"Expected a list of inputs of one shape. Received: {input_shape}")
        super().build(input_shape[0])

    def call(self, inputs: list[Tensor]) -> Tensor:
        return spectral(sum(spectral(x, LOG) for x in inputs) / len(inputs), EXP)

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return input_shape[0]


@serializable
class CovariancePooling(Float64Layer):
    """The covariance of the channels over all positions: (batch, ..., c) -> (batch, c, c).

    Channels come last, as from `Conv1D` or `Conv2D`. `ridge` times the trace joins the diagonal.
    """

    def __init__(self, ridge: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ridge = ridge and positive("ridge", ridge)
        self.input_spec = keras.InputSpec(min_ndim=3)

    def call(self, x: Tensor) -> Tensor:
        x = ops.reshape(x, (ops.shape(x)[0], -1, x.shape[-1]))
        x = x - ops.mean(x, axis=1, keepdims=True)
        degrees_of_freedom = ops.maximum(ops.cast(ops.shape(x)[1], x.dtype) - 1, 1)
        return add_ridge(transpose(x) @ x / degrees_of_freedom, self.ridge)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], input_shape[-1], input_shape[-1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "ridge": self.ridge}


def add_ridge(x: Tensor, ridge: Tensor) -> Tensor:
    trace = ops.sum(ops.diagonal(x, axis1=-2, axis2=-1), axis=-1)
    return x + ridge * trace[..., None, None] * identity_like(x)


@serializable
class Shrinkage(MatrixLayer):
    """(1 - amount) X + amount x (the mean eigenvalue of X) x I.

    It steadies the covariance of a short recording, and makes a singular one positive definite.
    """

    def __init__(self, amount: float = 0.01, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 <= amount <= 1:
            raise ValueError(f"`amount` must be in 0..1. Received: amount={amount}")
        self.amount = amount

    def call(self, x: Tensor) -> Tensor:
        return shrunk(x, self.amount, ops)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "amount": self.amount}


@serializable
class Sphering(MatrixLayer):
    """WᵀXW: (..., n, n) -> (..., size, size), with a fixed W that `adapt` finds.

    A typical matrix becomes the identity, even if its channels differ in their units. Until it is
    adapted, the layer keeps the first `size` rows and columns as they are.
    """

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = positive("size", size)

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        shape = (input_shape[-1], self.size)
        self.kernel = self.add_weight(shape, "identity", trainable=False, name="kernel")

    def adapt(self, matrices: np.ndarray) -> None:
        if not self.built:
            self.build(matrices.shape)
        self.kernel.assign(sphering(matrices.reshape(-1, *matrices.shape[-2:]), self.size))

    def call(self, x: Tensor) -> Tensor:
        return congruence(x, self.kernel)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-2], self.size, self.size)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "size": self.size}


@serializable
class ReconstructionLoss(keras.losses.Loss):
    """U-SPDNet's second loss: `weight` times the squared Frobenius norm of each sample's error."""

    def __init__(self, weight: float = 0.01, dtype: Any = None, **kwargs: Any) -> None:
        super().__init__(dtype=dtype or widest_float(), **kwargs)
        self.weight = weight

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self.weight * ops.sum(ops.square(y_pred - y_true), axis=(-2, -1))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "weight": self.weight}
