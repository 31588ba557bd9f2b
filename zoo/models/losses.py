"""Losses on a network's output "scores", of shape (N, classes). Each gives one value a sample."""

import numpy as np
from keras import ops

from zoo.data.dataset import NO_CLASS, Dataset
from zoo.models.plan import Tensor, Tensors


def half_squared_error(batch: Tensors, outputs: Tensors) -> Tensors:
    """Half the squared distance from the one-hot target, summed over classes."""
    errors = outputs["scores"] - _one_hot(batch, outputs)
    return {"squared_error": ops.sum(ops.square(errors), axis=-1) / 2}


def cross_entropy(
    batch: Tensors, outputs: Tensors, smoothing: float = 0.0, priors: np.ndarray | None = None
) -> Tensors:
    """The cross-entropy of logits, unclipped, with optional label smoothing.

    With `priors`, the classes' shares of the training data, their logarithms join the logits. The
    network then need not learn that a class is rare, and so gives it a fair chance (logit
    adjustment; Menon et al., 2021).
    """
    logits = outputs["scores"]
    spread = smoothing / logits.shape[-1]
    if priors is not None:
        logits, spread = logits + np.log(priors), smoothing * priors
    targets = _one_hot(batch, outputs) * (1 - smoothing) + spread
    return {"cross_entropy": -ops.sum(targets * ops.log_softmax(logits), axis=-1)}


def uneven_priors(data: Dataset) -> np.ndarray | None:
    """Each class's share of the training samples; None if no class has twice another's."""
    counts = np.bincount(data.train.y[data.train.y != NO_CLASS], minlength=len(data.classes))
    counts = counts.clip(min=1)
    return (counts / counts.sum()).astype(np.float32) if counts.max() >= 2 * counts.min() else None


def probability_cross_entropy(batch: Tensors, outputs: Tensors) -> Tensors:
    """The cross-entropy of probabilities. Keras goes back to the logits where it can find them."""
    targets = _one_hot(batch, outputs)
    return {"cross_entropy": ops.categorical_crossentropy(targets, outputs["scores"])}


def _one_hot(batch: Tensors, outputs: Tensors) -> Tensor:
    scores = outputs["scores"]
    return ops.one_hot(batch["labels"], scores.shape[-1], dtype=scores.dtype)
