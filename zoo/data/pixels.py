"""Per-pixel statistics of a training set, taken without a floating-point copy of it."""

import numpy as np


def mean_image(x: np.ndarray) -> np.ndarray:
    return x.mean(axis=0, dtype=np.float64)


def mean_and_inverse_spread(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's mean, and one over its sample standard deviation, or 0 if it never varies."""
    mean = mean_image(x)
    squares = np.zeros_like(mean)
    for part in np.array_split(x, x.size // 2**17 + 1):
        deviations = part - mean
        squares += np.einsum("n...,n...->...", deviations, deviations)
    varies = x.min(axis=0) < x.max(axis=0)
    return mean, np.sqrt(np.divide(len(x) - 1, squares, out=np.zeros_like(mean), where=varies))
