"""From what `--data` names to the reader that understands it."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo.console import note, quiet
from zoo.data.dataset import Dataset
from zoo.data.form import InputForm
from zoo.data.methods import kind_of
from zoo.data.readers import arrays
from zoo.data.readers.columns import Request, from_columns, is_same_partition
from zoo.data.readers.folders import PLACES, read_folder
from zoo.data.readers.layout import Listing, list_folder, suffix_of
from zoo.data.readers.sheets import TABLE_SUFFIXES
from zoo.data.readers.tables import FileFinder, Table, open_table, read_tables
from zoo.data.readers.variables import as_column, read_variables
from zoo.data.rules import as_dataset
from zoo.data.samples import UNSPLIT, Kind, Samples
from zoo.errors import UsageError, ZooError

Source = str | Path | tuple
"""A bundled set's name, a path, or arrays as (x, y) or (x, y, groups)."""

BUNDLED = ("mnist", "drawn-hands")
IN_MEMORY = "the given arrays"

_MOST_TABLES = 12
"""A folder with more keeps one for each sample, and none that lists them all."""


def load_dataset(
    source: Source,
    form: InputForm,
    label: str | None = None,
    group: str | None = None,
    needs_train: bool = True,
) -> Dataset:
    """Read a bundled set by name, a file or folder, or arrays. Files are read as `form`.

    label, group: the column or variable that holds these, as `--label` and `--group` name it.
    needs_train:  if not, a bundled set that has to be computed leaves its training split empty.
    """
    if isinstance(source, str) and source in BUNDLED:
        if label or Request(source, label, group).group_name:
            raise UsageError(f"{source} has no columns to name. Leave out --label and --group.")
        return _bundled(source, form, needs_train)
    samples = read_samples(source, kind_of(form), label, group)
    return as_dataset(samples, form, name_of(source))


def name_of(source: Source) -> str:
    """What a data set's `source` is for anything but a bundled set."""
    return str(Path(source).resolve()) if isinstance(source, str | os.PathLike) else IN_MEMORY


def read_samples(source: Source, kind: Kind, label: str | None, group: str | None) -> Samples:
    """The table of samples of anything but a bundled set. No sample's file is opened yet."""
    if not isinstance(source, str | os.PathLike):
        return _from_memory(source, kind, Request(IN_MEMORY, label, group))
    path, request = Path(source), Request(str(source), label, group)
    if not path.exists():
        raise ZooError(f"There is no file or folder {source}. Give --data a path, or mnist.")
    if path.is_dir():
        return _from_folder(path, kind, request)
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return read_variables(arrays.npz_arrays(path), kind, request, is_matlab=False)
    if suffix == ".mat":
        from zoo.data.readers.imdb import find_imdbs, read_imdb
        from zoo.matfile.reader import read_mat

        variables = read_mat(path)
        if ".jpg" in kind.suffixes and find_imdbs(variables):
            if label or request.group_name:
                raise UsageError(f"{path} is an imdb, so leave out --label and --group.")
            return read_imdb(path, variables)
        if (listed := kind.by_index(path, variables)) is not None:
            if label or request.group_name:
                raise UsageError(f"{path} is an index file, so leave out --label and --group.")
            return listed
        return read_variables(variables, kind, request, is_matlab=True)
    if suffix in TABLE_SUFFIXES | {".txt"}:
        finder = FileFinder(path.parent, kind.suffixes, None)
        if not (table := open_table(path, finder, label)):
            raise ZooError(
                f"{path} has neither rows of pixels nor a column that names files under "
                f"{path.parent}. If the files lie elsewhere, give --data a folder that holds both."
            )
        return read_tables([table], finder, kind, request)
    raise ZooError(
        f"{path} is not a data set. Give --data a folder, a CSV or Excel table, "
        "or an .npz or .mat file."
    )


def _bundled(name: str, form: InputForm, needs_train: bool) -> Dataset:
    if name == "drawn-hands":
        from zoo.data.hands.drawn import drawn_hands

        return drawn_hands(form, needs_train)
    digits = arrays.read_mnist()
    if not needs_train:
        digits.splits["train"] = digits.train.take(slice(0))
    return kind_of(form).from_digits(digits)


def _from_folder(root: Path, kind: Kind, request: Request) -> Samples:
    """By its IDX files, by the tables in it, or by its subfolders."""
    if idx := arrays.idx_files(root):
        samples = read_variables(arrays.idx_arrays(idx), kind, request, is_matlab=False)
        return replace(samples, transposed=any(map(arrays.is_emnist, idx.values())))
    listing = list_folder(root, kind.suffixes)
    finder = FileFinder(root, kind.suffixes, listing)
    tables, faults = _tables_in(listing, finder, request)
    by_place = request.label in PLACES and not any(request.label in t.columns for t in tables)
    if not tables or by_place:
        for fault in faults:
            note(f"Not used: {fault}")
        return read_folder(listing, kind, request)
    by_folder = None
    if not request.label:
        with suppress(ZooError), quiet():
            by_folder = read_folder(listing, kind, Request(request.source))
    if by_folder is None or len(set(by_folder.labels.tolist()) - {""}) < 2:
        return read_tables(tables, finder, kind, request)

    # There are class folders too. A table that agrees with them may add groups and splits.
    by_table = None
    with suppress(ZooError), quiet():
        by_table = read_tables(tables, finder, kind, request)
    if by_table is not None and not _agree(by_table, by_folder):
        raise ZooError(
            f"The labels of {request.source} could be its folders' names or "
            f"{by_table.labels_from}. Give --label folder, or --label and that column's name."
        )
    if by_table is not None and len(by_table) >= (by_folder.labels != "").sum():
        adds_splits = (by_table.splits != UNSPLIT).any() and (by_folder.splits == UNSPLIT).all()
        if adds_splits or by_table.groups is not None:
            return read_tables(tables, finder, kind, request)
    note(f"Not used, as the folders give the classes: {', '.join(t.path.name for t in tables)}.")
    return read_folder(listing, kind, request)


def _tables_in(
    listing: Listing, finder: FileFinder, request: Request
) -> tuple[list[Table], list[ZooError]]:
    """The tables of samples nearest the top of a folder, and why others could not be read."""
    faults = []
    for depth in (1, 2, 3):
        paths = [
            listing.root.joinpath(*parts)
            for parts in listing.others
            if len(parts) == depth and suffix_of(parts[-1]) in TABLE_SUFFIXES
            # Kaggle's example answers are made up, and "~$" marks Excel's lock on an open file.
            if "submission" not in parts[-1].lower() and not parts[-1].startswith("~$")
        ]
        tables = []
        for path in paths if len(paths) <= _MOST_TABLES else []:
            try:
                table = open_table(path, finder, request.label)
            except ZooError as error:
                faults.append(error)
                continue
            # A table with a confidence holds a model's answers, as those that we write do.
            if table and "confidence" not in table.columns:
                tables.append(table)
        if tables and faults:
            raise faults[0]
        if tables:
            return tables, []
    return [], faults


def _agree(by_table: Samples, by_folder: Samples) -> bool:
    """Whether a table sorts its files as their folders do."""
    if by_table.names is None or by_folder.names is None:
        return False
    in_folder = dict(zip(by_folder.names.tolist(), by_folder.labels.tolist(), strict=True))
    labels = np.array([in_folder.get(name, "") for name in by_table.names.tolist()])
    both = (labels != "") & (by_table.labels != "")
    return is_same_partition(labels[both], by_table.labels[both])


def _from_memory(data: Any, kind: Kind, request: Request) -> Samples:
    if not isinstance(data, tuple | list) or len(data) not in (2, 3):
        raise UsageError("Give data as a path, as (x, y), or as (x, y, groups).")
    x, *rest = map(_plain, data)
    columns = {}
    for name, value in zip(("y", "groups"), rest, strict=False):
        if value is None and name == "groups":
            continue
        if (column := as_column(value, len(x), name)) is None:
            raise ZooError(
                f"x has {len(x):,} samples, so {name} needs as many whole numbers or names, "
                f"but its shape is {np.shape(value)}."
            )
        columns[name] = column
    samples = replace(from_columns(x, columns, request, "array"), inputs_from="x")
    if isinstance(x, np.ndarray) and x.dtype.kind == "U":
        paths = [os.path.abspath(path) for path in x.tolist()]  # noqa: PTH100
        return replace(samples, inputs=paths, names=x)
    if not kind.is_stack(x):
        raise ZooError(f"x holds something else where {kind.expected} belong.")
    return samples


def _plain(value: Any) -> Any:
    """An array of numbers or texts; or a list, if the items are pictures or arrays themselves."""
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind not in "OT":
        return np.atleast_1d(array)
    if value is None or not hasattr(value, "__iter__"):
        return value if value is None else np.array([value])
    items = list(np.asarray(value) if hasattr(value, "__array__") else value)
    items = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    if any(hasattr(item, "getpixel") for item in items):
        return items
    if len({np.shape(item) for item in items}) > 1:
        return [np.asarray(item) for item in items]
    # A missing label, None or NaN among texts, becomes "".
    is_text = any(isinstance(item, str) for item in items)
    return np.array([item if not is_text or isinstance(item, str) else "" for item in items])
