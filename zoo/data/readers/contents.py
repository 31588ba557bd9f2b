"""What a folder holds: files of arrays, tables that list its samples, or class folders."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from zoo.console import note, quiet
from zoo.data.readers import arrays
from zoo.data.readers.columns import Request, could_be_classes, is_same_partition, joined_columns
from zoo.data.readers.folders import PLACES, read_folder
from zoo.data.readers.layout import Listing, few, list_folder, stem_of, suffix_of
from zoo.data.readers.names import SPLIT_NAMES, is_called, is_emnist, is_group_name, split_in
from zoo.data.readers.pixel_rows import pixel_rows
from zoo.data.readers.sheets import TABLE_SUFFIXES, read_sheet
from zoo.data.readers.tables import FileFinder, Table, open_table, read_tables
from zoo.data.readers.variables import read_variables
from zoo.data.samples import UNSPLIT, Kind, Samples
from zoo.errors import ZooError

_MOST_FILES = 12
"""A folder with more tables or arrays has one for each sample, and none for them all."""
_LEAST_LISTED = 0.1
"""A table that lists a smaller share of a folder's files is about something else."""


def read_contents(root: Path, kind: Kind, request: Request) -> Samples:
    """The samples of a folder, by whichever of its contents says what they are."""
    if idx := arrays.idx_files(root):
        samples = read_variables(arrays.idx_arrays(idx), kind, request, is_matlab=False)
        return replace(samples, transposed=any(map(is_emnist, idx.values())))
    listing = list_folder(root, kind.suffixes)
    if variables := _arrays_in(listing):
        return read_variables(variables, kind, request, is_matlab=False)
    finder = FileFinder(root, kind.suffixes, listing)
    if not (tables := _tables_in(listing, finder, request)):
        return read_folder(listing, kind, request)

    is_column = request.label and (
        request.label not in PLACES or any(request.label in table.columns for table in tables)
    )
    own_group = request.group if request.group in PLACES or not request.group_name else None
    by_folder = None
    if not is_column:
        with suppress(*(() if request.label else (ZooError,))):
            by_folder = read_folder(listing, kind, replace(request, group=own_group))
    if by_folder is None or len(set(by_folder.labels.tolist()) - {""}) < 2:
        samples = read_tables(tables, finder, kind, request)
        if tables[0].has_files and (unlisted := len(listing.files) - len(samples)) > 0:
            note(f"{unlisted:,} more files of {request.source} are in no table, and are not used.")
        return samples
    if not tables[0].has_files:
        note(f"Not used, as there are class folders: {few([table.path.name for table in tables])}.")
        return by_folder
    return _with_tables(by_folder, tables, finder, kind, request)


def _with_tables(
    by_folder: Samples, tables: list[Table], finder: FileFinder, kind: Kind, request: Request
) -> Samples:
    """Class folders, with the groups and splits of tables that do not contradict them."""
    marked = [t._replace(columns=t.columns | {"folder": t.inputs}) for t in tables]
    group = None if request.group in PLACES else request.group
    with quiet():
        listed = read_tables(marked, finder, kind, Request(request.source, "folder", group))
    assert listed.names is not None and by_folder.names is not None
    row_of = {name: row for row, name in enumerate(listed.names.tolist())}
    rows = np.array([row_of.get(name, -1) for name in by_folder.names.tolist()])
    in_both, names = (rows >= 0) & (by_folder.labels != ""), few([t.path.name for t in tables])

    columns = joined_columns([t.columns for t in tables], [len(t.inputs) for t in tables])
    rivals = {
        name: is_same_partition(column[rows[in_both]], by_folder.labels[in_both])
        for name, column in columns.items()
        if could_be_classes(column)
        and not (is_group_name(name) or is_called(name, SPLIT_NAMES) or name == request.group)
    }
    if rivals and not any(rivals.values()) and not request.label:
        raise ZooError(
            f"The labels of {request.source} could be its folders' names or a column of {names} "
            f"({few(list(rivals), 20)}). Give --label folder, or --label and the column's name."
        )
    if listed.groups is not None and request.group not in PLACES:
        groups = np.where(rows >= 0, listed.groups[rows], "")
        by_folder = replace(
            by_folder, groups=groups, groups_from=f"{listed.groups_from} of {names}"
        )
    if (by_folder.splits == UNSPLIT).all() and (listed.splits != UNSPLIT).any():
        note(f"The splits are those of {names}.")
        by_folder = replace(by_folder, splits=np.where(rows >= 0, listed.splits[rows], ""))
    return by_folder


def _tables_in(listing: Listing, finder: FileFinder, request: Request) -> list[Table]:
    """The tables of samples nearest the top of a folder."""
    faults = []
    for depth in (1, 2, 3):
        named = [parts for parts in listing.others if len(parts) == depth and _is_table(parts[-1])]
        tables = []
        for parts in named if len(named) <= _MOST_FILES else []:
            try:
                table = open_table(listing.root.joinpath(*parts), finder, request.label)
            except ZooError as error:
                faults.append(error)
                continue
            # A table with a confidence holds a model's answers, as those that we write do.
            if table and "confidence" not in table.columns:
                tables.append(table)
        of_splits = [table for table in tables if split_in(table.path.stem).split]
        used = of_splits if len(of_splits) > 1 else tables
        if sum(len(table.inputs) for table in used) < _LEAST_LISTED * len(listing.files):
            used = []
        if unused := {table.path.name for table in tables} - {table.path.name for table in used}:
            note(f"Not used from {request.source}: {few(sorted(unused))}.")
        if faults and (used or not listing.files):
            raise faults[0]
        if used:
            return used
    for fault in faults:
        note(f"Not used: {fault}")
    return []


def _is_table(name: str) -> bool:
    # Kaggle's example answers are made up, and "~$" marks Excel's lock on an open file.
    if "submission" in name.lower() or name.startswith("~$"):
        return False
    is_list = suffix_of(name) == ".txt" and split_in(stem_of(name)).is_plain
    return is_list or suffix_of(name) in TABLE_SUFFIXES


def _arrays_in(listing: Listing) -> dict[str, Any]:
    """Where inputs and labels have a file each, as X.npy and y.npy do, those arrays by role."""
    everything = [*listing.files, *listing.others]
    names = [
        p[0] for p in everything if len(p) == 1 and suffix_of(p[0]) in (".npy", ".npz", ".csv")
    ]
    if len(names) > _MOST_FILES or not set(listing.files) <= {(name,) for name in names}:
        return {}
    files: dict[str, list[str]] = {}
    for name in names:
        split, rest = split_in(re.sub(r"\d+x\d+", "", stem_of(name)))
        role = "y" if {"y", "label", "labels", "target", "targets"} & set(rest) else None
        role = role or next(filter(is_group_name, rest), None)
        role = role or ("x" if {"x", "images", "imgs", "data"} & set(rest) else stem_of(name))
        files.setdefault(f"{role}_{split}".rstrip("_"), []).append(name)
    if not any(re.fullmatch("y(_.*)?", key) for key in files) or len(files) < 2:
        return {}
    if twice := [found for found in files.values() if len(found) > 1]:
        raise ZooError(f"{listing.root} has both {' and '.join(twice[0][:2])}. Keep one of them.")
    note(f"Reading {few([f'{found[0]} as {key}' for key, found in files.items()], _MOST_FILES)}.")
    return {key: _array_of(listing.root / name) for key, (name,) in files.items()}


def _array_of(path: Path) -> Any:
    if path.suffix.lower() == ".npy":
        return arrays.npy_array(path)
    if path.suffix.lower() == ".npz":
        content = arrays.npz_arrays(path)
        return content.popitem()[1] if len(content) == 1 else content
    sheet = read_sheet(path)
    if len(sheet.first) > 1:
        return (pixel_rows(sheet) or [None])[0]
    column = sheet.column(0, has_header=False)
    # A header is a first cell that is no number, and that no other row repeats.
    return column[1:] if not column[0].isdecimal() and column[0] not in column[1:] else column
