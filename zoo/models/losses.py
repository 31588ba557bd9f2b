"""Losses on a network's output "scores", of shape (N, classes). Each gives one value a sample."""

from keras import ops

from zoo.models.plan import Tensor, Tensors


def half_squared_error(batch: Tensors, outputs: Tensors) -> Tensors:
    """Half the squared distance from the one-hot target, summed over classes."""
    errors = outputs["scores"] - _one_hot(batch, outputs)
    return {"squared_error": ops.sum(ops.square(errors), axis=-1) / 2}


def cross_entropy(batch: Tensors, outputs: Tensors, smoothing: float = 0.0) -> Tensors:
    """The cross-entropy of logits, unclipped, with optional label smoothing."""
    logits = outputs["scores"]
    targets = _one_hot(batch, outputs) * (1 - smoothing) + smoothing / logits.shape[-1]
    return {"cross_entropy": -ops.sum(targets * ops.log_softmax(logits), axis=-1)}


def probability_cross_entropy(batch: Tensors, outputs: Tensors) -> Tensors:
    """The cross-entropy of probabilities. Keras goes back to the logits where it can find them."""
    targets = _one_hot(batch, outputs)
    return {"cross_entropy": ops.categorical_crossentropy(targets, outputs["scores"])}


def _one_hot(batch: Tensors, outputs: Tensors) -> Tensor:
    scores = outputs["scores"]
    return ops.one_hot(batch["labels"], scores.shape[-1], dtype=scores.dtype)
