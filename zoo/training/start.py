"""Starting or resuming a run: everything that is checked before its folder is written to."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from zoo import runs
from zoo.backend import start_keras
from zoo.console import note
from zoo.data.dataset import NO_CLASS, Dataset
from zoo.data.images import conform
from zoo.data.layout import EXPECTED_LAYOUT
from zoo.data.sources import SPLIT_SEED
from zoo.data.splits import hold_out
from zoo.errors import UsageError, ZooError
from zoo.recipes import find_recipe
from zoo.runs import Job
from zoo.training.options import (
    Options,
    Resolved,
    differences,
    folder_to_resume,
    require_resumable,
    resolve,
)

if TYPE_CHECKING:
    from zoo.training.devices import Devices
    from zoo.training.loop import Trained


def train(
    model: str,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    seed: int | None = None,
    init: str | Path | None = None,
    resume: bool = False,
    **settings: object,
) -> Trained:
    """Train the recipe named `model`, as `zoo-train` does.

    `settings` are `epochs`, `batch_size`, `lr` and the recipe's own, which `zoo-list` shows.
    """
    options = Options(find_recipe(model), settings, data, seed, init)
    options.recipe.with_settings(settings)
    if seed is not None and not 0 <= seed < 2**32:
        raise UsageError(f"The seed is {seed}. Give a whole number from 0 to {2**32 - 1}.")
    folder = None if out is None else Path(out)
    if not os.environ.get("TF_CONFIG"):
        # Alone, a run can refuse its options and data before the wait for TensorFlow.
        return _train(options, folder, resume, is_chief=True, from_chief=lambda make: make())
    devices = _devices()
    import tensorflow as tf

    try:
        return _train(options, folder, resume, devices.is_chief, devices.from_chief)
    except tf.errors.OpError as error:
        raise ZooError(
            f"The cluster broke up ({type(error).__name__}): another worker may have stopped. "
            "Start all workers again with --resume."
        ) from error


def _train(
    options: Options,
    folder: Path | None,
    resume: bool,
    is_chief: bool,
    from_chief: Callable[[Callable[[], bytes]], bytes],
) -> Trained:
    def chiefs(job: Callable[[], Job | None]) -> Job | None:
        return msgspec.json.decode(from_chief(lambda: msgspec.json.encode(job())), type=Job | None)

    with ExitStack() as held:
        if not is_chief:
            folder = None
        elif resume:
            folder = folder_to_resume(options.recipe, folder)
            held.enter_context(runs.claimed(folder))
        elif folder:
            runs.require_free(folder)

        earlier = chiefs(lambda: runs.read_job(folder) if folder and resume else None)
        resolved = resolve(options.over(earlier) if earlier else options)
        if earlier:
            require_resumable(earlier, resolved, folder)
        if found := differences(chiefs(lambda: resolved.job) or resolved.job, resolved.job):
            raise ZooError(f"This worker differs from the chief: {'; '.join(found)}.")
        data = _prepared(resolved)

        devices = _devices()
        from zoo.training.checkpoint import restore
        from zoo.training.loop import Trainer
        from zoo.training.records import write_split

        trainer = Trainer(resolved, data, devices)
        if earlier:
            path = (folder or Path()) / runs.CHECKPOINT
            if saved := from_chief(lambda: path.read_bytes() if path.is_file() else b""):
                trainer.history = restore(saved, trainer.variables, str(path))
            if (done := len(trainer.history.epochs)) > resolved.recipe.epochs:
                raise ZooError(f"That run has done {done} epochs. Give --epochs at least that.")
            note(f"Resuming after epoch {done}.")

        if is_chief:
            if not (folder and resume):
                folder = folder or runs.new_run_folder(options.recipe.name)
                held.enter_context(runs.claimed(folder))
                runs.require_free(folder)
            runs.write_job(folder, resolved.job)
            write_split(folder, data)
            _announce(resolved, data, len(trainer.train_inputs), folder)
        return trainer.run(folder)


def _prepared(resolved: Resolved) -> Dataset:
    data = resolved.recipe.prepare(hold_out(resolved.data, SPLIT_SEED))
    if len(set(data.train.y.tolist()) - {NO_CLASS}) < 2:
        raise ZooError(f"{data.source} has only one class to train on. {EXPECTED_LAYOUT}")
    if resolved.start and resolved.start.form.shape != data.form.shape:
        data = conform(data, resolved.start.form)
    return data


def _devices() -> Devices:
    start_keras()
    import keras

    if keras.backend.backend() != "tensorflow":
        raise ZooError("The trainer runs on TensorFlow. Set KERAS_BACKEND=tensorflow.")
    from zoo.training.devices import find_devices

    return find_devices()


def _announce(resolved: Resolved, data: Dataset, samples: int, folder: Path) -> None:
    if resolved.start:
        note(f"Starting from {resolved.job.init}, trained on {resolved.start.trained_on}.")
    held_out = len(data.split(data.held_out))
    made = f", {samples - len(data.train):,} more generated" * (samples > len(data.train))
    note(
        f"Training {resolved.recipe.name} on {data.description}: {len(data.train):,} samples of "
        f"{len(data.classes)} classes{made}, and {held_out:,} held out. The run is in {folder}."
    )
