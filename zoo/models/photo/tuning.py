"""How a photo model is trained: its last blocks by gradient descent, and its head in closed form.

The head already tells the training pictures apart, and so would teach the blocks nothing. They
learn through a probe instead: a plain classifier on their own output, which is then dropped.
"""

from functools import partial

import keras
import numpy as np
from keras import layers as nn
from keras import ops

from zoo.data.dataset import Split
from zoo.models.losses import cross_entropy
from zoo.models.photo.discriminant import Regularisation, choose_regularisation, fit_head
from zoo.models.photo.network import divide
from zoo.models.plan import Frozen, Plan, Tensors, warmup_cosine

# The probe's inputs are scaled to this length. Its first weights have length 1.
_PROBE_LENGTH = 10.0
_DROPOUT = 0.2
_SMOOTHING = 0.1


def plan_photo(model: keras.Model, train: Split, blocks: int, rate: float, steps: int) -> Plan:
    """Fine-tune the last `blocks` blocks for `steps` steps, and then fit the head."""
    parts, head = divide(model, blocks), model.get_layer("head")
    deepest = parts.levels.outputs[-1]
    centre, probe = nn.Normalization(), nn.Dense(head.units, kernel_initializer="zeros")
    network = keras.Model(parts.levels.inputs[0], probe(nn.Dropout(_DROPOUT)(centre(deepest))))
    chosen = Regularisation()

    def levels_of(features: Split) -> list[np.ndarray]:
        batches = [parts.levels(batch) for batch in features.batches(2**20)]
        return [np.concatenate(level) for level in zip(*batches, strict=True)]

    def before(features: Split) -> None:
        nonlocal chosen
        levels = levels_of(features)
        # Chosen now: once blocks have seen the labels, every candidate looks perfect.
        chosen = choose_regularisation(levels, features.y, head.units)
        _start_probe(centre, probe, levels[-1], features.y)

    def after(features: Split) -> None:
        head.set_weights(fit_head(levels_of(features), features.y, head.units, chosen))

    counts = np.bincount(train.y, minlength=head.units)
    weights = len(train) / np.count_nonzero(counts) / np.maximum(counts, 1)
    return Plan(
        network,
        partial(_balanced_loss, weights=weights.astype(np.float32)),
        # Folding the batch norms in left kernels of very different sizes. LAMB's steps are in
        # proportion to each, where Adam's would wreck the small ones.
        keras.optimizers.Lamb(warmup_cosine(rate / 25, rate, steps // 4, max(steps, 1))),
        frozen=Frozen(parts.front, parts.rest, before, after),
    )


def _start_probe(
    centre: nn.Normalization, probe: nn.Dense, x: np.ndarray, labels: np.ndarray
) -> None:
    """Point the probe at the classes' means. A random one would first undo what the blocks know."""
    mean = x.mean(axis=0)
    variance = max(x.var(axis=0).sum(), 1e-6) / _PROBE_LENGTH**2
    centre.set_weights([mean, np.full_like(mean, variance), np.array(len(x))])
    centre.finalize_state()
    sums = (x - mean).T @ np.eye(probe.units, dtype=np.float32)[labels]  # (width, classes)
    probe.kernel.assign(sums / np.maximum(np.linalg.norm(sums, axis=0), 1e-6))


def _balanced_loss(batch: Tensors, outputs: Tensors, weights: np.ndarray) -> Tensors:
    losses = cross_entropy(batch, outputs, smoothing=_SMOOTHING)
    return {name: loss * ops.take(weights, batch["labels"]) for name, loss in losses.items()}
