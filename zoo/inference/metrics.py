"""Error rates and probabilities, from scores."""

from typing import Any

import numpy as np

from zoo.inference.card import Scores


def label_ranks(scores: Any, labels: Any, ops: Any = np) -> Any:
    """How many classes come before each label, for (N, classes) scores in NumPy or `keras.ops`.

    Ties go to the lower index, so that a constant model is right on one class only.
    """
    labels = labels[:, None]
    own = ops.take_along_axis(scores, ops.maximum(labels, 0), axis=1)
    earlier = ops.arange(scores.shape[1], dtype=labels.dtype) < labels
    return ops.sum(ops.where(ops.where(earlier, scores < own, scores <= own), 0, 1), axis=1)


def has_top5(classes: int) -> bool:
    return classes > 5


def wilson_interval(rate: float, samples: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a rate, which holds up near 0 and for few samples."""
    weight = 1.959964**2 / samples
    centre = (rate + weight / 2) / (1 + weight)
    half = (weight * (rate * (1 - rate) + weight / 4)) ** 0.5 / (1 + weight)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def as_probabilities(scores: np.ndarray, kind: Scores) -> np.ndarray:
    """Rows that sum to 1, and rank the classes as the scores do."""
    scores = scores.astype(np.float64)
    if kind == "logits":
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
    elif kind == "linear":
        # They estimate probabilities but may be negative. A soft floor at 0 keeps their order.
        scores = np.logaddexp(0, 50 * scores)
    scores += np.finfo(np.float64).tiny
    return scores / scores.sum(axis=1, keepdims=True)
