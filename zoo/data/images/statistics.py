"""Per-pixel statistics of a training set, taken one batch at a time."""

from functools import reduce

import numpy as np

from zoo.data.dataset import Split


def mean_image(samples: Split) -> np.ndarray:
    sums = (batch.sum(axis=0, dtype=np.float64) for batch in samples.batches())
    return reduce(np.add, sums) / len(samples)


def mean_and_inverse_spread(samples: Split) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's mean, and one over its sample standard deviation, or 0 if it never varies."""
    mean, first = mean_image(samples), samples.inputs(slice(1))
    squares, varies = np.zeros_like(mean), np.zeros(mean.shape, bool)
    for batch in samples.batches():
        deviations = batch - mean
        squares += np.einsum("n...,n...->...", deviations, deviations)
        varies |= (batch != first).any(axis=0)
    precision = np.divide(len(samples) - 1, squares, out=np.zeros_like(mean), where=varies)
    return mean, np.sqrt(precision)
