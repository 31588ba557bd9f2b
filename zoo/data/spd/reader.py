"""Data sets of SPD matrices, in the layouts that researchers keep them in."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zoo.console import note, track
from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.data.readers.arrays import MAX_CLASSES, as_labels, npz_arrays
from zoo.data.readers.imdb import SETS
from zoo.data.readers.layout import as_text, find_samples, natural
from zoo.data.spd.matrices import (
    SUFFIXES,
    as_spd,
    is_matrix,
    is_symmetric,
    read_array,
    variables,
)
from zoo.errors import ZooError
from zoo.files import MAX_BYTES
from zoo.matfile.reader import read_mat

_SPLIT_NAME = re.compile("train|test|(?<![a-z])val(?!ue)|(?<=idx)val", re.IGNORECASE)
_LABELS_NAME = re.compile("label|target|(?<![a-z])y(?![a-z])|^y(train|test|val)", re.IGNORECASE)


class _Sample(NamedTuple):
    """An array as it was stored. `place` tells the user where, and `file` is within the folder."""

    array: np.ndarray
    label: str
    place: str
    file: str | None = None


def read_spd(path: Path) -> Dataset:
    """The matrices, or the covariances of the recordings, in a folder or an `.npz` or `.mat`."""
    found = _read_folder(path) if path.is_dir() else _read_file(path)
    samples = [sample for split in found.values() for sample in split]
    first = samples[0]
    size = len(first.array)
    is_signal = 2 * sum(s.array.shape[0] != s.array.shape[1] for s in samples) > len(samples)
    classes = tuple(sorted({sample.label for sample in samples}, key=natural))
    if len(classes) > MAX_CLASSES or 8 * size**2 * len(samples) > MAX_BYTES:
        raise ZooError(
            f"{path} has {len(samples):,} samples of {size:,} rows in {len(classes):,} classes. "
            f"The limits are {MAX_BYTES // 2**30} GiB of matrices and {MAX_CLASSES:,} classes."
        )

    def matrix(sample: _Sample) -> np.ndarray:
        x = as_spd(sample.array, sample.place, is_signal)
        if len(x) != size:
            raise ZooError(
                f"{sample.place} has {len(x)} rows, but {first.place} has {size}. "
                "Give matrices of one size, or recordings as (channels, time)."
            )
        return x

    index = {name: label for label, name in enumerate(classes)}
    splits = {
        name: Split(
            np.stack([matrix(sample) for sample in split]),
            np.array([index[sample.label] for sample in split], np.int32),
            np.array([sample.file for sample in split]) if first.file else None,
        )
        for name, split in found.items()
    }
    if is_signal:
        note(f"Reading {path} as recordings of {size} channels, and taking their covariances.")
    form = InputForm("signal" if is_signal else "matrix", (size, size))
    source = path.resolve()
    kind = "recordings" if is_signal else "matrices"
    return Dataset(splits, classes, form, str(source), f"the {kind} in {as_text(source.name)}")


def _read_folder(root: Path) -> dict[str, list[_Sample]]:
    def after_underscore(stem: str) -> str | None:
        return stem.rpartition("_")[2] if "_" in stem else None

    return {
        name: [
            _Sample(read_array(path), label, str(path), as_text(path.relative_to(root).as_posix()))
            for path, label, _ in track(files, f"Reading {name}", len(files))
        ]
        for name, files in find_samples(root, SUFFIXES, after_underscore).items()
    }


def _read_file(path: Path) -> dict[str, list[_Sample]]:
    if path.suffix.lower() not in (".npz", ".mat"):
        raise ZooError(
            f"{path} is not a data set of matrices. Give --data a folder of .npy or .mat files, "
            "or one .npz or .mat file with matrices and labels."
        )
    content = dict(variables(read_mat(path) if path.suffix.lower() == ".mat" else npz_arrays(path)))
    stacks = {name: value for name, value in content.items() if _is_stack(value)}
    others = {name: value for name, value in content.items() if name not in stacks}
    if len(stacks) == 1 and not _split_of(_field(name := next(iter(stacks)))):
        unsplit = {key: value for key, value in others.items() if not _split_of(_field(key))}
        samples = _labelled(path, name, stacks[name], unsplit)
        parts = _split_rows(path, others, len(samples)) or {"all": range(len(samples))}
        return {split: [samples[row] for row in rows] for split, rows in parts.items()}
    by_split = {_split_of(name): name for name in stacks}
    if not stacks or "" in by_split or len(by_split) < len(stacks):
        raise ZooError(
            f"{path} holds {', '.join(stacks) or 'nothing'} of shape (N, n, n). Save one such "
            "array and its labels, or x_train, y_train, x_test and y_test."
        )
    if orphans := [name for name in others if _split_of(name) not in ("", *by_split)]:
        raise ZooError(f"{path} has {orphans[0]}, but no (N, n, n) array for that split. Add it.")
    return {
        split: _labelled(
            path, name, stacks[name], {k: v for k, v in others.items() if _split_of(k) == split}
        )
        for split, name in by_split.items()
    }


def _is_stack(value: Any) -> bool:
    """Whether it is an array of three dimensions, or a MATLAB cell of matrices."""
    if isinstance(value, list):
        return bool(value) and all(is_matrix(item) and item.ndim == 2 for item in value)
    return isinstance(value, np.ndarray) and value.ndim == 3 and value.size > 0


def _field(name: str) -> str:
    return name.rpartition(".")[2]


def _split_of(name: str) -> str:
    """The split that a variable's name speaks of, or ""."""
    match = _SPLIT_NAME.search(name)
    return match[0].lower() if match else ""


def _labelled(path: Path, name: str, stack: Any, others: dict[str, Any]) -> list[_Sample]:
    """The samples of a stack, whose sample axis comes first or last, with their labels."""
    counts = {len(stack)} if isinstance(stack, list) else {stack.shape[0], stack.shape[2]}
    columns = {key: column for key, value in others.items() if (column := _column(value)).size > 1}
    named = [key for key in columns if _LABELS_NAME.search(_field(key))]
    fitting = [key for key in named or columns if counts & set(columns[key].shape)]
    if len(fitting) != 1:
        raise ZooError(
            f"{path} needs exactly one label for each sample of {name}, in a variable called "
            f"labels or y. It holds {', '.join(others) or 'nothing else'}."
        )
    labels = as_labels(columns[fitting[0]], path)
    if not isinstance(stack, list) and _samples_come_last(stack, len(labels)):
        stack = np.moveaxis(stack, 2, 0)
    if len(stack) != len(labels) or not is_matrix(stack[0]):
        raise ZooError(f"{path} has {len(labels)} labels, but not as many matrices in {name}.")
    return [
        _Sample(array, str(label), f"Sample {row + 1} of {len(labels)} in {name} of {path}")
        for row, (array, label) in enumerate(zip(stack, labels, strict=True))
    ]


def _column(value: Any) -> np.ndarray:
    """A variable as an array of numbers or names; an empty one if it is neither."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return np.array([item.rstrip() for item in value])
    return value if isinstance(value, np.ndarray) else np.empty(0)


def _samples_come_last(stack: np.ndarray, count: int) -> bool:
    if len(stack) != count or stack.shape[2] != count:
        return stack.shape[2] == count
    return sum(map(is_symmetric, stack.T)) > sum(map(is_symmetric, stack))


def _split_rows(path: Path, others: dict[str, Any], count: int) -> dict[str, Sequence[int]]:
    """Each split's rows, from index vectors, masks, or MatConvNet's `set` of 1, 2 and 3."""
    given: dict[str, np.ndarray] = {}
    for name, value in others.items():
        field, vector = _field(name), _column(value).ravel()
        if vector.dtype.kind not in "buif" or not vector.size:
            continue
        if field == "set" and len(vector) == count:
            given |= {split: vector == code for split, code in SETS.items() if code in vector}
        elif _split_of(field) and (vector.size > 1 or re.search("idx|ind", field, re.IGNORECASE)):
            if _split_of(field) in given:
                raise ZooError(f"{path} has more than one {_split_of(field)} index. Keep one.")
            given[_split_of(field)] = vector
    masks = {s for s, v in given.items() if len(v) == count and np.isin(v, (0, 1)).all()}
    indices = [given[split] for split in given.keys() - masks]
    # MATLAB counts from 1 and NumPy from 0, but either's indices turn up in the other's files.
    from_one = path.suffix.lower() == ".mat" or any(count in vector for vector in indices)
    first = int(from_one and not any(0 in vector for vector in indices))
    rows = {
        split: np.flatnonzero(vector) if split in masks else vector.astype(np.float64) - first
        for split, vector in given.items()
    }
    used = np.concatenate([[], *rows.values()])
    if not np.isin(used, np.arange(count)).all() or len(np.unique(used)) < len(used):
        raise ZooError(
            f"{path} has index vectors that overlap or are not among its {count} samples. "
            "Name each sample once at most."
        )
    if rows and ("train" not in rows or len(rows) == 1):
        rows["test" if "train" in rows else "train"] = np.setdiff1d(np.arange(count), used)
    return {split: part.astype(int).tolist() for split, part in rows.items() if len(part)}
