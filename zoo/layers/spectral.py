"""Functions of a symmetric matrix's eigenvalues: one operator, with one exact gradient."""

from collections.abc import Callable
from typing import Any, NamedTuple

from keras import ops

Tensor = Any


class Function(NamedTuple):
    """A scalar function f. `rise(s, gap)` is f(s + gap) - f(s), in a form that does not cancel."""

    value: Callable[[Tensor], Tensor]
    derivative: Callable[[Tensor], Tensor]
    rise: Callable[[Tensor, Tensor], Tensor]


IDENTITY = Function(lambda s: s, ops.ones_like, lambda s, gap: gap)
LOG = Function(ops.log, ops.reciprocal, lambda s, gap: ops.log1p(gap / s))
EXP = Function(ops.exp, ops.exp, lambda s, gap: -ops.exp(s + gap) * ops.expm1(-gap))


def power(p: float) -> Function:
    return Function(
        lambda s: s**p,
        lambda s: p * s ** (p - 1),
        lambda s, gap: s**p * ops.expm1(p * ops.log1p(gap / s)),
    )


def transpose(x: Tensor) -> Tensor:
    *batch, rows, columns = range(len(x.shape))
    return ops.transpose(x, [*batch, columns, rows])


def symmetric(x: Tensor) -> Tensor:
    return (x + transpose(x)) * 0.5


def identity_like(x: Tensor) -> Tensor:
    return ops.eye(x.shape[-1], dtype=x.dtype)


def congruence(x: Tensor, w: Tensor) -> Tensor:
    """WᵀXW for symmetric X (..., n, n) and one W (n, m), as two large matrix products."""
    return ops.matmul(transpose(ops.matmul(x, w)), w)


def spectral(x: Tensor, f: Function, floor: float | None = None) -> Tensor:
    """U f(max(s, floor)) Uᵀ, where x = U diag(s) Uᵀ has shape (..., n, n).

    The gradient is Daleckii and Krein's, so it is exact at repeated eigenvalues, where that of
    `eigh` does not exist. It reuses the forward pass's decomposition.
    """

    @ops.custom_gradient
    def operator(x: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        s, u = ops.eigh(symmetric(x))
        u_t = transpose(u)
        clamped = s if floor is None else ops.maximum(s, floor)

        def gradient(*args: Tensor, upstream: Tensor = None) -> Tensor:
            # PyTorch passes `upstream` by name, and the other back ends by position.
            upstream = symmetric(args[0] if upstream is None else upstream)
            return u @ (_slopes(f, s, clamped) * (u_t @ upstream @ u)) @ u_t

        return (u * f.value(clamped)[..., None, :]) @ u_t, gradient

    return operator(ops.convert_to_tensor(x))


def _slopes(f: Function, s: Tensor, clamped: Tensor) -> Tensor:
    """The slope of f(max(s, floor)) between each pair of eigenvalues.

    `rise` is accurate however small the gap, so only exact ties need the derivative, and no
    tolerance ties the result to the units of the data.
    """
    gap = ops.abs(s[..., :, None] - s[..., None, :])
    rows, columns = clamped[..., :, None], clamped[..., None, :]
    rise = f.rise(ops.minimum(rows, columns), ops.abs(rows - columns))
    derivative = f.derivative(clamped) * ops.cast(s >= clamped, s.dtype)
    return ops.where(gap > 0, rise / gap, derivative[..., None])
