"""A process's place among the workers of a run. Without `TF_CONFIG`, it is the only one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import msgspec

from zoo.backend import require_tensorflow
from zoo.errors import ZooError


@dataclass(frozen=True)
class Worker:
    """`broadcast` gives every worker what a function returns on the chief, so no disk is shared."""

    is_chief: bool = True
    broadcast: Callable[[Callable[[], bytes]], bytes] = lambda make: make()

    def from_chief(self, make: Callable[[], Any], kind: Any) -> Any:
        """`broadcast` for a value of the type `kind`, which travels as JSON."""
        return msgspec.json.decode(self.broadcast(lambda: msgspec.json.encode(make())), type=kind)


@contextmanager
def join_cluster() -> Iterator[Worker]:
    if not os.environ.get("TF_CONFIG"):
        yield Worker()  # Alone, a run can refuse its options before the wait for TensorFlow.
        return
    require_tensorflow("Training")
    import tensorflow as tf

    from zoo.training.devices import find_devices

    devices = find_devices()
    try:
        yield Worker(devices.strategy.extended.should_checkpoint, devices.broadcast)
    except tf.errors.OpError as error:
        raise ZooError(
            f"The cluster broke up ({type(error).__name__}): another worker may have stopped. "
            "Start all workers again with --resume."
        ) from error
