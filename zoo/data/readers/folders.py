"""A folder of pictures as a data set."""

import os
from pathlib import Path

import numpy as np

from zoo.console import note, track
from zoo.data.dataset import Dataset, Split
from zoo.data.form import InputForm
from zoo.data.images.decode import IMAGE_SUFFIXES
from zoo.data.parallel import read_files
from zoo.data.readers.layout import Sample, as_text, class_names, counted, few, find_samples
from zoo.data.splits import same_pictures
from zoo.errors import ZooError

_MOST_NAMED = 20


def read_folder(root: Path, form: InputForm) -> Dataset:
    """The pictures under `root` in `form`. Unreadable ones are named and left out."""
    found = find_samples(root, IMAGE_SUFFIXES)
    listed = [(name, sample) for name, samples in found.items() for sample in samples]
    x, rows = _read_all([os.fspath(sample.path) for _, sample in listed], form)
    if not rows:
        raise ZooError(f"No picture in {root} can be read. Copy the folder again.")
    readable: dict[str, list[Sample]] = {}
    for name, sample in (listed[row] for row in rows):
        readable.setdefault(name, []).append(sample)

    classes = class_names(readable)
    labels = {name: label for label, name in enumerate(classes)}
    depth = len(root.parts)
    splits, start = {}, 0
    for name, samples in readable.items():
        people = [sample.person or "" for sample in samples]
        splits[name] = Split(
            x[start : start + len(samples)],
            np.array([labels[sample.label] for sample in samples], np.int32),
            np.array([as_text("/".join(sample.path.parts[depth:])) for sample in samples]),
            np.array(people) if any(people) else None,
        )
        start += len(samples)
    if "train" in splits and len(splits) > 1:
        splits = _without_leaks(splits, same_pictures(x))
    source = root.resolve()
    return Dataset(splits, classes, form, str(source), f"the pictures in {as_text(source.name)}")


def _read_all(paths: list[str], form: InputForm) -> tuple[np.ndarray, list[int]]:
    """The readable pictures in one array, and their positions in `paths`."""
    x: np.ndarray = np.zeros((len(paths), *form.shape), np.uint8)
    rows: list[int] = []
    errors = []
    for row, result in enumerate(track(read_files(paths, form), "Reading pictures", len(paths))):
        if isinstance(result, ZooError):
            errors.append(result)
            continue
        if result.dtype.itemsize > x.dtype.itemsize:
            x = x.astype(result.dtype)
        x[len(rows)] = result
        rows.append(row)
    for error in errors[:_MOST_NAMED]:
        note(str(error))
    if errors:
        note(f"Left out {counted(errors, 'unreadable file')} of {len(paths):,}.")
    return x[: len(rows)], rows


def _without_leaks(splits: dict[str, Split], pictures: np.ndarray) -> dict[str, Split]:
    """`splits` without the held-out copies of training pictures. Shared people are reported."""
    ends = np.cumsum([len(split) for split in splits.values()])
    ids = dict(zip(splits, np.split(pictures, ends[:-1]), strict=True))
    train = splits["train"]
    kept = {"train": train}
    for name in sorted(splits.keys() - {"train"}, reverse=True):
        split, is_copy = splits[name], np.isin(ids[name], ids["train"])
        if copies := _values(split.take(is_copy).names):
            note(f"Left out of {name} {counted(copies, 'picture')} also in train: {few(copies)}.")
            split = split.take(~is_copy)
        if people := sorted(set(_values(split.groups)) & set(_values(train.groups))):
            note(
                f"The same people are in train and {name}, which flatters the error rate: "
                f"{few(people)}. Put all files in one folder to have them split by person."
            )
        if len(split):
            kept[name] = split
    return kept


def _values(column: np.ndarray | None) -> list[str]:
    return [] if column is None else [value for value in column.tolist() if value]
