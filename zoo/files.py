"""Writing files so that no reader ever meets half of one, and telling files apart."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ASIDE_PREFIX = ".partial-"


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` once the block has ended well."""
    aside = path.with_name(f"{ASIDE_PREFIX}{os.getpid()}-{path.name}")
    try:
        yield aside
        with aside.open("rb+") as file:
            os.fsync(file.fileno())
        aside.replace(path)
    except OSError as error:
        if error.errno:  # A failed write names no file, or else the one aside.
            error.filename = str(path)
        raise
    finally:
        aside.unlink(missing_ok=True)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
