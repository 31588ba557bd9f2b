"""The table of samples that every reader gives, and what a kind of input adds to the readers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from zoo.data.dataset import Dataset
from zoo.data.form import InputForm

UNSPLIT = "all"
"""The split of every sample of a source that has no splits."""


@dataclass(frozen=True)
class Samples:
    """A row for each sample, as the source has it. `rules.py` makes a data set of it.

    inputs:     N paths of files, or N arrays as they were stored.
    labels:     (N,) class names, with "" where there is none.
    splits:     (N,) "train", "val" or "test", with "" where there is none; or all `UNSPLIT`.
    groups:     (N,) the person or session, with "" where that is not known; or None.
    names:      (N,) for files, their paths within the data's folder. None for arrays.
    numbers:    (N,) each sample's row in its own array or table. None if they count from 0 to N.
    classes:    the classes in order, if the source lists them.
    transposed: whether the source is known to store each picture with its axes swapped.
    form:       what the source itself says about its inputs, such as their channels' names.

    `labels_from`, `groups_from` and `inputs_from` say where those were found, for messages.
    """

    inputs: Any
    labels: np.ndarray
    splits: np.ndarray
    labels_from: str
    groups: np.ndarray | None = None
    groups_from: str = ""
    inputs_from: str = ""
    names: np.ndarray | None = None
    classes: tuple[str, ...] = ()
    transposed: bool = False
    form: InputForm | None = None
    numbers: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def row_numbers(self) -> np.ndarray:
        return np.arange(len(self)) if self.numbers is None else self.numbers

    def take(self, rows: np.ndarray) -> Samples:
        """The samples at some indices."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        is_array = isinstance(self.inputs, np.ndarray)
        return replace(
            self,
            inputs=self.inputs[rows] if is_array else [self.inputs[row] for row in rows],
            labels=self.labels[rows],
            splits=self.splits[rows],
            groups=None if self.groups is None else self.groups[rows],
            names=None if self.names is None else self.names[rows],
            numbers=self.row_numbers[rows],
        )


@dataclass(frozen=True)
class Inputs:
    """The inputs of a table of samples, as a model takes them.

    store:      (M, ...) the inputs that could be read, in order. It may be memory-mapped.
    errors:     why each of the others could not, by its row in the table.
    identities: (M,) as `identity.identify` gives them, if they are known already.
    """

    store: np.ndarray
    form: InputForm
    errors: Mapping[int, str] = field(default_factory=dict)
    identities: np.ndarray | None = None


class Named(NamedTuple):
    """What a naming convention says about each file. Either part may be unknown."""

    labels: list[str] | None = None
    people: list[str] | None = None
    labels_from: str = "the file names"


class Kind(ABC):
    """Pictures, or matrices: all that the readers need to know about what they are reading."""

    suffixes: ClassVar[Collection[str]]
    """The files that are samples."""
    expected: ClassVar[str]
    """What an array of samples looks like, for messages."""
    labels_in_names: ClassVar[bool] = False
    """Whether files outside class folders take their labels from their names without `--label`."""

    def by_convention(self, files: Sequence[tuple[str, ...]]) -> Named:
        """What a field's own way of naming says of these paths, which are given in parts."""
        return Named()

    def by_index(self, path: Path, variables: dict[str, Any]) -> Samples | None:
        """The files that a `.mat` file lists, if it is a field's own kind of index."""
        return None

    def own_format(
        self, source: object, form: InputForm, label: str | None, group: str | None
    ) -> Samples | None:
        """The samples, if the source is in a format that only this kind has."""
        return None

    def from_digits(self, digits: Dataset) -> Dataset:
        """The bundled digits as samples of this kind."""
        return digits

    @abstractmethod
    def is_stack(self, value: object) -> bool:
        """Whether a variable could hold many samples."""

    @abstractmethod
    def samples_first(self, stack: np.ndarray, count: int, name: str, is_matlab: bool) -> Any:
        """The variable `name`, which has `count` samples along its first or its last axis."""

    @abstractmethod
    def read(self, samples: Samples, form: InputForm, source: str) -> Inputs:
        """The samples' inputs. Files are read as `form`, and arrays keep their own shape."""
