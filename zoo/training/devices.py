"""Where a run's steps happen: one CPU, every local GPU, or the cluster in `TF_CONFIG`."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import tensorflow as tf

from zoo.errors import ZooError


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy

    @property
    def is_one_cpu(self) -> bool:
        return self.strategy.num_replicas_in_sync == 1 and not _gpus()

    @property
    def description(self) -> str:
        """The devices in words, with the remedy if this machine has a GPU that goes unused."""
        count = self.strategy.num_replicas_in_sync
        if gpus := _gpus():
            name = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
            return f"{count} x {name}"
        cpus = "the CPU" if count == 1 else f"the CPUs of {count} workers"
        has_gpu = shutil.which("nvidia-smi") and "CUDA_VISIBLE_DEVICES" not in os.environ
        return f'{cpus} (for your GPU, install the extra "gpu")' if has_gpu else cpus

    def broadcast(self, make: Callable[[], bytes]) -> bytes:
        """What `make` returns on the chief, on every worker of a cluster."""
        is_chief = self.strategy.extended.should_checkpoint
        # Whole bytes as int32, the smallest type that every kind of collective carries.
        # The dot is there because gathering nothing at all crashes TensorFlow.
        content = np.frombuffer(b"." + make() if is_chief else b"", np.uint8).astype(np.int32)
        # The first replica gives all of it, and the others give nothing.
        parts = self.strategy.experimental_distribute_values_from_function(
            lambda replica: tf.constant(content[: 0 if replica.replica_id_in_sync_group else None])
        )
        return self.strategy.gather(parts, axis=0).numpy().astype(np.uint8).tobytes()[1:]


@cache
def find_devices() -> Devices:
    """A process can join a cluster once only, and before TensorFlow's first operation."""
    if _gpus():
        tf.config.experimental.enable_op_determinism()
    if not os.environ.get("TF_CONFIG"):
        return Devices(
            tf.distribute.MirroredStrategy() if _gpus() else tf.distribute.get_strategy()
        )
    try:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, TypeError, AttributeError, RuntimeError, tf.errors.OpError) as error:
        cause = str(error).partition("\n")[0]
        raise ZooError(f"The cluster in TF_CONFIG cannot be joined ({cause}).") from error
    return Devices(strategy)


def _gpus() -> list[tf.config.PhysicalDevice]:
    return tf.config.get_visible_devices("GPU")
