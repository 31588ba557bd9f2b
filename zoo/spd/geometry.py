"""Means, logarithms and whitening of stacks of SPD matrices, (N, n, n), in NumPy."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from zoo.spd.views import Array

_SAMPLES_FOR_A_MEAN = 512
_FLAT_CHANNEL = 1e-24
"""A channel this far below the strongest holds only rounding. MEG beside EEG is 1e-16."""
_FLAT_AXIS = 1e-5
"""The same for an axis, once all channels have one scale. An average reference leaves one."""


def spectral(x: np.ndarray, f: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """U f(s) Uᵀ, where x = U diag(s) Uᵀ."""
    s, u = np.linalg.eigh(x)
    return (u * f(s)[..., None, :]) @ u.mT


def logarithm(x: np.ndarray, floor: float) -> np.ndarray:
    return spectral(x, lambda s: np.log(np.maximum(s, floor)))


def inverse_root(x: np.ndarray) -> np.ndarray:
    return spectral(x, lambda s: s**-0.5)


def shrunk(x: Array, amount: float, xp: Any = np) -> Array:
    """Each matrix, moved `amount` of the way to the multiple of the identity with its trace."""
    level = xp.mean(xp.diagonal(x, axis1=-2, axis2=-1), axis=-1)[..., None, None]
    return x * (1 - amount) + level * amount * xp.eye(x.shape[-1], dtype=x.dtype)


def riemannian_mean(x: np.ndarray) -> np.ndarray:
    """One step of the Karcher flow from the arithmetic mean. More do not help a classifier.

    The matrices must be positive definite or zero. Those that are zero are left out.
    """
    x = x[np.trace(x, axis1=1, axis2=2) > 0]
    if not len(x):
        return np.eye(x.shape[-1])
    x = x[np.random.default_rng(0).permutation(len(x))[:_SAMPLES_FOR_A_MEAN]]
    start = x.mean(axis=0)
    root, inverse = spectral(start, np.sqrt), inverse_root(start)
    step = logarithm(inverse @ x @ inverse, np.finfo(float).tiny).mean(axis=0)
    return root @ spectral(step, np.exp) @ root


def sphering(x: np.ndarray, size: int, damping: float = 0.0) -> np.ndarray:
    """The (n, size) matrix W for which WᵀXW is about the identity, for a typical X of `x`.

    Each channel is brought to one scale first, so channels may differ in their units. Where `size`
    is below n, the strongest axes are kept. `damping`, in units of the mean eigenvalue, is added to
    every eigenvalue first, so that weak axes stay weak.
    """
    diagonals = np.diagonal(x, axis1=1, axis2=2)  # (N, n)
    variances = diagonals.mean(axis=0)
    is_live = variances > _FLAT_CHANNEL * variances.max()
    if not is_live.any():
        return np.zeros((len(variances), size))
    scales = np.where(is_live, variances, np.inf) ** -0.5
    # Every sample gets the same say, however loud it is.
    powers = diagonals @ scales**2
    weights = np.median(powers[powers > 0]) / np.where(powers > 0, powers, np.inf) / len(x)
    s, u = np.linalg.eigh(np.tensordot(weights, x, 1) * np.outer(scales, scales))
    s = np.maximum(s, _FLAT_AXIS * s.mean()) + damping * s.mean()
    return (scales[:, None] * u / np.sqrt(s))[:, -size:] * np.sqrt(1 + damping)


@cache
def triangle_entries(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the upper triangle lies in a flattened matrix, and the weights that keep its norm."""
    rows, columns = np.triu_indices(size)
    return rows * size + columns, np.where(rows == columns, 1, np.sqrt(2))


def triangle(x: np.ndarray) -> np.ndarray:
    """Symmetric (N, n, n) -> (N, n(n + 1)/2)."""
    places, weights = triangle_entries(x.shape[-1])
    return x.reshape(len(x), -1).take(places, axis=1) * weights.astype(x.dtype)


class Whitening(NamedTuple):
    """Centres vectors, and damps their strongest axes. `layers.TangentWhitening` says how."""

    mean: Array
    axes: Array
    gain: Array

    @classmethod
    def fit(cls, x: np.ndarray, rank: int, ceiling: float) -> "Whitening":
        mean = x.mean(axis=0)
        x = x - mean
        axes = np.random.default_rng(0).standard_normal((x.shape[1], min(rank, x.shape[1])))
        axes = axes.astype(x.dtype)
        if not np.ptp(x, axis=0).any():
            return cls(mean, 0 * axes, x.dtype.type(1))
        # Subspace iteration finds the main axes without the square of a long vector's length.
        for _ in range(4):
            axes = np.linalg.qr(x.T @ (x @ axes)).Q
        energies, turn = np.linalg.eigh((x @ axes).T @ (x @ axes))
        most = ceiling * np.square(x).sum() / min(x.shape)
        axes = axes @ turn * np.sqrt(1 - (1 + np.abs(energies) / most) ** -0.5)
        return cls(mean, axes, 1 / np.std(x - x @ axes @ axes.T))

    def __call__(self, x: Array, xp: Any = np) -> Array:
        x = x - self.mean
        return (x - xp.matmul(x, self.axes) @ xp.transpose(self.axes)) * self.gain
