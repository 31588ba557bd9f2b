"""Telling whether an input is like the training data, by its distance from the nearest class.

The distance is Mahalanobis's (Lee et al., 2018), between the features that a model's last layer
reads. The classes share one covariance: a few main axes, and one spread in all other directions.

A model is shared with its card, so no training sample may be recovered from these statistics.
A centre is the mean of at least ten different samples, there are at least ten samples for each
axis, and stray samples are left out. Long features are first hashed to a short
vector, which cannot be undone.
"""

import base64
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

_WIDTH = 256
_MOST_AXES = 32
_SAMPLES_EACH = 10
_FOLDS = 5


@dataclass(frozen=True)
class Familiar:
    """Where the training data lies. Arrays are stored as little-endian float32, in base 64.

    limit:   the distance beyond which an input is unlike the training data.
    width:   the length of a hashed vector.
    centres: (classes, width). Classes that are too small share a centre.
    axes:    (axes, width), orthonormal.
    spreads: (axes + 1,) standard deviations: along each axis, and then in any other direction.
    """

    limit: float
    width: int
    centres: str = field(repr=False)
    axes: str = field(repr=False)
    spreads: str = field(repr=False)

    @classmethod
    def fit(
        cls, features: np.ndarray, labels: np.ndarray, unseen: np.ndarray | None = None
    ) -> Self | None:
        """The statistics of a model's training samples, or None if they are too few.

        features: (N, D), of training samples.
        labels:   their (N,) classes.
        unseen:   (M, D) features of validation samples, which may lie further out than those that
                  the network has learnt by heart.
        """
        x = _hashed(features)
        distinct = np.sort(np.unique(x, axis=0, return_index=True)[1])
        x, labels = x[distinct], labels[distinct]
        if len(x) < 2 * _SAMPLES_EACH:
            return None
        # A sample is near to statistics that it is a part of, so each is measured without itself.
        folds = np.arange(len(x)) % _FOLDS
        distances = [
            cls._of(x[folds != fold], labels[folds != fold]).distances(x[folds == fold])
            for fold in range(_FOLDS)
        ]
        familiar, limit = cls._of(x, labels), _far_end(np.concatenate(distances))
        if unseen is not None and len(unseen):
            limit = max(limit, _far_end(familiar.distances(unseen)))
        return replace(familiar, limit=limit)

    def is_unlike(self, features: np.ndarray) -> np.ndarray:
        """(N,) booleans for (N, D) features."""
        return ~(self.distances(features) <= self.limit)  # A NaN is unlike anything.

    def distances(self, features: np.ndarray) -> np.ndarray:
        """(N,) distances of (N, D) features from their nearest centres. A usual one is about 1."""
        centres, axes = (_array(part).reshape(-1, self.width) for part in (self.centres, self.axes))
        spreads = _array(self.spreads)

        def whitened(x: np.ndarray) -> np.ndarray:
            along = x @ axes.T  # (N, axes)
            return np.hstack([along / spreads[:-1], (x - along @ axes) / spreads[-1]])

        x, centres = whitened(_hashed(features)), whitened(centres)
        squares = np.sum(x**2, axis=1)[:, None] - 2 * x @ centres.T + np.sum(centres**2, axis=1)
        return np.sqrt(squares.min(axis=1).clip(min=0) / self.width)

    @classmethod
    def _of(cls, x: np.ndarray, labels: np.ndarray) -> Self:
        """The statistics of (N, width) hashed vectors, with no limit yet."""
        # A stray sample would get an axis of its own, which would give it away.
        lengths = np.linalg.norm(_centred(x, labels, np.median)[1], axis=1)
        is_usual = lengths <= 2 * np.median(lengths)
        x, labels = x[is_usual], labels[is_usual]
        centres, within = _centred(x, labels, np.mean)
        variances, axes = np.linalg.eigh(within.T @ within / len(x))  # The smallest come first.
        width = x.shape[1]
        rest = width - min(_MOST_AXES, len(x) // _SAMPLES_EACH, width // 2)
        variances = np.append(variances[rest:], variances[:rest].mean())
        spreads = np.sqrt(np.maximum(variances, max(1e-4 * variances.max(), 1e-30)))
        return cls(np.inf, width, _stored(centres), _stored(axes[:, rest:].T), _stored(spreads))


def _centred(x: np.ndarray, labels: np.ndarray, average: Callable) -> tuple[np.ndarray, np.ndarray]:
    """The (K, width) centres, and each sample less its own."""
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    is_small = counts[classes] < _SAMPLES_EACH
    # Small classes are pooled. If even the pool is too small, it joins the smallest other class.
    pool = -1
    if is_small.sum() < _SAMPLES_EACH:
        pool = int(np.where(counts < _SAMPLES_EACH, len(x), counts).argmin())
    names, own = np.unique(np.where(is_small, pool, classes), return_inverse=True)
    centres = np.stack([average(x[own == index], axis=0) for index in range(len(names))])
    return centres, x - centres[own]


def _far_end(distances: np.ndarray) -> float:
    """A distance that about one in a hundred samples like these exceeds."""
    usual, high, highest = np.percentile(distances, [50, 95, 99])
    # Among few samples, one stray would set the 99th percentile.
    limit = min(highest, usual + 2.5 * (high - usual))
    # In many dimensions all distances are nearly equal, and a slight drift would cross the limit.
    return float(max(limit, 1.3 * usual))


def _hashed(features: np.ndarray) -> np.ndarray:
    """(N, D) -> (N, at most 256), by sums with random signs, which keep distances roughly."""
    x = features.reshape(len(features), -1).astype(np.float64)
    if x.shape[1] <= _WIDTH:
        return x
    # Saved models depend on these signs, and only the legacy generator's stream never changes.
    signs = np.random.RandomState(0).randint(2, size=x.shape[1]) * 2 - 1
    padded = np.pad(x * signs, ((0, 0), (0, -x.shape[1] % _WIDTH)))
    return padded.reshape(len(x), -1, _WIDTH).sum(axis=1)


def _stored(array: np.ndarray) -> str:
    return base64.b64encode(array.astype("<f4").tobytes()).decode()


def _array(stored: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(stored), "<f4").astype(np.float64)
