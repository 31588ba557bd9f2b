"""The training step of every model, and the passes over data that repeat it inside a graph."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from zoo.console import track
from zoo.data.dataset import NO_CLASS, Split
from zoo.errors import ZooError
from zoo.inference.classifier import batches
from zoo.inference.metrics import has_top5, label_ranks
from zoo.models.plan import Plan, Tensor
from zoo.training.devices import Devices
from zoo.training.fused_updates import fuse_updates
from zoo.training.rewrites import compilable_form, fused_form

# Python is back in charge, for Ctrl-C and the progress bar, after this many steps or bytes.
_STEPS_PER_CALL = 50
_BYTES_PER_CALL = 2**25
_COUNTS = ("samples", "labelled", "top1_misses", "top5_misses")
# XLA reads this when it first compiles. By itself it leaves half of AVX-512's width unused.
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")


class Diverged(ZooError):
    def __init__(self) -> None:
        super().__init__("Training diverged: the loss is no longer finite. Try a lower --lr.")


@dataclass(frozen=True)
class Pass:
    """One pass over a split: each batch's counts and summed losses, as a row of `sums`."""

    losses: list[str]
    classes: int
    sums: np.ndarray

    def batch_objectives(self) -> np.ndarray:
        return self.sums[:, len(_COUNTS) :].sum(axis=1) / self.sums[:, 0]

    def figures(self) -> dict[str, float]:
        """The objective, its parts if it has several, and the error rates."""
        samples, labelled, top1, top5, *losses = self.sums.sum(axis=0, dtype=np.float64).tolist()
        figures = {"objective": sum(losses) / samples, "top1_error": top1 / max(labelled, 1)}
        if has_top5(self.classes):
            figures["top5_error"] = top5 / max(labelled, 1)
        if len(losses) > 1:
            figures |= {
                name: sum_ / samples for name, sum_ in zip(self.losses, losses, strict=True)
            }
        return figures


class Stepper:
    """Runs a plan on some devices. Every device takes its share of each batch.

    `may_compile` says that there is enough work to repay the seconds that XLA takes.
    """

    def __init__(self, plan: Plan, devices: Devices, may_compile: bool = False) -> None:
        self.plan = plan
        self.strategy = devices.strategy
        self._network, compilable = plan.network, None
        if devices.is_one_cpu:
            compilable = compilable_form(plan.network) if may_compile else None
            self._network = compilable or fused_form(plan.network)
        # As partials, or TensorFlow would take a process's fifth run for retracing, and warn.
        graph = partial(tf.function, autograph=False)
        self._steps = graph(partial(self._run_steps), jit_compile=bool(compilable))
        self._look = graph(partial(self._run_forward), reduce_retracing=True)
        self._losses: list[str] = []
        with self.strategy.scope():
            self._seeds = keras.random.SeedGenerator(0)
            plan.optimizer.build(plan.network.trainable_variables)
        if devices.is_one_cpu:
            fuse_updates(plan.optimizer, plan.network.trainable_variables)

    def train(
        self, data: Split, order: np.ndarray, batch_size: int, rng: np.random.Generator
    ) -> Pass:
        """A step for each batch of the rows in `order`. `rng` seeds dropout and augmentation."""
        self._reseed(rng)
        calls = list(_calls(order, batch_size, data.x[0].nbytes))

        def gathered(rows: np.ndarray, steps: int) -> list[Tensor]:
            return [*map(tf.constant, (data.x.take(rows, axis=0), data.y[rows], np.int32(steps)))]

        sums = []
        # The helper gathers the next batches during these steps.
        with ThreadPoolExecutor(1) as helper, _whole_batch_statistics(self._network):
            coming = helper.submit(gathered, *calls[0])
            for following, (_, steps) in enumerate(track(calls, "Training", len(calls)), 1):
                tensors = coming.result()
                if following < len(calls):
                    coming = helper.submit(gathered, *calls[following])
                sums.append(_finite(self._steps(*tensors).numpy()[:steps]))
        for variable in self.plan.network.variables:
            _finite(variable.numpy())
        return self._as_pass(np.concatenate(sums))

    def validate(self, data: Split) -> Pass:
        parts = (data.take(rows) for rows in batches(len(data), data.x.shape[1:]))
        sums = [self._look(tf.constant(part.x), tf.constant(part.y)).numpy() for part in parts]
        return self._as_pass(_finite(np.stack(sums)))

    def _run_steps(self, x: Tensor, y: Tensor, steps: Tensor) -> Tensor:
        """The first `steps` of the batches that are stacked in `x` and `y`."""
        size, replicas = x.shape[1], self.strategy.num_replicas_in_sync
        # Kernels refuse an empty share, so a batch too small to go round goes to each device whole.
        copies = replicas if size < replicas else 1

        def step(index: Tensor, sums: tf.TensorArray) -> tuple[Tensor, tf.TensorArray]:
            inputs, labels = tf.gather(x, index), tf.gather(y, index)

            def share(replica: tf.distribute.experimental.ValueContext) -> tuple[Tensor, ...]:
                if copies == replicas:
                    return inputs, labels
                first = replica.replica_id_in_sync_group
                return inputs[first::replicas], labels[first::replicas]

            shares = self.strategy.experimental_distribute_values_from_function(share)
            own_sums = self.strategy.run(self._step, (*shares, size * copies))
            return index + 1, sums.write(index, self.strategy.reduce("sum", own_sums, axis=None))

        start = 0, tf.TensorArray(tf.float64, size=x.shape[0])
        _, sums = tf.while_loop(lambda i, _: i < steps, step, start, parallel_iterations=1)
        return sums.stack() / copies

    def _step(self, x: Tensor, labels: Tensor, batch_size: int) -> Tensor:
        """One device's part of a step. The optimiser adds up the devices' gradients."""
        plan, network = self.plan, self._network
        x = tf.cast(x, network.inputs[0].dtype)
        if plan.augment:
            x, labels = plan.augment(x, labels, self._seeds)
        with tf.GradientTape() as tape:
            outputs = network(x, training=True)
            losses = plan.losses(x, labels, outputs)
            decayed = plan.decayed if plan.decay else []
            penalties = [*network.losses, *(plan.decay * tf.nn.l2_loss(w) for w in decayed)]
            terms = [tf.reduce_sum(loss) / batch_size for loss in losses.values()]
            terms += [penalty / self.strategy.num_replicas_in_sync for penalty in penalties]
        variables = plan.network.trainable_variables
        plan.optimizer.apply(tape.gradient(terms, variables), variables)
        return self._sums(labels, outputs, losses)

    def _run_forward(self, x: Tensor, labels: Tensor) -> Tensor:
        x = tf.cast(x, self.plan.network.inputs[0].dtype)
        outputs = self.plan.network(x, training=False)
        return self._sums(labels, outputs, self.plan.losses(x, labels, outputs))

    def _sums(self, labels: Tensor, outputs: Tensor, losses: dict[str, Tensor]) -> Tensor:
        self._losses = list(losses)
        labelled = labels != NO_CLASS
        ranks = label_ranks(keras.tree.flatten(outputs)[0], labels, ops)
        counts = tf.ones_like(labels), labelled, labelled & (ranks >= 1), labelled & (ranks >= 5)
        columns = [tf.cast(column, tf.float64) for column in (*counts, *losses.values())]
        return tf.reduce_sum(tf.stack(columns), axis=1)

    def _as_pass(self, sums: np.ndarray) -> Pass:
        return Pass(self._losses, keras.tree.flatten(self.plan.network.outputs)[0].shape[-1], sums)

    def _reseed(self, rng: np.random.Generator) -> None:
        """Give each random layer a fresh stream on each device."""
        local = self.strategy.experimental_local_results
        replicas = self.strategy.experimental_distribute_values_from_function(
            lambda replica: replica.replica_id_in_sync_group
        )
        for variable in (self._seeds.state, *self.plan.network.variables):
            if variable.name == "seed_generator_state":
                stream = rng.integers(2**30)
                for replica, state in zip(local(replicas), local(variable.value), strict=True):
                    state.assign([stream + int(replica), 0])


@contextmanager
def _whole_batch_statistics(network: keras.Model) -> Iterator[None]:
    """Let batch norms see every device for now. Saved so, they would load on TensorFlow only."""
    norms = [layer for layer in network.layers if getattr(layer, "synchronized", None) is False]
    for norm in norms:
        norm.synchronized = True
    try:
        yield
    finally:
        for norm in norms:
            norm.synchronized = False


def _calls(order: np.ndarray, size: int, sample_bytes: int) -> Iterator[tuple[np.ndarray, int]]:
    """(steps, size) row numbers for each call of the graph, and how many of its steps to take.

    Calls are filled up to one shape, since each shape is traced anew. A short batch has its own.
    """
    whole = len(order) // size
    steps = max(min(_STEPS_PER_CALL, _BYTES_PER_CALL // (size * sample_bytes), whole), 1)
    for first in range(0, whole, steps):
        taken = min(steps, whole - first)
        yield np.resize(order[first * size : (first + taken) * size], (steps, size)), taken
    if len(order) % size:
        yield order[None, whole * size :], 1


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise Diverged
    return values
