"""Which files of a folder are samples, and what their places and names say about them."""

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from zoo.console import note
from zoo.data.images.decode import IMAGE_SUFFIXES
from zoo.errors import ZooError

EXPECTED_LAYOUT = (
    "Expected a folder for each of two or more classes, as in DATA/CLASS/FILE, "
    "or DATA/train/CLASS/FILE and DATA/val/CLASS/FILE."
)

# How a picture with a wrong extension starts. Not TIFF: so do the raw twins of a camera's JPEGs.
_PICTURE = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|....ftyphei|BM....\0{4}|P5\n", re.DOTALL)
_JUNK = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db"}
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# 0004_m_r_05 is person, sex, hand, shot; 001_l_460_01 is person, hand, wavelength, shot.
_CASIA = re.compile(r"(\d+)_(?:[mf]_([lr])|([lr])_(?:\d+|wht))_\d+\.\w+", re.IGNORECASE)
_SIDE = re.compile("left|right", re.IGNORECASE)
_NUMBER = re.compile("([0-9]+)")

Parts = tuple[str, ...]


class Sample(NamedTuple):
    """A file, the name of its class, and who it shows if its name says so."""

    path: Path
    label: str
    person: str | None = None


def image_files(folder: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    """The files at any depth of `folder`, in natural order, without hidden files and junk."""
    return [folder.joinpath(*parts) for parts in _walk(os.fspath(folder), suffixes)]


def find_samples(
    root: Path,
    suffixes: Collection[str],
    label_of_name: Callable[[str], str | None] | None = None,
) -> dict[str, list[Sample]]:
    """The samples under `root` by split: some of "train", "val" and "test", or "all" alone.

    `label_of_name` gives the class of a file outside any class folder, from its stem.
    """
    files = list(_walk(os.fspath(root), suffixes))
    has_splits = _has_splits(files)
    casia = [_CASIA.fullmatch(parts[-1]) for parts in files]
    named_like_casia = 2 * sum(map(bool, casia)) > len(files)

    splits: dict[str, list[Sample]] = {}
    strays = []
    for parts, match in zip(files, casia, strict=True):
        path = root.joinpath(*parts)
        split = _SPLITS.get(parts[0].lower()) if has_splits else "all"
        folders = parts[1:-1] if has_splits else parts[:-1]
        label, person = folders[0] if folders else None, None
        if named_like_casia:
            person = match[1] if match else None
            # A folder that names a side is believed: mirrored copies often keep their file names.
            if not _SIDE.search(label or ""):
                label = _hand(match) if match else None
        if label is None and label_of_name:
            label = label_of_name(path.stem)
        if split and label:
            splits.setdefault(split, []).append(Sample(path, as_text(label), person))
        else:
            strays.append(as_text("/".join(parts)))

    if not splits:
        problem = "has no class folders" if files else "holds no samples"
        raise ZooError(f"{root} {problem}. {EXPECTED_LAYOUT}")
    if strays:
        note(f"Left out {counted(strays, 'file')} of {root} with no class or split: {few(strays)}.")
    return splits


def class_names(splits: dict[str, list[Sample]]) -> tuple[str, ...]:
    """The classes of all splits, in natural order."""
    labels = {sample.label for samples in splits.values() for sample in samples}
    return tuple(sorted(labels, key=natural))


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


def _hand(casia: re.Match[str]) -> str:
    return "left_hand" if (casia[2] or casia[3]).lower() == "l" else "right_hand"


def _has_splits(files: Iterable[Parts]) -> bool:
    """Whether the top folders are splits. A class may be called "train" too, beside "bus"."""
    nested = [parts for parts in files if len(parts) > 1]
    in_splits = [parts for parts in nested if parts[0].lower() in _SPLITS]
    if len({parts[0] for parts in in_splits}) > 1 or any(len(parts) > 2 for parts in in_splits):
        return True
    return 0 < len(in_splits) == len(nested)


def _walk(folder: str, suffixes: Collection[str], above: Parts = ()) -> Iterator[Parts]:
    """Each wanted file's path within `folder`. Links are followed, but not round in a circle."""
    if (real := os.path.realpath(folder)) in above:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: natural(entry.name))
    except OSError as error:
        raise ZooError(f"{folder} cannot be listed: {error.strerror}.") from error
    for entry in entries:
        name = entry.name.lower()
        if name.startswith(".") or name in _JUNK:
            continue
        # A broken link counts as a file, so that it is reported. Pipes and devices would block.
        is_broken = entry.is_symlink() and not os.path.exists(entry)  # noqa: PTH110
        if is_broken or entry.is_file():
            if name[name.rfind(".") :] in suffixes or (".jpg" in suffixes and _is_picture(entry)):
                yield (entry.name,)
        elif entry.is_dir():
            for parts in _walk(entry.path, suffixes, (*above, real)):
                yield (entry.name, *parts)


def _is_picture(entry: os.DirEntry[str]) -> bool:
    try:
        with Path(entry).open("rb") as file:
            return bool(_PICTURE.match(file.read(12)))
    except OSError:
        return False
