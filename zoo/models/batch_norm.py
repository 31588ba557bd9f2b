"""Bringing batch norm's moving statistics up to date after a short run."""

import keras
import numpy as np

from zoo.data.dataset import Split
from zoo.models.head import leaf_layers

# A moving average has caught up with the weights after about this many times its own memory.
_MEMORIES_TO_SETTLE = 30
_SAMPLES, _BATCHES = 1000, 10


def refresh_statistics(model: keras.Model, samples: Split, steps: int) -> None:
    """Measure the statistics anew on `samples`, wherever `steps` of training were too few for them.

    Otherwise a model that is right in training can be at chance once it has been saved.
    """
    momenta = {
        layer: layer.momentum
        for layer in leaf_layers(model)
        if isinstance(layer, keras.layers.BatchNormalization) and layer.trainable
    }
    if all(steps * (1 - momentum) >= _MEMORIES_TO_SETTLE for momentum in momenta.values()):
        return
    rows = np.random.default_rng(0).permutation(len(samples))[:_SAMPLES]
    try:
        for done, batch in enumerate(np.array_split(rows, len(rows) * _BATCHES // _SAMPLES or 1)):
            for layer in momenta:
                layer.momentum = done / (done + 1)  # This makes the moving average a plain mean.
            model(samples.inputs(batch).astype(model.inputs[0].dtype), training=True)
    finally:
        for layer, momentum in momenta.items():
            layer.momentum = momentum
