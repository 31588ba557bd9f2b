"""Faster forms of common layers on a CPU. They compute the same, on the same variables."""

import keras
import tensorflow as tf
from keras import layers as nn
from keras import ops

from zoo.models.plan import Tensor

# With more weights for each tap than this, the stock convolution has enough to keep it busy.
_FEW_CHANNELS = 128
_COMPILES_WELL = (nn.Activation, nn.Dense, nn.Flatten, nn.ReLU, nn.Rescaling)


class FoldedConvPool(keras.Layer):
    """A convolution and the mean pool after it, as one matrix product with the batch axis last.

    All p x p outputs under one pool window read the same (k + p - 1)² patch. So the kernel is laid
    into such a patch at each of the p² offsets, and the stack of them multiplies every patch.
    """

    def __init__(self, conv: nn.Conv2D, pool: nn.AveragePooling2D) -> None:
        super().__init__()
        self.conv = conv
        self.pool_size = pool.pool_size[0]

    def call(self, inputs: Tensor) -> Tensor:
        count, height, width, channels = inputs.shape
        p, (k, _, _, maps) = self.pool_size, self.conv.kernel.shape
        rows, columns = (height - k + 1) // p, (width - k + 1) // p
        reach = -(-(k + p - 1) // p)  # The side of a patch, in cells of p x p pixels.
        slack = reach * p - k

        offsets = [(i, j) for i in range(p) for j in range(p)]
        pads = [[(i, slack - i), (j, slack - j), (0, 0), (0, 0)] for i, j in offsets]
        kernels = ops.stack([ops.pad(self.conv.kernel, pad) for pad in pads])
        kernels = ops.reshape(kernels, (p * p, reach, p, reach, p, channels, maps))
        kernels = ops.reshape(ops.transpose(kernels, (0, 6, 1, 3, 2, 4, 5)), (1, p * p * maps, -1))

        spare = slack - (p - 1)
        x = ops.pad(inputs, [(0, 0), (0, spare), (0, spare), (0, 0)])
        cells = ops.reshape(x, (count, rows + reach - 1, p, columns + reach - 1, p, channels))
        cells = ops.transpose(cells, (1, 2, 4, 5, 3, 0))
        taps = [(i, j) for i in range(reach) for j in range(reach)]
        patches = ops.stack([cells[i : i + rows, ..., j : j + columns, :] for i, j in taps], axis=1)

        y = ops.tile(kernels, (rows, 1, 1)) @ ops.reshape(patches, (rows, -1, columns * count))
        y = ops.reshape(y, (rows, p * p, maps, columns, count)) + self.conv.bias[:, None, None]
        return ops.transpose(ops.mean(self.conv.activation(y), axis=1), (3, 0, 2, 1))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        count, height, width, maps = self.conv.compute_output_shape(input_shape)
        return count, height // self.pool_size, width // self.pool_size, maps


class FusedBatchNorm(keras.Layer):
    """Batch normalisation in training, as one kernel in place of some forty operations."""

    def __init__(self, norm: nn.BatchNormalization) -> None:
        super().__init__()
        self.norm = norm

    def call(self, inputs: Tensor, training: bool = False, mask: Tensor = None) -> Tensor:
        norm, count = self.norm, inputs.shape[:-1].num_elements()
        if not training or mask is not None:
            return norm(inputs, training=training, mask=mask)
        x = inputs if len(inputs.shape) == 4 else tf.reshape(inputs, (count, 1, 1, -1))
        gamma = norm.gamma if norm.scale else tf.ones(x.shape[-1])
        beta = norm.beta if norm.center else tf.zeros(x.shape[-1])
        y, mean, variance = tf.compat.v1.nn.fused_batch_norm(x, gamma, beta, epsilon=norm.epsilon)
        # The kernel reports the sample variance, and Keras averages the population's.
        variance *= (count - 1) / count
        for average, value in ((norm.moving_mean, mean), (norm.moving_variance, variance)):
            average.assign_sub((average - value) * (1 - norm.momentum))
        return tf.reshape(y, inputs.shape)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape


def fused_form(network: keras.Model) -> keras.Model:
    """`network` with its batch norms fused, for one device: they no longer look at any other."""
    if not any(map(_fuses, network.layers)):
        return network
    return keras.models.clone_model(
        network, clone_function=lambda layer: FusedBatchNorm(layer) if _fuses(layer) else layer
    )


def compilable_form(network: keras.Model) -> keras.Sequential | None:
    """`network` in a form that XLA runs faster than TensorFlow's own kernels, if it has one.

    XLA wins on folded layers, and loses badly on stock convolutions and on random numbers.
    """
    if not isinstance(network, keras.Sequential):
        return None
    inputs = keras.Input(network.input_shape[1:], dtype=network.inputs[0].dtype)
    shape, waiting, stack = inputs.shape, list(network.layers), []
    while waiting:
        layer = waiting.pop(0)
        if waiting and _folds(layer, waiting[0], shape):
            layer = FoldedConvPool(layer, waiting.pop(0))
        elif not isinstance(layer, _COMPILES_WELL):
            return None
        shape = layer.compute_output_shape(shape)
        stack.append(layer)
    return keras.Sequential([inputs, *stack]) if len(stack) < len(network.layers) else None


def _fuses(layer: keras.Layer) -> bool:
    return (
        type(layer) is nn.BatchNormalization
        and (layer.axis, layer.compute_dtype, layer.trainable) == (-1, "float32", True)
        and not getattr(layer, "renorm", False)
    )


def _folds(conv: keras.Layer, pool: keras.Layer, shape: tuple[int, ...]) -> bool:
    if not (type(conv) is nn.Conv2D and type(pool) is nn.AveragePooling2D):
        return False
    (k, _), (p, _) = conv.kernel_size, pool.pool_size
    return (
        (conv.kernel_size, conv.strides, conv.dilation_rate) == ((k, k), (1, 1), (1, 1))
        and (conv.padding, conv.groups, conv.use_bias) == ("valid", 1, True)
        and conv.activation is not keras.activations.softmax
        and pool.pool_size == pool.strides == (p, p)
        and all((side - k + 1) % p == 0 for side in shape[1:3])
        and shape[3] * conv.filters <= _FEW_CHANNELS
    )
