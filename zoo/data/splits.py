"""Holding out a part of the data, so that errors are measured on samples never trained on."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from zoo.data.dataset import Dataset, Split
from zoo.errors import ZooError

HELD_OUT_SHARE = 0.2


def hold_out(dataset: Dataset, seed: int) -> Dataset:
    """`dataset` with "train" and a held-out split: its own, or else a fifth of each class as "val".

    All samples of one person, and all copies of one picture, go to the same side.
    """
    if not {"train", "all"} & dataset.splits.keys():
        raise ZooError(
            f"{dataset.source} has no training samples, only {' and '.join(dataset.splits)}. "
            "Add a train split."
        )
    if len(dataset.splits) > 1:
        return dataset
    (samples,) = dataset.splits.values()
    groups = _groups(samples)
    held = np.isin(groups, _choose(groups, samples.y, np.random.default_rng(seed)))
    if not held.any():
        kind = "different samples" if samples.people is None else "people"
        raise ZooError(
            f"{dataset.source} is too small to hold any of it out: a class needs at least two "
            f"{kind}. Add more, or split it into train and val yourself."
        )
    return replace(dataset, splits={"train": samples.take(~held), "val": samples.take(held)})


def digests(x: np.ndarray) -> list[bytes]:
    """A short key for each sample, equal for equal samples."""
    return [hashlib.sha256(sample.tobytes()).digest() for sample in x]


def _groups(samples: Split) -> np.ndarray:
    """A number for each sample, shared by those that a person or a picture links."""
    from scipy.sparse import coo_array, csgraph

    count = len(samples)
    people = [""] * count if samples.people is None else samples.people.tolist()
    first: dict[object, int] = {}
    links = [
        (row, first.setdefault(key, row))
        for row, keys in enumerate(zip(digests(samples.x), people, strict=True))
        for key in keys
        if key != ""
    ]
    graph = coo_array((np.ones(len(links)), np.reshape(links, (-1, 2)).T), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def _choose(groups: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> list[int]:
    """Whole groups that hold about a fifth of each class, and never all of one."""
    members: dict[int, Counter[int]] = defaultdict(Counter)
    for group, label in zip(groups.tolist(), labels.tolist(), strict=True):
        members[group][label] += 1
    totals = Counter(labels.tolist())
    held: Counter[int] = Counter()
    chosen = set()

    def take(group: int) -> None:
        if all(held[label] + n < totals[label] for label, n in members[group].items()):
            held.update(members[group])
            chosen.add(group)

    order = rng.permutation(len(members)).tolist()
    for group in order:
        # Taken if it brings the held-out counts nearer to their shares, in squared distance.
        counts = members[group].items()
        if (
            sum(n * (held[label] + n / 2 - HELD_OUT_SHARE * totals[label]) for label, n in counts)
            < 0
        ):
            take(group)
    # A class that is too small for that still gives its smallest group.
    for group in sorted(order, key=lambda group: members[group].total()):
        if any(not held[label] for label in members[group]):
            take(group)
    return sorted(chosen)
