"""Error rates and probabilities, from scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoo.cards import Scores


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


def fold_interval(errors: Sequence[float]) -> tuple[float, float]:
    """The 95% interval of the folds' mean error.

    Folds share training samples, so they differ less than independent runs would. The variance is
    therefore corrected as by Nadeau and Bengio (2003).
    """
    from scipy.stats import t

    count, mean = len(errors), float(np.mean(errors))
    variance = np.var(errors, ddof=1) * (1 / count + 1 / (count - 1))
    half = float(t.ppf(0.975, count - 1) * variance**0.5)
    return max(mean - half, 0.0), min(mean + half, 1.0)


def roc_auc(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """The chance that a positive sample outscores a negative one. A tie counts as half."""
    negatives = np.sort(scores[~is_positive])
    below = [np.searchsorted(negatives, scores[is_positive], side) for side in ("left", "right")]
    return float(np.mean(below) / len(negatives))


def as_probabilities(scores: np.ndarray, kind: Scores) -> np.ndarray:
    """Rows that sum to 1, and rank the classes as the scores do."""
    scores = scores.astype(np.float64)
    if kind == "logits":
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
    elif kind == "linear":
        # They estimate probabilities but may be negative. A soft floor at 0 keeps their order.
        scores = np.logaddexp(0, 50 * scores)
    scores = np.maximum(scores, np.finfo(np.float64).tiny)
    return scores / scores.sum(axis=1, keepdims=True)
