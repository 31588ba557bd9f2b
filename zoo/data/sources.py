"""From what `--data` names to the reader that understands it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.dataset import Dataset
from zoo.data.form import InputForm
from zoo.data.methods import kind_of
from zoo.data.readers import arrays
from zoo.data.readers.columns import Request, from_columns
from zoo.data.readers.contents import read_contents
from zoo.data.readers.sheets import TABLE_SUFFIXES
from zoo.data.readers.tables import FileFinder, open_table, read_tables
from zoo.data.readers.variables import as_column, read_variables
from zoo.data.rules import as_dataset
from zoo.data.samples import Kind, Samples
from zoo.errors import UsageError, ZooError

Source = str | Path | tuple
"""A bundled set's name, a path, or arrays as (x, y) or (x, y, groups)."""

BUNDLED = ("mnist", "drawn-hands")
IN_MEMORY = "the given arrays"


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
    kind = kind_of(form)
    if (samples := kind.own_format(source, form, label, group)) is None:
        samples = read_samples(source, kind, label, group)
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
        return read_contents(path, kind, request)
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
