"""The one type that every source of data is read into."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zoo.data.form import InputForm
from zoo.errors import ZooError, unknown

NO_CLASS = -1
"""The label of a training sample that shows none of the classes. Error rates leave it out."""


@dataclass(frozen=True)
class Split:
    """Samples and their labels.

    x:      (N, H, W, C) upright pixels in 0..255, uint8 if they came as 8 bits; or (N, n, n).
    y:      (N,) int32 indices into the data set's classes.
    names:  (N,) file names relative to the data folder, if the samples were files.
    people: (N,) who each sample shows, if known. No person is on both sides of a split.
    """

    x: np.ndarray
    y: np.ndarray
    names: np.ndarray | None = None
    people: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> Split:
        """The samples at `rows`: indices, a mask or a slice."""
        columns = {name: column[rows] for name, column in vars(self).items() if column is not None}
        return Split(**columns)


@dataclass(frozen=True)
class Dataset:
    """Labelled samples, and all that a model's card needs to know about them.

    splits:      some of "train", "val" and "test"; or "all" alone, if the source has no splits.
    source:      what `--data` takes to read it again: a bundled set's name or an absolute path.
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
        """The same samples with labels that index `classes`, matched by name."""
        index = {name: position for position, name in enumerate(classes)}
        present = {label for split in self.splits.values() for label in np.unique(split.y).tolist()}
        for label in sorted(present - {NO_CLASS}):
            if self.classes[label] not in index:
                raise ZooError(
                    f"{self.source} has the class '{self.classes[label]}', which the model lacks. "
                    f"Its classes are {', '.join(classes)}."
                )
        # The entry at the end is the one that NO_CLASS indexes.
        new = np.array([*(index.get(name, NO_CLASS) for name in self.classes), NO_CLASS], np.int32)
        splits = {name: replace(split, y=new[split.y]) for name, split in self.splits.items()}
        return replace(self, splits=splits, classes=tuple(classes))

    def fingerprint(self) -> str:
        """A hash of the samples, labels and classes, the same wherever they are stored."""
        digest = hashlib.sha256(ascii(self.classes).encode())
        for _, split in sorted(self.splits.items()):
            digest.update(np.ascontiguousarray(split.x).data)
            digest.update(np.ascontiguousarray(split.y).data)
        return digest.hexdigest()
