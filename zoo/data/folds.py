"""Dealing samples into folds, for cross-validation."""

import warnings
from dataclasses import replace

import numpy as np

from zoo.console import note
from zoo.data.dataset import Dataset, Split, joined
from zoo.data.identity import linked_samples
from zoo.errors import ZooError


def pooled(data: Dataset) -> Dataset:
    """`data` with train and val joined as "train". A test split stays apart, for `zoo-eval`."""
    parts = [split for name, split in data.splits.items() if name != "test"]
    if not parts:
        raise ZooError(f"{data.source} has no training samples, only test. Add a train split.")
    splits = {"train": joined(parts)}
    if "test" in data.splits:
        note("The test split is in no fold and is not trained on. zoo-eval scores it.")
        splits["test"] = data.split("test")
    return replace(data, splits=splits)


def fold_numbers(samples: Split, count: int, source: str) -> np.ndarray:
    """Each sample's fold. Folds share the classes evenly, and keep groups and copies together."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    groups = linked_samples(samples)
    distinct = len(np.unique(groups))
    if min(distinct, int(np.unique_counts(samples.y).counts.max())) < count:
        kind = "different samples of a class" if samples.groups is None else "groups"
        raise ZooError(f"{source} has too few {kind} for {count} folds. Give fewer --folds.")
    if distinct == len(samples):  # The splitter by groups is slow for so many.
        splitter = StratifiedKFold(count, shuffle=True, random_state=0)
    else:
        splitter = StratifiedGroupKFold(count)
    numbers = np.empty(len(samples), int)
    with warnings.catch_warnings(action="ignore"):  # A class may have fewer samples than folds.
        for fold, (_, rows) in enumerate(splitter.split(samples.y, samples.y, groups)):
            numbers[rows] = fold
    return numbers
