"""Ridge regression onto the classes, with exact cross-validation for the price of one fit.

With G the inverse of the penalised kernel matrix and a = GY, the model that never saw a block B
of samples predicts Y[B] - G[B, B]⁻¹ a[B] for them. So nothing is fitted twice.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax

PENALTIES = np.logspace(-2, 2, 9)
"""As multiples of the features' total variance."""

_FREE_INTERCEPT = 1e4
"""A constant feature with this much energy is all but unpenalised."""
_GAIN_BY_LUCK = 0.5
"""The log-likelihood that one more regression is expected to gain on pure noise."""
_MIXING = 0.3
"""How far one class's score is expected to bear on another's logit, for each deviation."""


class Ridge(NamedTuple):
    """New samples score `kernel(new, training) @ dual + bias`.

    held_out: (N, classes), each training sample's scores from a fit without it or its group.
    error:    their mean squared error.
    """

    penalty: float
    dual: np.ndarray
    bias: np.ndarray
    held_out: np.ndarray
    error: float


def centred_targets(labels: np.ndarray, classes: int) -> np.ndarray:
    targets = np.eye(classes, dtype=np.float32)[labels]
    return targets - targets.mean(axis=0)


def best_ridge(kernel: np.ndarray, targets: np.ndarray, groups: np.ndarray | None) -> Ridge:
    """The fit with the least held-out error. One eigendecomposition serves every penalty."""
    kernel = kernel.astype(np.float64)
    scale = _normalise(kernel)
    s, u = np.linalg.eigh(kernel)
    fits = (_ridge(u / np.sqrt(s + p), p, scale, targets, groups) for p in PENALTIES)
    return min(fits, key=lambda fit: fit.error)


def ridge(
    kernel: np.ndarray, targets: np.ndarray, groups: np.ndarray | None, penalty: float
) -> Ridge:
    """The fit for one penalty, several times as quick. It overwrites the float32 `kernel`."""
    scale = _normalise(kernel)
    kernel.flat[:: len(kernel) + 1] += penalty
    # The transpose is the same matrix in LAPACK's order, which spares a copy.
    upper, failed = lapack.spotrf(kernel.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The penalised kernel matrix is not positive definite.")
    return _ridge(lapack.strtri(upper, overwrite_c=True)[0], penalty, scale, targets, groups)


def blend(fits: Sequence[Ridge], targets: np.ndarray) -> np.ndarray:
    """The weights, none negative, whose sum of the fits predicts best (Breiman's stacking).

    Most come out as zero. Where nothing predicts at all, the first fit is taken.
    """
    scores = np.column_stack([fit.held_out.ravel() for fit in fits])
    weights = nnls(scores, targets.ravel())[0]
    return weights if weights.any() else np.eye(len(fits))[0]


def calibration(
    scores: np.ndarray, labels: np.ndarray, tried: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and bias that turn held-out (N, classes) scores into logits.

    The matrix is a positive multiple of the identity plus a penalised rest. With few samples it
    only sets a temperature. With many it also learns which classes mask each other, which is the
    weakness of regression onto classes.

    The best of `tried` regressions looks better than it is. So the logits move towards the
    classes' shares, by as much of their gain in likelihood as luck would explain.
    """
    count, classes = scores.shape
    spread = float(scores.std()) or 1.0
    scores = scores.astype(np.float64) / spread
    # Platt's soft targets keep the temperature finite when no held-out sample is wrong.
    targets = (np.eye(classes)[labels] * count + 1) / (count + classes)

    def unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rest = values[1 + classes :].reshape(classes, classes)
        return values[0] * np.eye(classes) + _MIXING * rest, values[1 : 1 + classes]

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        matrix, bias = unpack(values)
        rest = values[1 + classes :]
        logs = log_softmax(scores @ matrix + bias, axis=1)
        errors = np.exp(logs) - targets
        slope = scores.T @ errors
        gradient = [np.trace(slope)], errors.sum(axis=0), _MIXING * slope.ravel() + rest
        return rest @ rest / 2 - np.vdot(targets, logs), np.concatenate(gradient)

    start = np.zeros(1 + classes + classes**2)
    start[0] = 1
    bounds = [(0.1, None), *[(None, None)] * (len(start) - 1)]
    options = {"maxiter": 50, "ftol": 1e-7}
    best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options)
    matrix, bias = unpack(best.x)
    shares = np.log(targets.mean(axis=0))
    gain = -targets.sum(axis=0) @ shares - best.fun
    trust = max(1 - _GAIN_BY_LUCK * tried / max(gain, 1e-9), 0.1)
    return trust * matrix / spread, trust * bias + (1 - trust) * shares


def _normalise(kernel: np.ndarray) -> float:
    """In place: divide by the features' total variance, which is returned, and add an intercept."""
    scale = float(kernel.diagonal().mean(dtype=float) - kernel.mean(dtype=float))
    scale = scale if scale > 1e-6 else 1.0
    kernel /= scale
    kernel += _FREE_INTERCEPT / len(kernel)
    return scale


def _ridge(
    root: np.ndarray, penalty: float, scale: float, targets: np.ndarray, groups: np.ndarray | None
) -> Ridge:
    """The fit whose G is `root @ root.T`."""
    count = len(root)
    dual = root @ (root.T @ targets)
    # Leaving samples out tilts the classes' shares against them. The last terms undo that.
    if groups is None:
        held_out = targets - dual / np.einsum("ij,ij->i", root, root)[:, None]
        held_out += targets / (count - 1)
    else:
        held_out = np.empty_like(dual)
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            block = root[rows].astype(np.float64)
            held_out[rows] = targets[rows] - np.linalg.solve(block @ block.T, dual[rows])
            held_out[rows] += targets[rows].sum(axis=0) / (count - len(rows))
    bias = dual.sum(axis=0, dtype=float) * _FREE_INTERCEPT / count
    return Ridge(penalty, dual / scale, bias, held_out, float(np.mean((held_out - targets) ** 2)))
