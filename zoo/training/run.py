"""A run that has been set up: its fits, and what it leaves in its folder."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from zoo import runs
from zoo.console import note
from zoo.data.dataset import Dataset, joined
from zoo.data.folds import fold_numbers
from zoo.data.identity import identities_of
from zoo.inference.classifier import Classifier
from zoo.inference.opening import classifier_for
from zoo.inference.results import Evaluation
from zoo.inference.saving import save
from zoo.inference.trust import calibrated
from zoo.inference.verdicts import Verdicts, beyond_confidence
from zoo.training.advice import advise
from zoo.training.cluster import Worker
from zoo.training.devices import find_devices
from zoo.training.features import FeatureCache
from zoo.training.fit import fit, measured
from zoo.training.folder import RunFolder
from zoo.training.options import Setup
from zoo.training.progress import Checkpointed
from zoo.training.records import Recorded, optional, write_split
from zoo.training.trained import Trained


class Run:
    """`data` is the setup's, prepared. Only the chief of a cluster has a `folder`."""

    def __init__(
        self, setup: Setup, data: Dataset, worker: Worker, folder: RunFolder | None
    ) -> None:
        self.setup, self.data, self.worker, self.folder = setup, data, worker, folder
        self._cache = FeatureCache()

    def train(self) -> Trained:
        job, recipe, data = self.setup.job, self.setup.recipe, self.data
        folds = self._cross_validate(job.folds) if job.folds else []
        if folds:
            note("Training the model that is saved, on all folds.")
            data = replace(data, splits={"train": data.train})
        title = f"{recipe.name} on {data.description}"
        records = Recorded(self.worker, partial(self._file, runs.CHECKPOINT), title)
        fitted = fit(recipe, data, job.seed, self.setup.start, records, self._cache)

        result = _out_of_fold(folds) if folds else fitted.held_out
        assert result
        card = replace(fitted.card, fingerprint=job.data_fingerprint, measured=measured(result))
        card = calibrated(card, result)
        path = self._file(runs.MODEL)
        if path and self.folder:
            save(fitted.model, path, card)
            self.folder.finish()
            records.write(fitted.history)
            classifier = classifier_for(card, path, fitted.model)
            if folds:
                # The table's confidences are calibrated as the saved model's are.
                answers = result if fitted.card.calibration else _judged(result, classifier)
                numbers = np.repeat(range(1, len(folds) + 1), [fold.samples for fold in folds])
                with optional(path.with_name(runs.OUT_OF_FOLD)) as table:
                    answers.to_csv(table, fold=numbers)
            classifier.make_onnx_copy()
        advise(recipe, result, fitted.history, is_cross_validated=bool(folds))
        return Trained.of(path, result, folds, fitted.history, len(data.train))

    def _cross_validate(self, count: int) -> list[Evaluation]:
        """Each fold's score. Each has its own checkpoint, so a finished one is not redone."""
        setup, samples = self.setup, self.setup.data.train
        if samples.numbers is None:  # So that each out-of-fold answer can be traced to its row.
            samples = replace(samples, numbers=np.arange(len(samples)))
        # What the starting model has seen is in no fold, so it is trained on but never scored.
        is_new, numbers, results = setup.is_new("train"), np.full(len(samples), -1), []
        numbers[is_new] = fold_numbers(samples.take(is_new), count, setup.data.source)
        for fold in range(count):
            # As "test", the fold is safe from a recipe that chooses anything on "val".
            splits = {"train": samples.take(numbers != fold), "test": samples.take(numbers == fold)}
            data = setup.prepared(replace(setup.data, splits=splits))
            progress = Checkpointed(self.worker, partial(self._file, f"fold-{fold + 1}.npz"))
            fitted = fit(setup.recipe, data, setup.job.seed, setup.start, progress, self._cache)
            result = fitted.held_out
            assert result
            note(
                f"Fold {fold + 1} of {count}: {result.top1_error:.2%} of {result.samples:,} wrong."
            )
            results.append(result)
        return results

    def _record_samples(self, folder: Path) -> None:
        """Note what the model learns from, so that no later score counts it."""
        setup = self.setup
        if len(setup.seen.identities):
            setup.seen.write(folder / runs.START_TRAINED_ON)
        seen = setup.seen.after(setup.data)
        if setup.data.form.shape != self.data.form.shape and setup.data.train.names is None:
            # Arrays that were resized may come back as files, which are read at the model's size.
            resized = replace(self.data.train, identities=None)
            seen = replace(
                seen, identities=np.concatenate([seen.identities, identities_of(resized)])
            )
        seen.write(folder / runs.TRAINED_ON)

    def _file(self, name: str) -> Path | None:
        return self._path / name if self._path else None

    @cached_property
    def _path(self) -> Path | None:
        """The folder, which is claimed when the first model has been built without a refusal."""
        if not self.folder:
            return None
        job, start, data = self.setup.job, self.setup.start, self.data
        path = self.folder.claim(job, start.path if start else None)
        self._record_samples(path)
        write_split(path, data)
        if start and start.card.trained_on:
            note(f"Starting from {job.init}, trained on {start.card.trained_on}.")
        held_out = f"{len(data.split(data.held_out)):,} held out"
        note(
            f"Training {job.recipe} on {data.description}, with {find_devices().description}: "
            f"{len(data.train):,} samples of {len(data.classes)} classes, "
            f"{f'in {job.folds} folds' if job.folds else f'and {held_out}'}. The run is in {path}."
        )
        if remark := self.setup.recipe.remark(data):
            note(remark)
        return path


def _judged(result: Evaluation, classifier: Classifier) -> Evaluation:
    verdicts = classifier.judge(result.probabilities, beyond_confidence(result.reasons))
    return replace(result, probabilities=verdicts.probabilities, reasons=verdicts.reasons)


def _out_of_fold(folds: list[Evaluation]) -> Evaluation:
    """Every sample's answer from the one model that was not trained on it."""
    verdicts = Verdicts.joined(Verdicts(fold.probabilities, fold.reasons) for fold in folds)
    samples = joined([fold.data for fold in folds])
    return Evaluation("out of fold", "folds", folds[0].classes, samples, *verdicts)
