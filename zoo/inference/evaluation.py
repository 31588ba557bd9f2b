"""`zoo.evaluate`: how well a model, or an ensemble of them, does on labelled data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoo import runs
from zoo.console import note
from zoo.data.dataset import NO_CLASS, Dataset, Split
from zoo.data.images.conform import conform
from zoo.data.sources import SPLIT_SEED, Source, load_dataset
from zoo.data.splits import hold_out
from zoo.errors import UsageError, ZooError
from zoo.inference.classifier import Classifier
from zoo.inference.opening import open_model
from zoo.inference.results import Evaluation
from zoo.inference.verdicts import LOW_CONFIDENCE, because, beyond_confidence, first_reasons
from zoo.recipes import recipe_of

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
    job = runs.job_of(first.path)
    if data is None:
        if not (data := job.data if job else first.card.data):
            raise UsageError(f"{first.name} does not name its data. Give it with --data.")
        if job:
            label, group = label or job.label, group or job.group
    by_form = {member.card.form: member for member in reversed(members)}
    sets = {
        form: _read_for(member, data, split, label, group, first.card.classes)
        for form, member in by_form.items()
    }
    split = split or sets[first.card.form].held_out
    results = [score(one, sets[one.card.form].split(split), split, first) for one in members]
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


def _read_for(
    model: Classifier,
    source: Source,
    split: str | None,
    label: str | None,
    group: str | None,
    classes: Sequence[str],
) -> Dataset:
    card, job = model.card, runs.job_of(model.path)
    data = load_dataset(source, card.form, label, group, needs_train=split == "train")
    if len(data.splits) == 1 and split != "all":
        # Data that training had to split is split again, so that no trained sample is scored.
        if split not in (None, *data.splits) or data.fingerprint() == card.fingerprint:
            data = hold_out(data, SPLIT_SEED)
        elif data.source == (job.data if job else card.data):
            raise ZooError(
                f"{source} has changed since training, so its held-out part cannot be told. "
                "Give other --data, or --split all to score trained samples too."
            )
    elif split == "all" and len(data.splits) == 1:
        data = replace(data, splits={"all": data.split(data.held_out)})
    name = split or data.held_out
    note(f"Evaluating on {data.description}, split '{name}'.")
    data = conform(replace(data, splits={name: data.split(name)}), card.form)
    recipe = recipe_of(card)
    return recipe.align(data, classes) if recipe else data.relabelled(classes)
