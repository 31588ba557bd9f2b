"""The trainer: one job, from its data to its `.keras` file, for any recipe on any devices."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path

import keras
import numpy as np

from zoo import runs
from zoo.console import note
from zoo.data.dataset import Dataset, Split
from zoo.files import written_aside
from zoo.inference.card import Card, Measured
from zoo.inference.classifier import Classifier
from zoo.inference.evaluation import score
from zoo.inference.saving import load, save
from zoo.models.head import score_kind
from zoo.models.plan import Plan
from zoo.training import checkpoint
from zoo.training.checkpoint import History
from zoo.training.devices import Devices
from zoo.training.options import Resolved
from zoo.training.records import Records, epoch_line
from zoo.training.steps import Stepper

# Values in an epoch. Not in the whole run, or a run resumed with more epochs would round otherwise.
_WORTH_COMPILING = 2 * 10**7


@dataclass(frozen=True)
class Trained:
    """A finished run. Errors are fractions, on the held-out split.

    model:         the `.keras` file; None on a worker that is not the chief.
    epoch_seconds: the wall time of each epoch's training.
    train_seconds: from the first step to the last, compiling included.
    """

    model: Path | None
    epochs: int
    split: str
    samples: int
    top1_error: float
    top5_error: float | None
    epoch_seconds: list[float]
    train_seconds: float


class Trainer:
    """A job's model, plan and samples, ready to be trained."""

    def __init__(self, resolved: Resolved, data: Dataset, devices: Devices) -> None:
        self.job, self.recipe, self.data = resolved.job, resolved.recipe, data
        self.start = resolved.start
        self.history = History()
        keras.utils.set_random_seed(self.job.seed)
        samples = self.recipe.training_samples(data, self.job.seed)
        self.batch_size = self.recipe.batch_size
        steps = math.ceil(len(samples) / self.batch_size)
        if self.recipe.even_batches:
            self.batch_size = math.ceil(len(samples) / steps)
        with devices.strategy.scope():
            if self.job.init and self.start:
                trained = load(Path(self.job.init))
                self.model = self.recipe.start_from(trained, self.start.classes, data)
            else:
                self.model = self.recipe.build(data)
            plan = self.recipe.plan(self.model, data, steps)
        self.stepper = Stepper(plan, devices, may_compile=samples.x.size >= _WORTH_COMPILING)
        self.train_inputs = _inputs(plan, samples)
        self.val_inputs = _inputs(plan, data.split(data.held_out))
        self.variables = [*plan.network.variables, *plan.optimizer.variables]

    def run(self, folder: Path | None) -> Trained:
        """Train the epochs that are left. With a `folder`, keep each there, and then the model."""
        records = folder and Records(folder, f"{self.recipe.name} on {self.data.description}")
        began = time.perf_counter() - self.history.train_seconds
        while len(self.history.epochs) < self.recipe.epochs:
            self._epoch(began)
            note(epoch_line(self.history, self.recipe.epochs))
            if folder and records:
                with written_aside(folder / runs.CHECKPOINT) as aside:
                    aside.write_bytes(checkpoint.pack(self.variables, self.history))
                if len(self.history.epochs) < self.recipe.epochs:
                    records.update(self.history, is_last=False)
        path = folder and folder / runs.MODEL
        card = self.recipe.finish(self.model, self.data, self._card())
        classifier = Classifier.of(self.model, path or Path(runs.MODEL), card)
        measured = self._measure(classifier)
        if path and records:
            records.update(self.history, is_last=True)
            save(self.model, path, replace(card, measured=measured))
            classifier.cache_copy()
        seconds = [epoch["seconds"] for epoch in self.history.epochs]
        return Trained(
            model=path,
            epochs=len(seconds),
            **vars(measured),
            epoch_seconds=seconds,
            train_seconds=self.history.train_seconds,
        )

    def _epoch(self, run_began: float) -> None:
        history = self.history
        # All of an epoch's randomness follows from its number, so a resumed run repeats it.
        rng = np.random.default_rng([self.job.seed, len(history.epochs)])
        began = time.perf_counter()
        order = rng.permutation(len(self.train_inputs))
        trained = self.stepper.train(self.train_inputs, order, self.batch_size, rng)
        ended = time.perf_counter()
        passes = {"train": trained, "val": self.stepper.validate(self.val_inputs)}
        figures = {
            f"{split}_{name}": value
            for split, one in passes.items()
            for name, value in one.figures().items()
        }
        history.epochs.append(figures | {"seconds": ended - began})
        history.steps = np.concatenate([history.steps, trained.batch_objectives()])
        history.train_seconds = ended - run_began

    def _card(self) -> Card:
        earlier = f", after {self.start.trained_on}" if self.start else ""
        return Card(
            classes=self.data.classes,
            form=self.data.form,
            scores=score_kind(self.model),
            trained_on=self.data.description + earlier,
            recipe=self.recipe.name,
            settings=self.job.settings,
            data=self.job.data,
            fingerprint=self.job.data_fingerprint,
            seed=self.job.seed,
        )

    def _measure(self, classifier: Classifier) -> Measured:
        """The errors of the model that is saved, which may be more than the plan's network."""
        split = self.data.held_out
        result = score([classifier], {classifier.card.form: self.data.split(split)}, split)
        if np.ptp(result.predicted) == 0 < np.ptp(result.data.y):
            note("The model gives every sample the same class. Try a lower --lr, or more --epochs.")
        return Measured(split, result.samples, result.top1_error, result.top5_error)


def _inputs(plan: Plan, samples: Split) -> Split:
    return replace(samples, x=plan.features(samples.x)) if plan.features else samples
