"""What a model family hands to the trainer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from zoo.data.dataset import NO_CLASS, Split
from zoo.metrics import has_top5, label_ranks

Tensor = Any
"""A tensor of whichever back end Keras runs on."""

Tensors = dict[str, Tensor]
"""A batch, with "inputs", "labels" and any further targets; or a network's named outputs."""

Losses = Callable[[Tensors, Tensors], Tensors]
Metrics = Callable[[Tensors, Tensors], dict[str, tuple[Tensor, Tensor]]]
Augment = Callable[[Tensors, keras.random.SeedGenerator], Tensors]


def error_rates(batch: Tensors, outputs: Tensors) -> dict[str, tuple[Tensor, Tensor]]:
    """The top-1 error of the output "scores", and its top-5 error if that means anything."""
    scores, labels = outputs["scores"], batch["labels"]
    ranks, is_labelled = label_ranks(scores, labels, ops), labels != NO_CLASS
    tops = (1, 5) if has_top5(scores.shape[-1]) else (1,)
    return {f"top{k}_error": (ranks >= k, is_labelled) for k in tops}


@dataclass(frozen=True)
class Frozen:
    """A saved model in two parts, of which training leaves the first as it is.

    front:  runs once for each sample, even over several folds. Its outputs are the features.
    rest:   takes features to the saved model's own output.
    before: is given the training features before the first epoch, and before any resuming.
    after:  is given them after the last epoch, to fit what has a closed form.
    """

    front: keras.Model
    rest: keras.Model
    before: Callable[[Split], None]
    after: Callable[[Split], None]


@dataclass(frozen=True)
class Plan:
    """How one model is trained.

    network:   what each step runs, on the variables of the model that gets saved. It may stop at
               the logits, or add layers and outputs that only training needs. It gives a dict of
               named outputs, or one tensor, which is then called "scores". Its own `losses`
               (regularisers) are minimised but not reported.
    losses:    (batch, outputs) -> named (N,) losses. Their sum is the objective.
    optimizer: a Keras optimiser that has not been built yet.
    decay:     each variable in `decayed` adds this multiple of itself to its gradient, inside any
               momentum. It is not reported either.
    augment:   (batch, seed) -> batch, applied to each training batch inside the graph. The
               network's inputs come as floats, and `seed` is for `keras.random`.
    features:  applied once to each sample, a batch at a time, if `network` starts after a part of
               the model that training does not change.
    frozen:    in place of `features`, if that part is a costly network.
    samples:   (split, whether it is trained on) -> the split that the steps see. In place of
               `features`, if the model itself makes or chooses its samples.
    inputs:    the entries of a batch that `network` takes, in order.
    metrics:   (batch, outputs) -> the figures to report. Each is (N,) values, and an (N,) mask of
               the samples that their mean is taken over.
    """

    network: keras.Model
    losses: Losses
    optimizer: keras.optimizers.Optimizer
    decay: float = 0.0
    decayed: Sequence[keras.Variable] = ()
    augment: Augment | None = None
    features: Callable[[np.ndarray], np.ndarray] | None = None
    inputs: tuple[str, ...] = ("inputs",)
    metrics: Metrics = error_rates
    frozen: Frozen | None = None
    samples: Callable[[Split, bool], Split] | None = None


def warmup_cosine(
    first: float, peak: float, warmup: int, steps: int
) -> keras.optimizers.schedules.LearningRateSchedule:
    """A rate that rises from `first` to `peak` in `warmup` steps, and is at 0 after `steps`."""
    return keras.optimizers.schedules.CosineDecay(
        first, steps - warmup, warmup_target=peak, warmup_steps=warmup
    )
