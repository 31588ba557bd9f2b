"""`zoo.evaluate`: how well a model, or an ensemble of them, does on labelled data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoo.data.dataset import NO_CLASS, Split
from zoo.data.sources import Source, load_dataset
from zoo.errors import UsageError, ZooError
from zoo.inference.classifier import Classifier
from zoo.inference.opening import open_model
from zoo.inference.results import Evaluation
from zoo.inference.selection import select
from zoo.inference.verdicts import LOW_CONFIDENCE, because, beyond_confidence, first_reasons

if TYPE_CHECKING:
    import keras


def evaluate(
    *models: str | Path | Classifier | keras.Model,
    data: Source | None = None,
    split: str | None = None,
    label: str | None = None,
    group: str | None = None,
    pretrained: bool = False,
) -> Evaluation:
    """Score a model, or the average of several.

    models:     `.keras` files, run folders, recipes' names, or models that are open already.
    data:       a path, or `(x, y)` in memory. Without it, the data that the model was trained on.
    split:      "train", "val", "test" or "all". Without it, the part that training held out.
                Samples that a model was trained on are left out, except from "train" and "all".
    label:      the column or variable that holds the labels, where the data has several.
    group:      the one that says which samples belong together, or "none".
    pretrained: for names, use the shipped weights even if there are runs.
    """
    if not models:
        raise UsageError("Name at least one model to evaluate.")
    labelled = None if data is None else partial(load_dataset, data, label=label, group=group)
    members = [open_model(model, pretrained=pretrained, labelled=labelled) for model in models]
    first = members[0]
    for member in members:
        if sorted(member.card.classes) != sorted(first.card.classes):
            raise ZooError(f"{first.name} and {member.name} have different classes.")
    chosen = select(members, data, split, label, group)
    results = [
        replace(score(one, samples, chosen.split, first), left_out=chosen.left_out)
        for one, samples in zip(members, chosen.samples, strict=True)
    ]
    return results[0] if len(results) == 1 else _ensemble(results, first.card.unsure_below)


def score(
    classifier: Classifier, samples: Split, split: str, labelled_as: Classifier | None = None
) -> Evaluation:
    """The classifier's answers on those samples that have a class.

    The labels index its own classes, or else those of `labelled_as`.
    """
    classes = classifier.card.classes
    samples = samples.take(samples.y != NO_CLASS)
    if labelled_as:  # Each model is judged in its own order of classes, which settles its ties.
        samples = replace(samples, y=_order(labelled_as.card.classes, classes)[samples.y])
    return Evaluation(classifier.name, split, classes, samples, *classifier.verdicts_of(samples))


def _ensemble(members: list[Evaluation], unsure_below: float) -> Evaluation:
    first = members[0]
    orders = [_order(first.classes, member.classes) for member in members]
    pairs = list(zip(members, orders, strict=True))
    if not all(np.array_equal(member.data.y, order[first.data.y]) for member, order in pairs):
        raise ZooError("These models do not read the same samples there. Evaluate them apart.")
    mean = np.mean([member.probabilities[:, order] for member, order in pairs], axis=0)
    # The mean has a confidence of its own. Any other doubt of a member's is the ensemble's too.
    doubts = [beyond_confidence(one.reasons) for one in members]
    reasons = first_reasons(*doubts, because(LOW_CONFIDENCE, mean.max(axis=1) < unsure_below))
    return replace(
        first, model="ensemble", probabilities=mean, reasons=reasons, members=tuple(members)
    )


def _order(names: Sequence[str], within: Sequence[str]) -> np.ndarray:
    places = {name: place for place, name in enumerate(within)}
    return np.array([places[name] for name in names])
