"""Putting answers to use: a table of them, and a folder of copies for each label."""

import filecmp
import json
import re
import shutil
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from zoo.console import printable
from zoo.errors import ZooError
from zoo.files import require_place_for_csv, write_csv
from zoo.inference.answers import Failure, Prediction

UNSURE = "unsure"

_NOT_IN_NAMES = re.compile(r'[<>:"/\\|?*]|^[. ]|[. ]$|^$')
_LONGEST_FOLDER_NAME = 60  # Characters, of up to four bytes each.


class AnswerTable:
    """A CSV file with a row for each answer. It refuses to replace any file but an earlier one.

    top: how many classes each row names.
    """

    def __init__(self, path: Path, top: int = 1) -> None:
        require_place_for_csv(path, "input")
        self.path, self.top = path, top
        self._rows: list[dict[str, object]] = []

    def add(self, answer: Prediction | Failure) -> None:
        if isinstance(answer, Failure):
            self._rows.append(vars(answer))
            return
        row: dict[str, object] = {
            "input": answer.input,
            "label": answer.label,
            "confidence": round(answer.confidence, 4),
            "unsure": int(answer.unsure),
            "reason": answer.reason,
        }
        for place, (label, confidence) in enumerate(answer.ranking[1 : self.top], 2):
            row |= {f"label_{place}": label, f"confidence_{place}": round(confidence, 4)}
        for name, value in answer.details.items():
            row[name] = json.dumps(value) if isinstance(value, list | tuple) else value
        self._rows.append(row)

    def write(self) -> None:
        first = ["input", "label", "confidence", "unsure", "reason"]
        others = dict.fromkeys(name for row in self._rows for name in row)
        header = [*first, *(name for name in others if name not in (*first, "error")), "error"]
        write_csv(self.path, header, ([row.get(name) for name in header] for row in self._rows))


class Sorter:
    """Copies files into a folder for each class, or "unsure". Nothing is moved or overwritten."""

    def __init__(self, root: Path, classes: Sequence[str]) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self._folders = dict(zip(classes, _folder_names(classes), strict=True))
        self._originals: dict[Path, Path] = {}  # By copy.

    def add(self, answer: Prediction) -> None:
        """Copy an answer's file under its own name, with a number if another file has that."""
        source = answer.source
        if not isinstance(source, Path):
            raise ZooError(f"{answer.input} is not a file of its own, so it cannot be sorted.")
        folder = self.root / (UNSURE if answer.unsure else self._folders[answer.label])
        folder.mkdir(exist_ok=True)
        if folder.samefile(source.parent):
            return
        for copy in numbered(folder / source.name):
            # An equal file is the copy from an earlier sorting, unless this one has just made it.
            is_free = self._originals.setdefault(copy, source) == source
            if is_free and (_copied(source, copy) or _are_equal(source, copy)):
                return
            if is_free:
                del self._originals[copy]


def numbered(path: Path) -> Iterator[Path]:
    """photo.jpg, photo-2.jpg, photo-3.jpg and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def _copied(source: Path, copy: Path) -> bool:
    """Whether the copy was made, which it is not if anything has that name."""
    try:
        copy.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        shutil.copy2(source, copy)
    except BaseException:  # Half a copy would pass for a photo.
        copy.unlink()
        raise
    return True


def _are_equal(source: Path, other: Path) -> bool:
    return other.is_file() and filecmp.cmp(source, other, shallow=False)


def _folder_names(classes: Sequence[str]) -> Iterator[str]:
    """A name for each class that stays inside the root, and differs even where case is ignored."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    taken = {UNSURE}
    for label in classes:
        name = plain = _NOT_IN_NAMES.sub("_", printable(label)[:_LONGEST_FOLDER_NAME])
        numbers = count(2)
        while key(name) in taken:
            name = f"{plain}-{next(numbers)}"
        taken.add(key(name))
        yield name
