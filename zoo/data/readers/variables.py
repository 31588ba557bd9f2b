"""Samples among named arrays: those of an `.npz` or `.mat` file, IDX files, or a Python call."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from zoo.data.readers.columns import Columns, Request, from_columns, joined_columns, row_numbers
from zoo.data.readers.layout import few
from zoo.data.readers.names import LABEL_NAMES, is_called, split_in, words
from zoo.data.samples import Kind, Samples
from zoo.errors import ZooError
from zoo.matfile.values import flattened

_INPUT_NAMES = "x|data|image|fea"
_INDEX_WORDS = {"idx", "ind", "index", "indices", "inds"}

Variables = dict[str, Any]


def read_variables(content: Variables, kind: Kind, request: Request, is_matlab: bool) -> Samples:
    """One array of samples, perhaps with split indices beside it; or an array for each split."""
    variables = dict(flattened(content))
    stacks = _stacks(variables, kind, request)
    inputs, parts, used = [], [], set(stacks.values())
    for split, name in stacks.items():
        beside = {
            key: value
            for key, value in variables.items()
            if key not in stacks.values() and _split_of(key, stacks) == split
        }
        count = _count(variables[name], name, beside, request)
        stack = variables[name]
        is_array = isinstance(stack, np.ndarray)
        inputs.append(kind.samples_first(stack, count, name, is_matlab) if is_array else stack)
        columns = {key: as_column(value, count, key) for key, value in beside.items()}
        parts.append({key: column for key, column in columns.items() if column is not None})
        used |= parts[-1].keys()

    counts, rows = [len(part) for part in inputs], None
    splits = None if "" in stacks else np.repeat(list(stacks), counts)
    if splits is None and (indices := _index_vectors(variables, stacks[""])):
        rows, splits = _split_by_index(indices, counts[0], request.source, is_matlab)
        parts = [{key: column for key, column in parts[0].items() if key not in indices}]
        used |= indices.keys()
    unused = [name for name in variables if name not in used]
    columns_of_all: Columns = joined_columns(parts, counts)
    samples = from_columns(_joined(inputs), columns_of_all, request, "variable", splits, unused)
    samples = replace(
        samples, inputs_from=" and ".join(stacks.values()), numbers=row_numbers(counts)
    )
    return samples if rows is None else samples.take(rows)


def as_column(value: Any, count: int, name: str) -> np.ndarray | None:
    """`count` texts from whole numbers, names, one-hot rows or MNE's events; otherwise None."""
    column = _as_array(value)
    if column.ndim == 2 and 1 in column.shape and column.size == count:
        column = column.ravel()
    if column.ndim == 2 and column.dtype.kind in "buif":
        column = column if len(column) == count else column.T
        if np.isin(column, (0, 1)).all() and (column.sum(axis=1) == 1).all():
            column = column.argmax(axis=1)
        elif column.shape[1] == 3 and (is_called(name, "event") or _are_events(column)):
            column = column[:, 2]
    if column.shape != (count,):
        return None
    if column.dtype.kind in "buif":
        is_whole = (np.abs(column) < 2.0**53).all() and (column == np.round(column)).all()
        values, which = np.unique(column, return_inverse=True)
        return np.array([str(int(value)) for value in values])[which] if is_whole else None
    if column.dtype.kind == "S":
        return np.strings.decode(column, "utf-8", "replace")
    return column if column.dtype.kind == "U" else None


def _are_events(rows: np.ndarray) -> bool:
    """MNE's rows are (time, previous value, event), in the order of time."""
    return bool(np.mean(rows[1:, 0] > rows[:-1, 0]) > 0.9)


def _as_array(value: Any) -> np.ndarray:
    """A variable as an array of numbers or names; an empty one if it is neither."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return np.array([item.rstrip() for item in value])  # MATLAB pads rows of text.
    if isinstance(value, list) and all(getattr(item, "size", 0) == 1 for item in value):
        return np.array([item.item() for item in value])
    return value if isinstance(value, np.ndarray) else np.empty(0)


def _is_labels(name: str, request: Request) -> bool:
    if request.label:
        return split_in(name).rest[-len(words(request.label)) :] == split_in(request.label).rest
    return any(is_called(name, options) for options in LABEL_NAMES)


def _stacks(variables: Variables, kind: Kind, request: Request) -> dict[str, str]:
    """The name of each split's array of samples. The split is "" if there is one array for all."""
    found = [
        name
        for name, value in variables.items()
        if kind.is_stack(value) and not _is_labels(name, request)
    ]
    named = [name for name in found if is_called(name, _INPUT_NAMES)]
    # An array of a further split is never passed over, whatever it is called.
    covered = {"", *(split_in(name).split for name in named)} if named else set()
    found = [name for name in found if name in named or split_in(name).split not in covered]
    stacks = {split_in(name).split: name for name in found}
    if "" in stacks and len(stacks) > 1 and "train" not in stacks:
        stacks["train"] = stacks.pop("")  # X beside X_test.
    if not found or len(stacks) < len(found) or ("" in stacks and len(stacks) > 1):
        raise ZooError(
            f"{request.source} holds {few(found) or 'nothing'} where {kind.expected} belong. "
            "Save one such array as x and its labels as y, or x_train, y_train, x_test and y_test."
        )
    for name in variables:
        if _is_labels(name, request) and _split_of(name, stacks) not in ("", *stacks):
            raise ZooError(f"{request.source} has {name}, but no samples for that split. Add them.")
    return dict(sorted(stacks.items(), key=lambda item: item[0] != "train"))


def _split_of(name: str, stacks: dict[str, str]) -> str:
    """The split that a variable belongs to: the one in its name, or that of a plain "X"."""
    said = split_in(name).split
    if "" in stacks:
        return said if any(is_called(name, options) for options in LABEL_NAMES) else ""
    return said or next((split for split, x in stacks.items() if not split_in(x).split), "")


def _count(stack: Any, name: str, beside: Variables, request: Request) -> int:
    """How many samples a stack holds. They run along its first or last axis, as its labels say."""
    ends = [len(stack)]
    # Two equal axes at the end are the sides of square samples.
    if isinstance(stack, np.ndarray) and stack.shape[-1] != stack.shape[-2]:
        ends.append(stack.shape[-1])
    labels = [key for key in beside if _is_labels(key, request)]
    for key in labels or beside:
        for count in ends:
            if as_column(beside[key], count, key) is not None:
                return count
    if not labels:
        return ends[0]
    shape = _as_array(beside[labels[0]]).shape
    if set(ends).isdisjoint(shape):
        raise ZooError(
            f"{request.source} has {ends[0]:,} samples in {name} but {max(shape, default=1):,} "
            f"labels in {labels[0]}. Give one label for each."
        )
    raise ZooError(
        f"{request.source} has labels that are not whole numbers, names or one-hot rows, "
        f"in {labels[0]}. Give one class for each sample."
    )


def _joined(stacks: list[Any]) -> Any:
    if len(stacks) == 1:
        return stacks[0]
    if all(isinstance(x, np.ndarray) and x.shape[1:] == stacks[0].shape[1:] for x in stacks):
        return np.concatenate(stacks)
    return [sample for stack in stacks for sample in stack]


def _index_vectors(variables: Variables, stack: str) -> dict[str, np.ndarray]:
    """The index vectors and masks of the splits, by name."""
    names = {name: split_in(name.rpartition(".")[2]) for name in variables if name != stack}
    found = {}
    for name, said in names.items():
        vector = _as_array(variables[name]).ravel()
        is_index = bool(_INDEX_WORDS.intersection(said.rest))
        # "valid" also means "of good quality", so it is a split only beside its twin for train.
        if re.search("valid(?!ation)", name.lower()) and ("train", said.rest) not in names.values():
            continue
        is_whole = vector.dtype.kind in "buif" and (vector == np.round(vector * 1)).all()
        if said.split and is_whole and vector.size >= (1 if is_index else 2):
            found[name] = vector
    return found


def _split_by_index(
    vectors: dict[str, np.ndarray], count: int, source: str, is_matlab: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The samples' order as the vectors list them, and each sample's split in its old place."""
    given = {split_in(name.rpartition(".")[2]).split: vector for name, vector in vectors.items()}
    if len(given) < len(vectors):
        raise ZooError(f"{source} has several indices of one split: {few([*vectors])}. Keep one.")
    masks = {s for s, v in given.items() if len(v) == count and np.isin(v, (0, 1)).all()}
    indices = [given[split] for split in given.keys() - masks]
    # MATLAB counts from 1 and NumPy from 0, but either's indices turn up in the other's files.
    from_one = is_matlab or any(count in vector for vector in indices)
    first = int(from_one and not any(0 in vector for vector in indices))
    rows = {
        split: np.flatnonzero(vector) if split in masks else vector.astype(np.float64) - first
        for split, vector in given.items()
    }
    used = np.concatenate(list(rows.values()))
    if not np.isin(used, np.arange(count)).all() or len(np.unique(used)) < len(used):
        raise ZooError(
            f"{source} has index vectors that overlap or are not among its {count} samples. "
            "Name each sample once at most."
        )
    rest = "train" if "train" not in rows else "test" if len(rows) == 1 else ""
    rows[rest] = np.setdiff1d(np.arange(count), used)
    order = np.concatenate(list(rows.values())).astype(int)
    splits = np.repeat(list(rows), [len(part) for part in rows.values()])
    return order, splits[np.argsort(order)]
