"""Where a run's steps happen: one CPU, every local GPU, or the cluster in `TF_CONFIG`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import tensorflow as tf

from zoo.errors import ZooError


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    is_chief: bool = True
    is_cluster: bool = False

    @property
    def is_one_cpu(self) -> bool:
        return self.strategy.num_replicas_in_sync == 1 and not _gpus()

    def from_chief(self, make: Callable[[], bytes]) -> bytes:
        """What `make` returns on the chief, on every worker. So no shared disk is needed."""
        if not self.is_cluster:
            return make()
        # Whole bytes as int32, the smallest type that every kind of collective carries.
        content = np.frombuffer(make() if self.is_chief else b"", np.uint8).astype(np.int32)
        parts = self.strategy.experimental_distribute_values_from_function(
            lambda replica: tf.constant(content[: 0 if replica.replica_id_in_sync_group else None])
        )
        return self.strategy.gather(parts, axis=0).numpy().astype(np.uint8).tobytes()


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
    return Devices(strategy, strategy.extended.should_checkpoint, is_cluster=True)


def _gpus() -> list[tf.config.PhysicalDevice]:
    return tf.config.get_visible_devices("GPU")
