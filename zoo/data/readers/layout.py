"""Finding the files of a folder, and naming them in messages."""

import os
import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from zoo import runs
from zoo.console import note
from zoo.data.images.decode import IMAGE_SUFFIXES
from zoo.errors import ZooError

EXPECTED_LAYOUT = (
    "Expected a folder for each of two or more classes, as in DATA/CLASS/FILE, "
    "or DATA/train/CLASS/FILE and DATA/val/CLASS/FILE."
)
MAX_DEPTH = 32

# How a picture with a wrong extension starts. Not TIFF: so do the raw twins of a camera's JPEGs.
_PICTURE = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|....ftyphei|BM....\0{4}|P5\n", re.DOTALL)
_JUNK = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", runs.DECODED.name}
_NUMBER = re.compile("([0-9]+)")

Parts = tuple[str, ...]
"""A path within a folder, in its parts."""


class Listing(NamedTuple):
    """The files under `root`: those that could be samples, in natural order, and the others."""

    root: Path
    files: list[Parts]
    others: list[Parts]

    def paths(self, files: Sequence[Parts]) -> list[str]:
        """Absolute paths, which stay right if the caller changes its folder."""
        root = os.fspath(self.root.absolute())
        return [os.sep.join((root, *parts)) for parts in files]  # noqa: PTH118


def image_files(folder: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    """The files at any depth of `folder`, in natural order, without hidden files and junk."""
    return [folder.joinpath(*parts) for parts in list_folder(folder, suffixes).files]


def list_folder(root: Path, suffixes: Collection[str]) -> Listing:
    """Links are followed, but each folder is listed once, under its shortest path."""
    real = root.resolve()
    listed = set(map(os.fspath, real.parents))
    files: list[Parts] = []
    others: list[Parts] = []
    level: list[tuple[Parts, str]] = [((), os.fspath(root))]
    for _ in range(MAX_DEPTH + 1):
        below = []
        for parts, folder in sorted(level, key=lambda one: (Path(one[1]).is_symlink(), one[0])):
            if (target := os.path.realpath(folder)) in listed:
                note(f"{folder} is skipped: it links to {target}, and each file is read once.")
                continue
            listed.add(target)
            for entry in _entries(folder):
                # A broken link counts as a file, so that it is reported. A pipe would block.
                is_broken = entry.is_symlink() and not os.path.exists(entry)  # noqa: PTH110
                if is_broken or entry.is_file():
                    is_sample = suffix_of(entry.name) in suffixes
                    is_sample = is_sample or (".jpg" in suffixes and _is_picture(entry))
                    (files if is_sample else others).append((*parts, entry.name))
                elif entry.is_dir():
                    below.append(((*parts, entry.name), entry.path))
        if not (level := below):
            key = cache(natural)
            files.sort(key=lambda parts: tuple(map(key, parts)))
            return Listing(root, files, sorted(others))
    raise ZooError(f"{root} has folders more than {MAX_DEPTH} deep. Move the files nearer the top.")


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower() if "." in name else ""


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10 and ignores letter case, the same in every locale."""
    pieces = _NUMBER.split(name.casefold())
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, name


def as_text(name: str) -> str:
    """A file's name as valid text, with accents spelled one way whichever system wrote them."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def counted(items: Collection[object], noun: str) -> str:
    return f"{len(items):,} {noun}{'' if len(items) == 1 else 's'}"


def few(names: Sequence[str], limit: int = 5) -> str:
    """The first of `names`, for a note."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """What a folder holds, but for junk. A run's folder holds nothing: it may lie in the data."""
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise ZooError(f"{folder} cannot be listed: {error.strerror}.") from error
    if any(entry.name == runs.SETTINGS for entry in entries):
        with suppress(OSError):
            if b'"data_fingerprint"' in Path(folder, runs.SETTINGS).read_bytes():
                return []
    return [one for one in entries if one.name[0] != "." and one.name.lower() not in _JUNK]


def _is_picture(entry: os.DirEntry[str]) -> bool:
    try:
        with Path(entry).open("rb") as file:
            return bool(_PICTURE.match(file.read(12)))
    except OSError:
        return False
