"""SGD's and Adam's updates as one kernel each, where Keras makes up to ten passes over a weight."""

import keras
import tensorflow as tf
from keras.optimizers import SGD, Adam, AdamW

from zoo.models.plan import Tensor
from zoo.training.stiefel import StiefelSGD


def fuse_updates(optimizer: keras.Optimizer, variables: list[keras.Variable]) -> None:
    """Make a built `optimizer` take the same steps in less time, if it is a known one."""
    if type(optimizer) in (SGD, StiefelSGD):
        fused = _sgd
    elif type(optimizer) in (Adam, AdamW) and not optimizer.amsgrad:
        fused = _adam
    else:
        return
    plain = optimizer.update_step

    def update_step(gradient: Tensor, variable: tf.Variable, rate: Tensor) -> None:
        index = optimizer._get_variable_index(variable)
        if variables[index].constraint:  # An orthonormal weight has a step of its own.
            plain(gradient, variable, rate)
        else:
            fused(optimizer, index, gradient, variable, tf.cast(rate, variable.dtype))

    optimizer.update_step = update_step


def _sgd(optimizer: SGD, index: int, gradient: Tensor, variable: tf.Variable, rate: Tensor) -> None:
    if not optimizer.momentum:
        tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=rate, delta=gradient)
        return
    tf.raw_ops.ResourceApplyKerasMomentum(
        var=variable.handle,
        accum=optimizer.momentums[index].value.handle,
        lr=rate,
        grad=gradient,
        momentum=optimizer.momentum,
        use_nesterov=optimizer.nesterov,
    )


def _adam(
    optimizer: Adam, index: int, gradient: Tensor, variable: tf.Variable, rate: Tensor
) -> None:
    steps = tf.cast(optimizer.iterations + 1, variable.dtype)
    tf.raw_ops.ResourceApplyAdam(
        var=variable.handle,
        m=optimizer._momentums[index].value.handle,
        v=optimizer._velocities[index].value.handle,
        beta1_power=optimizer.beta_1**steps,
        beta2_power=optimizer.beta_2**steps,
        lr=rate,
        beta1=optimizer.beta_1,
        beta2=optimizer.beta_2,
        epsilon=optimizer.epsilon,
        grad=gradient,
    )
