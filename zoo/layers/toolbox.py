"""Two parts of DeepLearnToolbox's NN that act only in training, and so are never saved."""

from typing import Any

import keras
from keras import ops

Tensor = Any


class ZeroMask(keras.layers.Dropout):
    """Zeroes each input with probability `rate`, and rescales at no time."""

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        return super().call(inputs, training=True) * (1 - self.rate) if training else inputs


class SparsityPenalty(keras.Layer):
    """Passes (N, units) activations on, and pulls each unit's running mean towards `target`."""

    def __init__(self, penalty: float, target: float) -> None:
        super().__init__()
        self.penalty = penalty
        self.target = target

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.running_mean = self.add_weight(input_shape[1:], "zeros", trainable=False)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if training:
            batch_mean, _ = ops.moments(inputs, [0], synchronized=True)
            mean = ops.stop_gradient(0.99 * self.running_mean + 0.01 * batch_mean)
            self.running_mean.assign(mean)
            # The toolbox takes the KL divergence's slope at the running mean and applies it to
            # the batch mean. Differentiating the divergence itself would give a hundredth of it.
            slope = ops.divide_no_nan(mean - self.target, mean * (1 - mean))
            self.add_loss(self.penalty * ops.sum(slope * batch_mean))
        return inputs
