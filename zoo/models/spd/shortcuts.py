"""SPDNet and U-SPDNet as the trainer runs them: the same variables, fewer eigendecompositions.

Three facts about an orthonormal W remove most of them.

1. Where W shrinks, no eigenvalue of WᵀXW lies below the smallest of X (Cauchy interlacing). So only
   the encoder's first ReEig can act, and only on a sample with an eigenvalue below ε.
2. Where W grows, WᵀXW has the eigenvalues of X, and zeros. So for X ≥ εI,
   Log ReEig(WᵀXW) = Wᵀ(Log X - I log ε)W + I log ε.
3. By that, the decoder needs only the logarithm of each skip's average, and one Exp at its end.

They hold all over the Stiefel manifold, so the weights' steps are those of the plain networks.
"""

import math
from collections.abc import Sequence
from functools import reduce

import keras
import numpy as np
from keras import ops

from zoo.layers import BiMap
from zoo.layers.spd import Float64Layer
from zoo.layers.spectral import (
    EXP,
    IDENTITY,
    LOG,
    Tensor,
    identity_like,
    spectral,
    transpose,
)


def marked(matrices: np.ndarray, unit: float, epsilon: float) -> np.ndarray:
    """(N, n, n) -> (N, n² + 1): each in the model's unit, then 1 if ReEig may act on it."""
    rows = np.empty((len(matrices), matrices[0].size + 1))
    np.divide(matrices.reshape(len(rows), -1), unit, out=rows[:, :-1])
    rows[:, -1] = np.linalg.eigvalsh(matrices)[:, 0] < epsilon * unit
    return rows


def unmarked(rows: Tensor) -> Tensor:
    size = math.isqrt(rows.shape[-1])
    return ops.reshape(rows[:, :-1], (-1, size, size))


def _mapped(x: Tensor, w: Tensor) -> Tensor:
    """WᵀXW. Every gradient here is symmetric, so both W get the same, and one is counted twice."""
    fixed = ops.stop_gradient(w)
    return ops.matmul(transpose(ops.matmul(x, fixed)), 2 * w - fixed)


class Shortcuts(Float64Layer):
    """From `marked` rows to the logits, and with a `decoder` also to the reconstruction."""

    def __init__(
        self, encoder: Sequence[BiMap], head: keras.Layer, decoder: Sequence[BiMap], epsilon: float
    ) -> None:
        super().__init__()
        self.encoder, self.head, self.decoder = list(encoder), head, list(decoder)
        self.epsilon = epsilon

    def call(self, rows: Tensor) -> Tensor:
        x, low = unmarked(rows), ops.nonzero(rows[:, -1])[0]
        kernels = [layer.kernel for layer in self.encoder]
        if len(self.decoder) > 1:
            return self._u_spdnet(x, low, kernels)
        z = _mapped(x, reduce(ops.matmul, kernels))
        if len(kernels) > 1:
            first = self._rectify(_mapped(ops.take(x, low, axis=0), kernels[0]))
            z = ops.scatter_update(z, low[:, None], reduce(_mapped, kernels[1:], first))
        logits = self._logits(self._log(z))
        return [logits, _mapped(z, self.decoder[0].kernel)] if self.decoder else logits

    def _u_spdnet(self, x: Tensor, low: Tensor, kernels: list[Tensor]) -> list[Tensor]:
        x = _mapped(x, kernels[0])
        logs = [self._log(x)]
        x = ops.scatter_update(x, low[:, None], self._rectify(ops.take(x, low, axis=0)))
        for kernel in kernels[1:]:
            x = _mapped(x, kernel)
            logs.append(self._log(x))
        code = y = logs.pop()
        floor = math.log(self.epsilon)
        for layer in self.decoder[:-1]:
            grown = _mapped(y - floor * identity_like(y), layer.kernel)
            y = (grown + floor * identity_like(grown) + logs.pop()) / 2
        return [self._logits(code), _mapped(spectral(y, EXP), self.decoder[-1].kernel)]

    def _rectify(self, x: Tensor) -> Tensor:
        return spectral(x, IDENTITY, self.epsilon)

    def _log(self, x: Tensor) -> Tensor:
        return spectral(x, LOG, self.epsilon)

    def _logits(self, log: Tensor) -> Tensor:
        return self.head(ops.reshape(log, (-1, log.shape[-1] ** 2)))
