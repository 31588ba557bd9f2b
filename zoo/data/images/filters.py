"""Filters for small (H, W) pictures. At these sizes they are several times as quick as SciPy's."""

import numpy as np


def dilated(x: np.ndarray, radius: int = 1) -> np.ndarray:
    """The largest value within a square of `radius` around each pixel. It takes masks too."""
    return dilated_down(dilated_down(x, radius).T, radius).T


def dilated_down(x: np.ndarray, radius: int = 1) -> np.ndarray:
    """The largest value within `radius` along the first axis."""
    reached = 0
    while reached < radius:
        step = min(reached + 1, radius - reached)  # Each pass doubles the reach.
        before, x = x, x.copy("K")
        np.maximum(x[step:], before[:-step], out=x[step:])
        np.maximum(x[:-step], before[step:], out=x[:-step])
        reached += step
    return x


def opened(x: np.ndarray, radius: int) -> np.ndarray:
    """`x` without any ridge or peak that a square of `radius` does not fit into."""
    return dilated(-dilated(-x, radius), radius)


def contrast(x: np.ndarray) -> np.ndarray:
    """The range of the 3 x 3 values around each pixel."""
    return dilated(x) + dilated(-x)


def outline(mask: np.ndarray) -> np.ndarray:
    """The pixels of a mask that have a neighbour outside it."""
    return mask & dilated(~mask)


def blurred(x: np.ndarray) -> np.ndarray:
    """The mean over a triangle of five pixels along each axis."""
    x = np.pad(x, 2, mode="edge")
    for _ in range(2):
        x = x[:-2] + x[1:-1] + x[2:]
        x = x[:, :-2] + x[:, 1:-1] + x[:, 2:]
    return x / 81


def percentile(x: np.ndarray, percent: int) -> float:
    """As NumPy's, without the interpolation, which would take most of the time."""
    place = (x.size - 1) * percent // 100
    return float(np.partition(x, place, axis=None)[place])
