"""How each SPD network is trained."""

from collections.abc import Sequence
from functools import partial

import keras
import numpy as np
from keras import ops

from zoo.layers import BiMap, ReconstructionLoss
from zoo.models.losses import cross_entropy
from zoo.models.plan import Plan, Tensor, Tensors, warmup_cosine
from zoo.models.spd.networks import (
    as_covariances,
    fixed_layers,
    in_batches,
    layers_of,
    takes_recordings,
    u_spdnet,
    unit_and_epsilon,
    up_to,
)
from zoo.models.spd.shortcuts import Shortcuts, marked, unmarked


def spdnet_plan(model: keras.Model, optimizer: keras.Optimizer) -> Plan:
    network = _with_shortcuts(model, decoder=[])
    return Plan(network, cross_entropy, optimizer, features=partial(_marked, model))


def u_spdnet_plan(model: keras.Model, optimizer: keras.Optimizer, weight: float) -> Plan:
    """The decoder is new, and is not saved: prediction does not need it."""
    decoder = [layer for layer in layers_of(u_spdnet(model), BiMap) if layer not in model.layers]
    reconstruction = ReconstructionLoss(weight)

    def losses(batch: Tensors, outputs: Tensors) -> Tensors:
        error = reconstruction.call(unmarked(batch["inputs"]), outputs["rebuilt"])
        return cross_entropy(batch, outputs) | {"reconstruction": error}

    network = _with_shortcuts(model, decoder)
    return Plan(network, losses, optimizer, features=partial(_marked, model))


def spdnet_bn_plan(
    model: keras.Model, lr: float, steps: int, noise: float, weight_decay: float
) -> Plan:
    """AdamW on one cycle, with Gaussian noise on the tangent vectors."""
    front, network = _front_and_head(model)
    # A vector's length grows with the matrix size, so small matrices get less noise in each entry.
    noise *= min(model.input_shape[1 if takes_recordings(model) else -1] / 25, 1)

    def features(x: np.ndarray) -> np.ndarray:
        return in_batches(front, x).astype(np.float32)

    def add_noise(batch: Tensors, seed: keras.random.SeedGenerator) -> Tensors:
        x = batch["inputs"]
        return batch | {"inputs": x + keras.random.normal(ops.shape(x), stddev=noise, seed=seed)}

    warmup = steps // 10
    rate = warmup_cosine(lr / (warmup + 1), lr, warmup, steps)
    optimizer = keras.optimizers.AdamW(rate, weight_decay)
    return Plan(network, cross_entropy, optimizer, augment=add_noise, features=features)


def solved_plan(model: keras.Model) -> Plan:
    """For a model that has been fitted in closed form, and gets no epochs."""
    return Plan(up_to(model, model.layers[-1]), cross_entropy, keras.optimizers.SGD())


def _front_and_head(model: keras.Model) -> tuple[keras.Model, keras.Model]:
    """The fixed part, and the chain of layers from there to the logits."""
    head = model.layers[len(fixed_layers(model)) : -1]
    front = up_to(model, head[0])
    return front, keras.Sequential([keras.Input(front.output_shape[1:]), *head])


class USpdnetRate(keras.optimizers.schedules.LearningRateSchedule):
    """The paper's rate: a tenth less at epoch 100, and again every 50 epochs."""

    def __init__(self, lr: float, steps_per_epoch: int) -> None:
        self.lr, self.steps_per_epoch = lr, steps_per_epoch

    def __call__(self, step: Tensor) -> Tensor:
        epoch = step // self.steps_per_epoch + 1
        return self.lr * 0.9 ** ops.cast(ops.maximum(epoch // 50 - 1, 0), "float64")


def _with_shortcuts(model: keras.Model, decoder: Sequence[BiMap]) -> keras.Model:
    (head,) = layers_of(model, keras.layers.Dense)
    _, epsilon = unit_and_epsilon(model)
    rows = keras.Input((model.input_shape[1] ** 2 + 1,), dtype="float64")
    outputs = Shortcuts(layers_of(model, BiMap), head, decoder, epsilon)(rows)
    return keras.Model(rows, {"scores": outputs[0], "rebuilt": outputs[1]} if decoder else outputs)


def _marked(model: keras.Model, x: np.ndarray) -> np.ndarray:
    return marked(as_covariances(model, x), *unit_and_epsilon(model))
