"""Running the frozen front of a model, once for each sample."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf

from zoo.console import track
from zoo.data.dataset import Split, batch_slices


class FeatureCache:
    """What frozen fronts have made of samples. The folds of a run share one."""

    def __init__(self) -> None:
        self._known: dict[bytes, dict[bytes, np.ndarray]] = {}

    def features(self, front: keras.Model, *splits: Split) -> list[Split]:
        """The splits, with the front's outputs in place of their inputs."""
        # By content, since each fold builds its own model and may prepare its own copy of the data.
        known = self._known.setdefault(_digest(*front.get_weights()), {})
        signature = tf.TensorSpec(front.input_shape, front.inputs[0].dtype)
        graph = tf.function(front, autograph=False).get_concrete_function(signature)

        def outputs(split: Split) -> Split:
            store = np.empty((len(split), *front.output_shape[1:]), np.float32)

            def fill(rows: slice) -> None:
                x, out = split.inputs(rows), store[rows]
                keys = [_digest(sample) for sample in x]
                if all(key in known for key in keys):
                    out[:] = [known[key] for key in keys]
                else:
                    out[:] = _run(graph, x)
                    fresh.update(zip(keys, out, strict=True))

            fresh: dict[bytes, np.ndarray] = {}
            batches = list(batch_slices(len(split), split.shape))
            # While one batch is in a layer too small to share out, another keeps the cores busy.
            pool = ThreadPoolExecutor(2)
            try:
                list(track(pool.map(fill, batches), "Computing features", len(batches)))
            finally:
                pool.shutdown(cancel_futures=True)  # Ctrl-C need not wait for the rest.
            known.update(fresh)
            places = slice(None) if split.rows is None else split.rows
            targets = {name: target[places] for name, target in split.targets.items()}
            return replace(split, store=store, rows=None, targets=targets)

        return [outputs(split) for split in splits]


def _run(graph: tf.types.experimental.ConcreteFunction, x: np.ndarray) -> np.ndarray:
    return graph(tf.cast(x, graph.inputs[0].dtype)).numpy()


def _digest(*arrays: np.ndarray) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest()
