"""Samples that a table lists: by the names of their files, or as rows of pixels."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zoo.data.readers.columns import Columns, Request, from_columns, joined_columns, row_numbers
from zoo.data.readers.layout import Listing, Parts, as_text, few, list_folder, stem_of, suffix_of
from zoo.data.readers.names import is_emnist, split_in, words
from zoo.data.readers.pixel_rows import pixel_rows
from zoo.data.readers.sheets import Sheet, read_sheet
from zoo.data.samples import UNSPLIT, Kind, Samples
from zoo.errors import ZooError

_FILE_WORDS = re.compile(r"(image|img|file|photo|picture|path|f)(name|path|file|id)?s?|id|name")
_TRIED_ROWS = 50


class Table(NamedTuple):
    """A table's (N, H, W, C) pictures or the N cells that name its files, and its other columns."""

    path: Path
    inputs: np.ndarray
    columns: Columns

    @property
    def has_files(self) -> bool:
        return self.inputs.ndim == 1


class FileFinder:
    """Finds the file that a cell means, though it may lack its folder or its extension."""

    def __init__(self, root: Path, suffixes: Collection[str], listing: Listing | None) -> None:
        self.root, self.suffixes, self._listing = os.fspath(root.absolute()), suffixes, listing

    def find(self, cell: str, *hints: str) -> list[Parts]:
        """The files that fit best. `hints` are splits or folders that tell namesakes apart."""
        wanted = tuple(part for part in re.split(r"[/\\]", cell) if part not in ("", "."))
        if not wanted:
            return []
        is_whole = suffix_of(wanted[-1]) in self.suffixes
        if is_whole and os.path.isfile(os.path.join(self.root, cell)):  # noqa: PTH113, PTH118
            return [(cell,) if cell[0] == "/" else wanted]
        found = self._by_stem.get((stem_of(wanted[-1]) if is_whole else wanted[-1]).casefold(), [])
        if len(found) < 2:
            return found

        def fit(parts: Parts) -> tuple[int, int, bool]:
            folders = [as_text(name).casefold() for name in parts[-2::-1]]
            shared = os.path.commonprefix([folders, [part.casefold() for part in wanted[-2::-1]]])  # noqa: RUF071
            said = {*folders, *(split_in(name).split for name in parts[:-1])} - {""}
            return (
                len(shared),
                sum(hint.casefold() in said for hint in hints),
                parts[-1] == wanted[-1],
            )

        fits = list(map(fit, found))
        best = max(fits)
        return [parts for parts, one in zip(found, fits, strict=True) if one == best]

    def knows(self, cell: str) -> bool:
        return bool(self.find(cell))

    @cached_property
    def _by_stem(self) -> dict[str, list[Parts]]:
        index = defaultdict(list)
        for parts in (self._listing or list_folder(Path(self.root), self.suffixes)).files:
            index[stem_of(as_text(parts[-1])).casefold()].append(parts)
        return index


def open_table(path: Path, finder: FileFinder, label: str | None) -> Table | None:
    """The table in a file, or None if it has neither pixels nor names of files that exist."""
    sheet = read_sheet(path)
    if pixels := pixel_rows(sheet, label):
        return Table(path, *pixels)
    if (place := _file_column(sheet, finder)) is None:
        return None
    first = sheet.first[place]
    has_header = not finder.knows(first) and suffix_of(first) not in finder.suffixes
    names = sheet.first if has_header else [str(at + 1) for at in range(len(sheet.first))]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise ZooError(f"{path} has two columns called '{twice[0]}'. Rename one.")
    columns = {
        name or str(at + 1): sheet.column(at, has_header)
        for at, name in enumerate(names)
        if at != place and (name or at)  # A first column with no name numbers the rows.
    }
    return Table(
        path, sheet.column(place, has_header, as_typed=True), _without_one_hot(columns, label)
    )


def read_tables(tables: list[Table], finder: FileFinder, kind: Kind, request: Request) -> Samples:
    """The samples of one table, or of one for each split."""
    names = [table.path.name for table in tables]
    counts, splits = [len(table.inputs) for table in tables], None
    said = [split_in(table.path.stem).split for table in tables]
    if len(tables) > 1:
        if len(set(said) - {""}) < len(said) or len({t.inputs.shape[1:] for t in tables}) > 1:
            raise ZooError(f"{request.source} has several tables: {few(names)}. Give --data one.")
        splits = np.repeat(said, counts)
    inputs = np.concatenate([table.inputs for table in tables])
    columns = joined_columns([table.columns for table in tables], counts)
    samples = from_columns(inputs, columns, request, "column", splits)
    labelled = np.unique(np.repeat(names, counts)[samples.labels != ""]).tolist() or names
    labels_from = f"{samples.labels_from} of {few(labelled)}"
    samples = replace(samples, labels_from=labels_from, numbers=row_numbers(counts))
    if tables[0].has_files:
        return _with_files(samples, finder, said[0], request)
    if not kind.is_stack(inputs):
        raise ZooError(f"{request.source} holds pictures, but the model takes {kind.expected}.")
    return replace(samples, transposed=is_emnist(tables[0].path))


def _file_column(sheet: Sheet, finder: FileFinder) -> int | None:
    """The column whose cells name files. Small numbers may do so by chance, as 1 names 1.jpg."""
    scores = {}
    for place, name in enumerate(sheet.first):
        column = sheet.column(place, has_header=False, as_typed=True)
        tried = column[:: len(column) // _TRIED_ROWS + 1].tolist()
        if 2 * len(set(tried)) <= len(tried):
            continue
        with_suffix = sum(suffix_of(cell) in finder.suffixes for cell in tried)
        is_named = any(map(_FILE_WORDS.fullmatch, words(name)))
        scores[place] = (2 * with_suffix >= len(tried), is_named, tried)
    for place in sorted(scores, key=lambda place: scores[place][:2], reverse=True):
        tried = scores[place][2]
        if 2 * sum(map(finder.knows, tried)) >= len(tried):
            return place
    return None


def _without_one_hot(columns: Columns, label: str | None) -> Columns:
    """A column of 0 and 1 for each class, with one 1 in each row, becomes a column "class"."""
    flags = [name for name, column in columns.items() if np.isin(column, ("0", "1")).all()]
    ones = np.array([columns[name] == "1" for name in flags])
    if label in flags or len(flags) < 2 or (ones.sum(axis=0) != 1).any():
        return columns
    others = {name: column for name, column in columns.items() if name not in flags}
    return {"class": np.array(flags)[ones.argmax(axis=0)]} | others


def _with_files(samples: Samples, finder: FileFinder, split: str, request: Request) -> Samples:
    """`samples` with paths in place of cells. A file that is missing is left for the reading."""
    files = []
    rows = zip(
        samples.inputs.tolist(), samples.splits.tolist(), samples.labels.tolist(), strict=True
    )
    for cell, own_split, label in rows:
        found = finder.find(cell, split if own_split == UNSPLIT else own_split, label)
        if len(found) > 1:
            raise ZooError(
                f"In {request.source}, '{cell}' could be {' or '.join(map('/'.join, found[:3]))}. "
                "Write the files' folders and extensions in the table."
            )
        files.append(found[0] if found else (cell or "(no name)",))
    names = ["/".join(parts) for parts in files]
    splits = samples.splits
    if (splits == UNSPLIT).all():  # The files may lie in a folder for each split.
        of_folder = {folder: _split_of_folder(folder) for folder in {parts[:-1] for parts in files}}
        if "train" in of_folder.values() and len(set(of_folder.values()) - {""}) > 1:
            splits = np.array([of_folder[parts[:-1]] for parts in files])
    paths = [os.path.join(finder.root, name) for name in names]  # noqa: PTH118
    return replace(samples, inputs=paths, splits=splits, names=np.array(list(map(as_text, names))))


def _split_of_folder(folder: Parts) -> str:
    return next((said.split for said in map(split_in, folder) if said.is_plain), "")
