"""Writing files so that no reader ever meets half of one, and telling files apart."""

import csv
import hashlib
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from zoo.console import printable
from zoo.errors import ZooError

MAX_BYTES = 16 * 2**30
"""The most that one file of arrays may unpack to."""

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` once the block has ended well."""
    partial = path.with_name(f"{PARTIAL_PREFIX}{threading.get_native_id()}-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno:  # A failed write names no file, or else the temporary one.
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], encoding: str = "utf-8-sig"
) -> None:
    """A table that opens cleanly in a spreadsheet, which needs the byte-order mark to see UTF-8."""
    with atomic_write(path) as partial, partial.open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows(map(csv_cell, row) for row in (header, *rows))


def require_place_for_csv(path: Path, first_column: str, column: str = "confidence") -> None:
    """Refuse to replace any file but an earlier table of ours: it may be the user's labels."""
    if not path.parent.is_dir():
        raise ZooError(f"There is no folder {path.parent} to write {path.name} in. Make it first.")
    if path.is_file() and path.stat().st_size:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            header = file.readline(10_000).strip().split(",")
        if header[0] != first_column or column not in header:
            raise ZooError(f"{path} is not a table that this command wrote, so it is not replaced.")


def csv_cell(value: object) -> object:
    """Text with its control characters spelled out, and an apostrophe before a would-be formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
