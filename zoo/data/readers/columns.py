"""Which of a table's columns, or of a file's variables, are the labels, groups and splits."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from zoo.console import note
from zoo.data.readers.layout import few
from zoo.data.readers.names import (
    GROUP_NAMES,
    LABEL_NAMES,
    SPLIT_NAMES,
    is_called,
    is_group_name,
    split_in,
    words,
)
from zoo.data.samples import UNSPLIT, Samples
from zoo.errors import ZooError, unknown

NO_GROUPS = "none"
SET_CODES = {"train": 1, "val": 2, "test": 3}
"""MatConvNet's numbers for the splits."""

Columns = dict[str, np.ndarray]
"""(N,) texts by name, with "" where a value is missing."""


@dataclass(frozen=True)
class Request:
    """What the user asked for: `--data` as messages call it, `--label` and `--group`."""

    source: str
    label: str | None = None
    group: str | None = None

    @property
    def group_name(self) -> str | None:
        """The name that `--group` gives, if it gives one."""
        return None if (self.group or NO_GROUPS).lower() == NO_GROUPS else self.group


def from_columns(
    inputs: Any,
    columns: Columns,
    request: Request,
    noun: str,
    splits: np.ndarray | None = None,
    unused: Iterable[str] = (),
) -> Samples:
    """Samples with the labels, groups and splits that `columns` hold. The rest are named.

    noun:   what to call a column in a message.
    splits: each sample's split, if something other than a column has settled that.
    unused: the names of whatever else the source holds.
    """
    left = dict(columns)
    label = find_name(request.label, left, noun) if request.label else None
    group = find_name(request.group_name, left, noun) if request.group_name else None
    free = [name for name in left if name not in (label, group)]
    if splits is None and (named := [name for name in free if is_called(name, SPLIT_NAMES)]):
        splits = _as_splits(left.pop(named[0]), f"the {noun} '{named[0]}' of {request.source}")
    if splits is None and (flags := [name for name in free if _is_flag(name, left[name])]):
        splits = _from_flags({name: left.pop(name) for name in flags})
    if not label:
        options = {name: left[name] for name in free if name in left}
        label = _label_column(options, request.source, noun)
    labels = left.pop(label)
    if not request.group:
        group = _group_column(left)
    if rest := [*(name for name in left if name != group), *unused]:
        note(f"Not used from {request.source}: {few(rest, 20)}.")
    return Samples(
        inputs,
        labels,
        np.full(len(labels), UNSPLIT) if splits is None else splits,
        labels_from=f"the {noun} '{label}'",
        groups=columns[group] if group else None,
        groups_from=f"the {noun} '{group}'",
    )


def find_name(asked: str, names: Collection[str], noun: str) -> str:
    """The one of `names` that the user means. "y" also means "y_train", and "s.y"."""
    for spelling in (str, words, lambda name: split_in(name.rpartition(".")[2]).rest):
        if len(found := [name for name in names if spelling(name) == spelling(asked)]) == 1:
            return found[0]
    raise unknown(noun, asked, names)


def row_numbers(counts: list[int]) -> np.ndarray:
    """Each sample's row in its own part, for parts of these lengths that have been joined."""
    return np.concatenate([np.arange(count) for count in counts])


def joined_columns(parts: list[Columns], counts: list[int]) -> Columns:
    """The columns of several splits, end to end. "y_train" and "y_test" become one."""
    names: dict[tuple[str, ...], str] = {}
    pieces: dict[str, dict[int, np.ndarray]] = {}
    for place, part in enumerate(parts):
        for name, column in part.items():
            key = words(name) if len(parts) == 1 else split_in(name).rest
            pieces.setdefault(names.setdefault(key, name), {})[place] = column
    return {
        name: np.concatenate([found.get(place, np.full(n, "")) for place, n in enumerate(counts)])
        for name, found in pieces.items()
    }


def _label_column(columns: Columns, source: str, noun: str) -> str:
    """The one that is called so, or else the only one that could be the labels."""
    if {"x", "y"} <= {name.lower() for name in columns}:  # Those are a point's coordinates.
        columns = {name: column for name, column in columns.items() if len(name) > 1}
    options = [name for name in columns if any(is_called(name, kind) for kind in LABEL_NAMES)]
    options = options or [name for name in columns if {"label", "labels"} & set(words(name))]
    if not options:
        options = [name for name in columns if not is_group_name(name)]
        options = [n for n in options if 1 < _distinct(columns[n]) < len(columns[n])] or options
        options = [n for n in options if not {"id", "index", "idx", "fold"} & set(words(n))]
    if not options:
        others = f", only {few(list(columns), 20)}" if columns else ""
        remedy = f", or name the {noun} to learn with --label" if columns else ""
        raise ZooError(
            f"{source} has no {noun} with one label for each sample{others}. "
            f"Add one called 'label'{remedy}."
        )
    if not all(is_same_partition(columns[options[0]], columns[name]) for name in options[1:]):
        shown = [f"{name} (such as {columns[name][0]})" for name in options]
        raise ZooError(
            f"The labels of {source} could be any of {few(shown, 20)}. "
            f"Name the {noun} with --label."
        )
    # Of a class's number and its name, the name is the more useful.
    return min(options, key=lambda name: str(columns[name][0]).isdecimal())


def _group_column(columns: Columns) -> str | None:
    for options in GROUP_NAMES:
        for name, column in columns.items():
            if is_called(name, options) and _distinct(column) > 1:
                return name
    return None


def _as_splits(column: np.ndarray, place: str) -> np.ndarray:
    """Split names from words, or from the codes 1, 2 and 3. A 0 could be train, or unused."""
    values, which = np.unique(column, return_inverse=True)
    codes = {str(code): split for split, code in SET_CODES.items()}
    splits = [codes.get(value) or split_in(value).split for value in values.tolist()]
    if odd := [value for value, split in zip(values, splits, strict=True) if value and not split]:
        raise ZooError(
            f"In {place}, {few(odd)} is not a split. "
            "Write train, val and test there, or 1, 2 and 3; or rename it if it is something else."
        )
    return np.array(splits)[which] if any(splits) else np.full(len(column), UNSPLIT)


def _is_flag(name: str, column: np.ndarray) -> bool:
    """Whether a column such as "is_test" marks a split. "is_valid" may be about quality."""
    said = split_in(name)
    if not said.split or not set(said.rest) <= {"is"} or "valid" in words(name):
        return False
    return set(np.strings.lower(column).tolist()) <= {"0", "1", "false", "true"}


def _from_flags(flags: Columns) -> np.ndarray:
    """Each sample's split. One with no flag is in train, or in test if only train is flagged."""
    names = [split_in(name).split for name in flags]
    marks = [np.isin(np.strings.lower(column), ("1", "true")) for column in flags.values()]
    return np.select(marks, names, "train" if "train" not in names else "test" * (len(names) == 1))


def could_be_classes(column: np.ndarray) -> bool:
    """Whether the values repeat as classes do, unlike a counter or a constant."""
    return 1 < _distinct(column) <= len(column) / 2


def is_same_partition(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two columns sort the samples alike, whatever they call the classes."""
    pairs = set(zip(first.tolist(), second.tolist(), strict=True))
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})


def _distinct(column: np.ndarray) -> int:
    return len(set(column.tolist()) - {""})
