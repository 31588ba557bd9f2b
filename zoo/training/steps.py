"""The training step of every model, and the passes over data that repeat it inside a graph."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from zoo.console import track
from zoo.data.dataset import Split, batch_slices
from zoo.errors import ZooError
from zoo.models.plan import Plan, Tensor, Tensors
from zoo.process import environment
from zoo.training.cpu.rewrites import compilable_form, fused_form
from zoo.training.devices import Devices

# Python is back in charge, for Ctrl-C and the progress bar, after this many steps or bytes.
_STEPS_PER_CALL = 50
_BYTES_PER_CALL = 2**25
# XLA reads this when it first compiles. By itself it leaves half of AVX-512's width unused.
_XLA_FLAGS = "--xla_cpu_prefer_vector_width=512"


class Diverged(ZooError):
    def __init__(self) -> None:
        super().__init__("Training diverged: the loss is no longer finite. Try a lower --lr.")


@dataclass(frozen=True)
class EpochSums:
    """What one pass over a split adds up, with a row of `sums` for each batch.

    The columns are the count of samples, each loss, and then each metric's sum and count.
    """

    losses: list[str]
    metrics: list[str]
    sums: np.ndarray

    def batch_objectives(self) -> np.ndarray:
        return self.sums[:, 1 : 1 + len(self.losses)].sum(axis=1) / self.sums[:, 0]

    def figures(self) -> dict[str, float]:
        """The objective, the metrics, and the objective's parts if it has several."""
        totals = iter(self.sums.sum(axis=0).tolist())
        samples = next(totals)
        losses = {name: next(totals) / samples for name in self.losses}
        metrics = {name: next(totals) / max(next(totals), 1) for name in self.metrics}
        return {"objective": sum(losses.values()), **metrics, **(losses if len(losses) > 1 else {})}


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
        self._train_steps = graph(partial(self._run_steps), jit_compile=bool(compilable))
        self._eval_step = graph(partial(self._run_forward), reduce_retracing=True)
        self._losses: list[str] = []
        self._metrics: list[str] = []
        with self.strategy.scope():
            self._seeds = keras.random.SeedGenerator(0)
            plan.optimizer.build(plan.network.trainable_variables)

    def train(
        self, data: Split, order: np.ndarray, batch_size: int, rng: np.random.Generator
    ) -> EpochSums:
        """A step for each batch of the rows in `order`. `rng` seeds dropout and augmentation."""
        self._reseed(rng)
        sample_bytes = sum(part.nbytes for part in data.batch(slice(1)).values())
        calls = list(_calls(order, batch_size, sample_bytes))

        def gathered(rows: np.ndarray, steps: int) -> tuple[Tensors, Tensor]:
            return _tensors(data.batch(rows)), tf.constant(steps)

        sums = []
        with (
            ThreadPoolExecutor(1) as helper,  # It gathers the next batches during these steps.
            _synchronized_batch_norm(self._network),
            environment(XLA_FLAGS=_XLA_FLAGS),
        ):
            coming = helper.submit(gathered, *calls[0])
            for following, (_, steps) in enumerate(track(calls, "Training", len(calls)), 1):
                arguments = coming.result()
                if following < len(calls):
                    coming = helper.submit(gathered, *calls[following])
                sums.append(_finite(self._train_steps(*arguments).numpy()[:steps]))
        for variable in self.plan.network.variables:
            _finite(variable.numpy())
        return EpochSums(self._losses, self._metrics, np.concatenate(sums))

    def validate(self, data: Split) -> EpochSums:
        batches = map(data.batch, batch_slices(len(data), data.shape))
        sums = [self._eval_step(_tensors(batch)).numpy() for batch in batches]
        return EpochSums(self._losses, self._metrics, _finite(np.stack(sums)))

    def _run_steps(self, batches: Tensors, steps: Tensor) -> Tensor:
        """Train on the first `steps` of `batches`, whose tensors are (steps, batch size, ...)."""
        (stacked, size), replicas = batches["labels"].shape, self.strategy.num_replicas_in_sync
        # Kernels refuse an empty share, so a batch too small to go round goes to each device whole.
        copies = replicas if size < replicas else 1

        def step(index: Tensor, sums: tf.TensorArray) -> tuple[Tensor, tf.TensorArray]:
            batch = {name: tf.gather(tensor, index) for name, tensor in batches.items()}

            def share(replica: tf.distribute.experimental.ValueContext) -> Tensors:
                if copies == replicas:
                    return batch
                first = replica.replica_id_in_sync_group
                return {name: tensor[first::replicas] for name, tensor in batch.items()}

            shares = self.strategy.experimental_distribute_values_from_function(share)
            own_sums = self.strategy.run(self._train_step, (shares, size * copies))
            return index + 1, sums.write(index, self.strategy.reduce("sum", own_sums, axis=None))

        start = 0, tf.TensorArray(tf.float64, size=stacked)
        _, sums = tf.while_loop(lambda i, _: i < steps, step, start, parallel_iterations=1)
        return sums.stack() / copies

    def _train_step(self, batch: Tensors, batch_size: int) -> Tensor:
        """One device's part of a step. The optimiser adds up the devices' gradients."""
        plan, network = self.plan, self._network
        batch = self._as_floats(batch)
        if plan.augment:
            batch = plan.augment(batch, self._seeds)
        with tf.GradientTape() as tape:
            outputs = self._outputs(network, batch, training=True)
            losses = plan.losses(batch, outputs)
            decayed = plan.decayed if plan.decay else []
            penalties = [*network.losses, *(plan.decay * tf.nn.l2_loss(w) for w in decayed)]
            terms = [tf.reduce_sum(loss) / batch_size for loss in losses.values()]
            terms += [penalty / self.strategy.num_replicas_in_sync for penalty in penalties]
        variables = plan.network.trainable_variables
        plan.optimizer.apply(tape.gradient(terms, variables), variables)
        return self._sums(batch, outputs, losses)

    def _run_forward(self, batch: Tensors) -> Tensor:
        batch = self._as_floats(batch)
        outputs = self._outputs(self.plan.network, batch, training=False)
        return self._sums(batch, outputs, self.plan.losses(batch, outputs))

    def _as_floats(self, batch: Tensors) -> Tensors:
        """Pictures travel as bytes, and take the network's type only here."""
        inputs = zip(self.plan.inputs, self.plan.network.inputs, strict=True)
        return batch | {name: tf.cast(batch[name], tensor.dtype) for name, tensor in inputs}

    def _outputs(self, network: keras.Model, batch: Tensors, training: bool) -> Tensors:
        inputs = [batch[name] for name in self.plan.inputs]
        outputs = network(inputs if len(inputs) > 1 else inputs[0], training=training)
        return outputs if isinstance(outputs, dict) else {"scores": outputs}

    def _sums(self, batch: Tensors, outputs: Tensors, losses: Tensors) -> Tensor:
        """One row of `EpochSums.sums`."""
        metrics = self.plan.metrics(batch, outputs)
        self._losses, self._metrics = list(losses), list(metrics)
        columns = [tf.ones_like(batch["labels"]), *losses.values()]
        for values, mask in metrics.values():
            columns += [tf.where(mask, values, tf.zeros_like(values)), mask]
        return tf.reduce_sum(tf.stack([tf.cast(column, tf.float64) for column in columns]), axis=1)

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
def _synchronized_batch_norm(network: keras.Model) -> Iterator[None]:
    """Let batch norms see every device for now. Saved so, they would load on TensorFlow only."""
    # No public method of Keras reaches the layers inside a custom layer.
    layers = network._flatten_layers()
    norms = [layer for layer in layers if getattr(layer, "synchronized", None) is False]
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


def _tensors(batch: dict[str, np.ndarray]) -> Tensors:
    return {name: tf.constant(array) for name, array in batch.items()}


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise Diverged
    return values
