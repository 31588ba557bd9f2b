"""Decoding a data set's pictures: into memory if they are few, or else into a file that is mapped.

That file lies in `runs.DECODED`, beside an index, and serves later runs. Its name is a hash of the
pictures' paths, sizes and times, so a file that is out of date is never found.
"""

import hashlib
import io
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import PIL

from zoo import runs
from zoo.console import note, track
from zoo.data.form import InputForm
from zoo.data.identity import identify
from zoo.data.parallel import read_files
from zoo.data.samples import Inputs
from zoo.errors import ZooError
from zoo.files import PARTIAL_PREFIX, atomic_write

MOST_IN_MEMORY = 64 * 10**6
MOST_KEPT = 32 * 10**9
"""In bytes. The files that were used longest ago make room for a new one."""


def decoded(paths: list[str], form: InputForm, source: str) -> Inputs:
    """The readable pictures among `paths`, in `form`."""
    size = len(paths) * math.prod(form.shape)
    if size > MOST_IN_MEMORY:
        try:
            return _mapped(paths, form, size)
        except OSError as error:
            cause = f"{runs.DECODED} cannot take the {_gigabytes(size)} of {source}"
            if size > MOST_KEPT / 16:
                raise ZooError(
                    f"{cause} ({error.strerror}). Make room, or work in a folder on another disk."
                ) from error
            note(f"{cause} ({error.strerror}), so they are held in memory.")
    buffer = io.BytesIO()
    dtype, errors = _decode_into(buffer, paths, form)
    return Inputs(np.frombuffer(buffer.getbuffer(), dtype).reshape(-1, *form.shape), form, errors)


def _mapped(paths: list[str], form: InputForm, size: int) -> Inputs:
    from filelock import FileLock

    runs.DECODED.parent.mkdir(exist_ok=True)
    runs.DECODED.mkdir(mode=0o700, exist_ok=True)
    # Versions of one folder share the first part of the name, so that the newest replaces the rest.
    slot = _hash(os.path.commonpath(paths), form)
    file = runs.DECODED / f"{slot}-{_hash(_decoder(), *map(_stamp, paths))}.pixels"
    with FileLock(runs.DECODED / ".lock", mode=0o600):
        with suppress(Exception):  # However it is missing or damaged, it is made again.
            return _open(file, form, len(paths))
        _make_room(size, slot)
        if shutil.disk_usage(runs.DECODED).free < size:
            raise OSError(0, "the disk is too full")
        note(
            f"Decoding {len(paths):,} pictures into {file} ({_gigabytes(size)}), which later runs "
            "use too. You may delete it."
        )
        with _private(file) as stream:
            dtype, errors = _decode_into(stream, paths, form)
        if len(errors) == len(paths):
            return Inputs(np.empty((0, *form.shape), dtype), form, errors)
        store = np.memmap(file, dtype, "r").reshape(-1, *form.shape)
        identities = identify(store, are_pixels=True)
        with _private(file.with_suffix(".index")) as stream:
            unreadable = {"rows": list(errors), "errors": list(errors.values())}
            np.savez(stream, dtype=dtype.str, identities=identities, **unreadable)  # type: ignore[arg-type]
        _make_room(0)  # A file that alone is over the limit now lasts only while it is mapped.
        return Inputs(store, form, errors, identities)


def _open(file: Path, form: InputForm, count: int) -> Inputs:
    with np.load(file.with_suffix(".index")) as index:
        errors = dict(zip(index["rows"].tolist(), index["errors"].tolist(), strict=True))
        dtype, identities = str(index["dtype"]), index["identities"]
    store = np.memmap(file, dtype, "r").reshape(count - len(errors), *form.shape)
    some = slice(None, None, len(store) // 64 + 1)
    if (identify(store[some], are_pixels=True)["digest"] != identities["digest"][some]).any():
        raise ValueError("the file has been changed")
    file.touch()
    return Inputs(store, form, errors, identities)


def _decode_into(
    stream: BinaryIO, paths: list[str], form: InputForm
) -> tuple[np.dtype, dict[int, str]]:
    """Write each readable picture. Gives the type of the values, and the others' errors by row."""
    dtype, errors, size = np.dtype(np.uint8), {}, math.prod(form.shape)
    for row, result in enumerate(track(read_files(paths, form), "Reading pictures", len(paths))):
        if isinstance(result, ZooError):
            errors[row] = str(result)
            continue
        if result.dtype.itemsize > dtype.itemsize:
            # The first deep picture. Those before it are widened in place, so from the last back.
            dtype, written = result.dtype, row - len(errors)
            for earlier in reversed(range(written)):
                stream.seek(earlier * size)
                pixels = np.frombuffer(stream.read(size), np.uint8)
                stream.seek(earlier * size * dtype.itemsize)
                stream.write(pixels.astype(dtype).tobytes())
            stream.seek(written * size * dtype.itemsize)
        stream.write(result.astype(dtype, copy=False).tobytes())
    return dtype, errors


def _make_room(size: int, slot: str | None = None) -> None:
    """Delete leftovers, `slot`'s files, and the oldest of the rest until `size` more bytes fit."""
    for leftover in runs.DECODED.glob(f"{PARTIAL_PREFIX}*"):
        leftover.unlink()
    for file in sorted(runs.DECODED.glob("*-*.pixels"), key=lambda file: -file.stat().st_mtime):
        if file.name.startswith(f"{slot}-") or size + file.stat().st_size > MOST_KEPT:
            file.unlink()
            file.with_suffix(".index").unlink(missing_ok=True)
        else:
            size += file.stat().st_size


@contextmanager
def _private(path: Path) -> Iterator[BinaryIO]:
    """A new file that only its owner can read, from its first byte on."""
    with atomic_write(path) as partial:
        partial.touch(mode=0o600)
        with partial.open("r+b") as stream:
            yield stream


def _stamp(path: str) -> tuple[object, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return (path,)
    return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _decoder() -> tuple[object, ...]:
    """What changes when an upgrade may decode a picture otherwise."""
    code = sorted(Path(__file__).parents[1].rglob("*.py"))
    return PIL.__version__, *(file.read_bytes() for file in code)


def _hash(*things: object) -> str:
    return hashlib.sha256(ascii(things).encode()).hexdigest()[:16]


def _gigabytes(size: int) -> str:
    return f"{size / 10**9:.2g} GB"
