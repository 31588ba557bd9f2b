"""Holding out a part of the data, so that errors are measured on samples never trained on."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from zoo.data.dataset import NO_CLASS, Dataset, Split
from zoo.errors import ZooError

HELD_OUT_SHARE = 0.2

Links = list[tuple[int, int]]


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
        _require_trained_classes(dataset)
        return dataset
    (samples,) = dataset.splits.values()
    groups = linked_samples(samples)
    held = np.isin(groups, _choose(groups, samples.y, np.random.default_rng(seed)))
    if not held.any():
        kind = "different samples" if samples.groups is None else "people"
        raise ZooError(
            f"{dataset.source} is too small to hold any of it out: a class needs at least two "
            f"{kind}. Add more, or split it into train and val yourself."
        )
    return replace(dataset, splits={"train": samples.take(~held), "val": samples.take(held)})


def same_pictures(x: np.ndarray) -> np.ndarray:
    """A number for each sample, shared by its copies, even those saved in another format."""
    return _connected(len(x), _copies(x))


def linked_samples(samples: Split) -> np.ndarray:
    """A number for each sample, shared by those that a person or a picture links."""
    people = [] if samples.groups is None else samples.groups.tolist()
    return _connected(len(samples), _copies(samples.x) + _repeats(people))


def _repeats(keys: Iterable[object]) -> Links:
    """Links from each row to the first one with its key. An empty key is an unknown one."""
    first: dict[object, int] = {}
    return [(row, first.setdefault(key, row)) for row, key in enumerate(keys) if key != ""]


def _copies(x: np.ndarray) -> Links:
    """Links between equal samples, and between pictures that differ only as compression does."""
    from scipy.spatial import KDTree

    links = _repeats(hashlib.sha256(sample.tobytes()).digest() for sample in x)
    if x.ndim != 4:
        return links
    rows = np.array([row for row, first in links if row == first])
    flat = x.reshape(len(x), -1)
    # Random projections keep distances roughly, so a picture's copies are its nearest neighbours.
    axes = np.random.default_rng(0).standard_normal((flat.shape[1], 8), np.float32)
    points = np.concatenate(
        [flat[part] @ axes for part in np.array_split(rows, len(rows) // 256 + 1)]
    )
    points /= np.sqrt(8 * flat.shape[1])
    distances, neighbours = KDTree(points).query(points, k=[2, 3, 4], distance_upper_bound=2)
    is_near = np.isfinite(distances)
    for a, b in zip(rows[is_near.nonzero()[0]], rows[neighbours[is_near]], strict=True):
        difference = np.abs(flat[a].astype(np.float32) - flat[b])
        if difference.max() <= 4 and difference.mean() < min(0.75, flat[a].std() / 30):
            links.append((a, b))
    return links


def _connected(count: int, links: Links) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def _require_trained_classes(dataset: Dataset) -> None:
    trained = set(dataset.train.y.tolist()) - {NO_CLASS}
    if len(trained) < 2:  # One hand teaches `palm` both; the trainer refuses it for other models.
        return
    for name, split in dataset.splits.items():
        if missing := sorted(set(split.y.tolist()) - trained - {NO_CLASS}):
            raise ZooError(
                f"{dataset.source} has the class '{dataset.classes[missing[0]]}' in {name} but "
                f"not in train, so the model would lack it. Add it to train, or remove it."
            )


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
