"""How well a model, or an ensemble of them, does on labelled data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zoo.console import note, track
from zoo.data.dataset import NO_CLASS, Dataset, Split
from zoo.data.form import InputForm
from zoo.data.images import conform
from zoo.data.sources import SPLIT_SEED, load_dataset
from zoo.data.splits import hold_out
from zoo.errors import UsageError, ZooError
from zoo.inference.card import Card
from zoo.inference.classifier import Classifier, batches
from zoo.inference.metrics import has_top5, label_ranks, wilson_interval
from zoo.recipes import RECIPES


class ClassScore(NamedTuple):
    """Precision is None for a class never predicted, and recall for one that has no samples."""

    name: str
    samples: int
    precision: float | None
    recall: float | None


class Mistake(NamedTuple):
    """A misclassified sample: its row in the split, and its file if it was one."""

    row: int
    file: str | None
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Evaluation:
    """One model's answers on one split, and the figures that follow. Errors are fractions.

    ranks:   how many classes the model puts before each sample's label.
    members: for an ensemble, the evaluation of each of its models.
    """

    model: str
    split: str
    classes: tuple[str, ...] = field(repr=False)
    data: Split = field(repr=False)
    predicted: np.ndarray = field(repr=False)
    confidence: np.ndarray = field(repr=False)
    ranks: np.ndarray = field(repr=False)
    members: tuple[Evaluation, ...] = ()

    @property
    def samples(self) -> int:
        return len(self.ranks)

    @property
    def top1_error(self) -> float:
        return float(np.mean(self.ranks >= 1))

    @property
    def top5_error(self) -> float | None:
        return float(np.mean(self.ranks >= 5)) if has_top5(len(self.classes)) else None

    @property
    def top1_interval(self) -> tuple[float, float]:
        return wilson_interval(self.top1_error, self.samples)

    @property
    def top5_interval(self) -> tuple[float, float] | None:
        return None if self.top5_error is None else wilson_interval(self.top5_error, self.samples)

    def confusion(self) -> np.ndarray:
        """Counts, with a row for each true class and a column for each predicted one."""
        counts = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(counts, (self.data.y, self.predicted), 1)
        return counts

    def per_class(self) -> list[ClassScore]:
        actual, predicted, right = (
            np.bincount(labels, minlength=len(self.classes)).tolist()
            for labels in (self.data.y, self.predicted, self.data.y[self.ranks == 0])
        )
        return [
            ClassScore(name, n, hits / claims if claims else None, hits / n if n else None)
            for name, n, claims, hits in zip(self.classes, actual, predicted, right, strict=True)
        ]

    def mistakes(self) -> list[Mistake]:
        """The misclassified samples, the most confident first."""
        rows = sorted(np.flatnonzero(self.ranks).tolist(), key=lambda row: -self.confidence[row])
        return [
            Mistake(
                row,
                None if self.data.names is None else str(self.data.names[row]),
                self.classes[self.data.y[row]],
                self.classes[self.predicted[row]],
                float(self.confidence[row]),
            )
            for row in rows
        ]


def evaluate(
    *models: str | Path,
    data: str | Path | None = None,
    split: str | None = None,
    pretrained: bool = False,
) -> Evaluation:
    """Score a model, or the average of several, on `data` or else on the data its card names.

    Without `split`, that is the part which training held out, or all of data that has no splits.
    """
    if not models:
        raise UsageError("Name at least one model to evaluate.")
    members = [Classifier.open(model, pretrained) for model in models]
    first = members[0]
    for member in members:
        if sorted(member.card.classes) != sorted(first.card.classes):
            raise ZooError(f"{first.path} and {member.path} have different classes.")
    if data is None and not (data := first.card.data):
        raise UsageError(f"{first.path} does not name its data. Give it with --data.")
    cards = {member.card.form: member.card for member in reversed(members)}
    sets = {form: _read_for(card, data, split, first.card.classes) for form, card in cards.items()}
    split = split or sets[first.card.form].held_out
    return score(members, {form: dataset.split(split) for form, dataset in sets.items()}, split)


def score(members: Sequence[Classifier], data: dict[InputForm, Split], split: str) -> Evaluation:
    """`data` holds the samples in each member's form, labelled as the first member's classes."""
    data = {
        form: part.take(part.y != NO_CLASS) if NO_CLASS in part.y else part
        for form, part in data.items()
    }
    classes, samples = members[0].card.classes, data[members[0].card.form]
    if not all(np.array_equal(part.y, samples.y) for part in data.values()):
        raise ZooError("These models do not read the same samples there. Evaluate them apart.")
    # Each member is judged in its own order of classes, which is what settles its ties.
    orders = [np.array([member.card.classes.index(name) for name in classes]) for member in members]
    results = [
        _blank(str(member.path), split, member.card.classes, replace(samples, y=order[samples.y]))
        for member, order in zip(members, orders, strict=True)
    ]
    results.append(_blank("ensemble", split, classes, samples))
    slices = list(batches(len(samples), max((form.shape for form in data), key=np.prod)))
    for rows in track(slices, "Evaluating", len(slices)):
        votes = [member.probabilities(data[member.card.form].x[rows]) for member in members]
        aligned = [vote[:, order] for vote, order in zip(votes, orders, strict=True)]
        for result, probabilities in zip(results, [*votes, np.mean(aligned, axis=0)], strict=True):
            result.predicted[rows] = probabilities.argmax(axis=1)
            result.confidence[rows] = probabilities.max(axis=1)
            result.ranks[rows] = label_ranks(probabilities, result.data.y[rows])
    return results[0] if len(members) == 1 else replace(results[-1], members=tuple(results[:-1]))


def _blank(model: str, split: str, classes: tuple[str, ...], data: Split) -> Evaluation:
    columns = (np.zeros(len(data), dtype) for dtype in (np.int32, np.float32, np.int32))
    predicted, confidence, ranks = columns
    return Evaluation(model, split, classes, data, predicted, confidence, ranks)


def _read_for(card: Card, source: str | Path, split: str | None, classes: Sequence[str]) -> Dataset:
    data = load_dataset(source, card.form, needs_train=split == "train")
    if len(data.splits) == 1 and split != "all":
        # Data that training had to split is split again, so that no trained sample is scored.
        if split not in (None, *data.splits) or data.fingerprint() == card.fingerprint:
            data = hold_out(data, SPLIT_SEED)
        elif data.source == card.data:
            raise ZooError(
                f"{source} has changed since training, so its held-out part cannot be told. "
                "Give other --data, or --split all to score trained samples too."
            )
    elif split == "all" and len(data.splits) == 1:
        data = replace(data, splits={"all": data.split(data.held_out)})
    name = split or data.held_out
    note(f"Evaluating on {data.description}, split '{name}'.")
    data = conform(replace(data, splits={name: data.split(name)}), card.form)
    recipe = RECIPES.get(card.recipe or "")
    return recipe.align(data, classes) if recipe else data.relabelled(classes)
