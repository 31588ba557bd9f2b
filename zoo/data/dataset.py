"""The one type that every source of data is read into."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from zoo.data.form import InputForm
from zoo.errors import ZooError, unknown

MAX_CLASSES = 100_000
NO_CLASS = -1
"""The label of a training sample that shows none of the classes. Error rates leave it out."""

Rows = np.ndarray | slice | np.integer
"""A choice of samples: indices, a mask or a slice; or one index."""

_COLUMNS = ("y", "names", "groups", "paths", "identities", "numbers")


def batch_slices(count: int, shape: Sequence[int], values: int = 2**18) -> Iterator[slice]:
    """Cut `count` inputs of `shape` into batches of about `values` numbers, but at least 8."""
    size = max(values // math.prod(shape), 8)
    return (slice(start, start + size) for start in range(0, count, size))


@dataclass(frozen=True)
class Split:
    """N labelled samples, as a view by index of an array that may be larger than memory.

    store:   (M, ...) inputs, perhaps memory-mapped and shared with other splits. Pictures are
             (H, W, C) upright pixels in 0..255, uint8 if they came as 8 bits.
    y:       (N,) int32 indices into the data set's classes.
    names:   (N,) file names relative to the data folder, if the samples were files.
    groups:  (N,) the person or session of each sample, or "" where that is not known.
    rows:    (N,) the samples' places in `store`. None means all of it, in order.
    targets: further things to learn, by name. Each is an (M, ...) array beside `store`.
    paths:   (N,) absolute paths, if the samples were files.
    identities: (N,) what recognises each sample as it was read, and its copies: see `identity.py`.
    numbers: (N,) each sample's row in the user's own array or table, counted from 0.
    """

    store: np.ndarray
    y: np.ndarray
    names: np.ndarray | None = None
    groups: np.ndarray | None = None
    rows: np.ndarray | None = None
    targets: Mapping[str, np.ndarray] = field(default_factory=dict)
    paths: np.ndarray | None = None
    identities: np.ndarray | None = None
    numbers: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return self.store.shape[1:]

    @property
    def x(self) -> np.ndarray:
        """All inputs as one array. That may be a copy, so prefer `batches` for pictures."""
        return self.inputs(slice(None))

    def inputs(self, rows: Rows) -> np.ndarray:
        return self._gather(self.store, rows)

    def batch(self, rows: Rows) -> dict[str, np.ndarray]:
        """Some samples as a training step takes them: "inputs", "labels" and each named target."""
        targets = {name: self._gather(target, rows) for name, target in self.targets.items()}
        return {"inputs": self.inputs(rows), "labels": self.y[rows], **targets}

    def batches(self, values: int = 2**18) -> Iterator[np.ndarray]:
        """The inputs in order, about `values` numbers at a time."""
        return map(self.inputs, batch_slices(len(self), self.shape, values))

    def take(self, rows: Rows) -> Split:
        """Some of the samples. No input is copied."""
        places = np.arange(len(self)) if self.rows is None else self.rows
        columns = {name: getattr(self, name) for name in _COLUMNS}
        taken = {name: column[rows] for name, column in columns.items() if column is not None}
        return replace(self, rows=places[rows], **taken)

    def balanced(self) -> Split:
        """These samples, with those of a rare class repeated to half the mean class's count."""
        labels, counts = np.unique(self.y, return_counts=True)
        repeats = np.maximum(np.round(counts.mean() / 2 / counts), 1).astype(int)
        return self.take(np.arange(len(self)).repeat(repeats[np.searchsorted(labels, self.y)]))

    def map(self, function: Callable[[np.ndarray], np.ndarray], values: int = 2**18) -> Split:
        """The same samples, with `function` applied to their inputs one batch at a time."""
        store = None
        for rows in list(batch_slices(len(self), self.shape, values)) or [slice(0)]:
            result = function(self.inputs(rows))
            if store is None:
                store = np.empty((len(self), *result.shape[1:]), result.dtype)
            store[rows] = result
        assert store is not None
        targets = {name: self._gather(target, slice(None)) for name, target in self.targets.items()}
        return replace(self, store=store, rows=None, targets=targets)

    def _gather(self, array: np.ndarray, rows: Rows) -> np.ndarray:
        return np.asarray(array)[rows if self.rows is None else self.rows[rows]]


def joined(splits: Sequence[Split]) -> Split:
    """Several splits as one. The inputs are copied only if they are not views of one array."""
    first = splits[0]
    parts = {name: [getattr(split, name) for split in splits] for name in _COLUMNS}
    columns = {
        name: None if any(part is None for part in column) else np.concatenate(column)
        for name, column in parts.items()
    }
    if all(split.store is first.store for split in splits):
        rows = np.concatenate([split.take(slice(None)).rows for split in splits])
        return replace(first, rows=rows, **columns)  # type: ignore[arg-type]
    batches = [split.batch(slice(None)) for split in splits]
    whole = {key: np.concatenate([b[key] for b in batches]) for key in ("inputs", *first.targets)}
    return replace(first, store=whole.pop("inputs"), rows=None, targets=whole, **columns)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Dataset:
    """Labelled samples, and all that a model's card needs to know about them.

    splits:      some of "train", "val" and "test"; or "all" alone, if the source has no splits.
    source:      what errors call it: a bundled set's name or an absolute path, as `--data` takes.
    description: what to call it in a sentence, after "trained on".
    """

    splits: dict[str, Split]
    classes: tuple[str, ...]
    form: InputForm
    source: str
    description: str

    @property
    def train(self) -> Split:
        return self.split("train")

    @property
    def held_out(self) -> str:
        """The name of the split that errors are reported on."""
        return next(name for name in ("val", "test", "all", "train") if name in self.splits)

    def split(self, name: str) -> Split:
        if name not in self.splits:
            raise unknown("split", name, self.splits)
        return self.splits[name]

    def relabelled(self, classes: Sequence[str]) -> Dataset:
        """The same samples with labels that index `classes`, matched by name in any case."""
        exact = {name: position for position, name in enumerate(classes)}
        folded = {name.casefold(): position for name, position in exact.items()}
        index = {name: exact.get(name, folded.get(name.casefold())) for name in self.classes}
        present = {label for split in self.splits.values() for label in np.unique(split.y).tolist()}
        for label in sorted(present - {NO_CLASS}):
            if index[self.classes[label]] is None:
                raise ZooError(
                    f"{self.source} has the class '{self.classes[label]}', which the model lacks. "
                    f"Its classes are {', '.join(classes)}."
                )
        # NO_CLASS is -1, so it indexes the extra entry at the end, and stays as it is.
        new = np.array([*(index[name] or 0 for name in self.classes), NO_CLASS], np.int32)
        splits = {name: replace(split, y=new[split.y]) for name, split in self.splits.items()}
        return replace(self, splits=splits, classes=tuple(classes))
