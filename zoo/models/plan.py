"""What a model family hands to the trainer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any
"""A tensor of whichever back end Keras runs on."""

Losses = Callable[[Tensor, Tensor, Tensor], dict[str, Tensor]]
Augment = Callable[[Tensor, Tensor, keras.random.SeedGenerator], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Plan:
    """How one model is trained.

    network:  what each step runs, on the variables of the model that gets saved. It may stop at
              the logits, or add layers and outputs that only training needs. Its first output
              ranks the classes. Its `losses` (regularisers) are minimised but not reported.
    losses:   (inputs, labels, outputs) -> named (N,) losses. Their sum is the objective.
    decay:    each variable in `decayed` adds this multiple of itself to its gradient, inside any
              momentum. It is not reported either.
    augment:  (inputs, labels, seed) -> (inputs, labels), applied to each training batch inside
              the graph. Inputs come as floats; `seed` is for `keras.random`.
    features: applied once to each split's samples, if `network` starts after a part of the
              model that training does not change.
    """

    network: keras.Model
    losses: Losses
    optimizer: keras.optimizers.Optimizer
    decay: float = 0.0
    decayed: Sequence[keras.Variable] = ()
    augment: Augment | None = None
    features: Callable[[np.ndarray], np.ndarray] | None = None


def half_squared_error(inputs: Tensor, labels: Tensor, scores: Tensor) -> dict[str, Tensor]:
    """Half the squared distance from the one-hot target, summed over classes."""
    targets = ops.one_hot(labels, scores.shape[-1], dtype=scores.dtype)
    return {"squared_error": ops.sum(ops.square(scores - targets), axis=-1) / 2}


def cross_entropy(
    inputs: Tensor, labels: Tensor, logits: Tensor, smoothing: float = 0.0
) -> dict[str, Tensor]:
    """Unclipped cross-entropy of (N, classes) logits, with optional label smoothing."""
    classes = logits.shape[-1]
    targets = ops.one_hot(labels, classes, dtype=logits.dtype)
    targets = targets * (1 - smoothing) + smoothing / classes
    return {"cross_entropy": -ops.sum(targets * ops.log_softmax(logits), axis=-1)}
