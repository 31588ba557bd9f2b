"""Run folders: what they hold, how one is claimed, and how the newest is found."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from zoo.errors import ZooError
from zoo.files import PARTIAL_PREFIX, atomic_write

RUNS = Path("runs")
MODEL = "model.keras"
SETTINGS = "settings.json"
CHECKPOINT = "checkpoint.npz"
HISTORY = "history.csv"
CURVES = "curves.png"
SPLIT = "split.csv"
START = "start.keras"
OUT_OF_FOLD = "out_of_fold.csv"
TRAINED_ON = "trained_on.npz"
START_TRAINED_ON = "start_trained_on.npz"
DECODED = RUNS / "decoded-pictures"
_LOCK = ".lock"


@dataclass(frozen=True)
class Job:
    """All that decides a run's weights, as `settings.json` holds it.

    data:              what `--data` takes to read it again; None if it was in memory.
    init:              the file of the model that the run starts from, if any.
    started, finished: in seconds since 1970. A file's own times change when it is copied.
    """

    recipe: str
    settings: dict[str, Any]
    seed: int
    data: str | None
    data_fingerprint: str
    init: str | None
    init_fingerprint: str | None
    label: str | None = None
    group: str | None = None
    folds: int | None = None
    started: float = 0.0
    finished: float = 0.0
    format_version: int = 2


def read_job(folder: Path) -> Job | None:
    if not (folder / SETTINGS).is_file():
        return None
    try:
        job = msgspec.json.decode((folder / SETTINGS).read_bytes(), type=Job)
    except (ValueError, msgspec.DecodeError) as error:
        raise ZooError(f"{folder / SETTINGS} is not a run's settings ({error}).") from error
    if job.format_version > Job.format_version:
        raise ZooError(f"{folder} is from a later release. Upgrade keras-classics-zoo to open it.")
    return job


def job_of(model: Path | None) -> Job | None:
    """The job of the run that made a `.keras` file, if the file is still in its folder."""
    return read_job(model.parent) if model and model.name == MODEL else None


def record_of(model: Path | None) -> Path | None:
    """Where a run keeps the record of the samples that its model, or its starting model, saw."""
    name = model and {MODEL: TRAINED_ON, START: START_TRAINED_ON}.get(model.name)
    return model.with_name(name) if model and name else None


def write_job(folder: Path, job: Job) -> None:
    with atomic_write(folder / SETTINGS) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(job)) + b"\n")


def newest_run(recipe: str, finished: bool = False) -> Path | None:
    """The recipe's run under ./runs that was started last, or with `finished` that ended last."""
    found = {}
    for file in RUNS.rglob(MODEL if finished else SETTINGS):
        folder = file.parent
        # Other programs keep their runs in ./runs too, so only our own folders must make sense.
        with suppress(*(() if folder.is_relative_to(RUNS / recipe) else (ZooError,))):
            if (job := read_job(folder)) and job.recipe == recipe:
                # A copy has its original's times, and a run of version 1 has none: a number wins.
                number = (
                    int(folder.name)
                    if folder.parent == RUNS / recipe and folder.name.isdecimal()
                    else 0
                )
                when = max(job.started, job.finished) if finished else job.started
                found[folder] = when, number, file.stat().st_mtime_ns
    return max(found, key=found.__getitem__, default=None)


def require_free(folder: Path) -> None:
    """Refuse a place that holds anything but what a run killed in its first moment leaves."""
    if (folder / SETTINGS).is_file():
        raise ZooError(f"{folder} holds a run already. Give another --out, or add --resume.")
    if folder.exists() and (
        not folder.is_dir()
        or any(not entry.name.startswith((_LOCK, PARTIAL_PREFIX)) for entry in folder.iterdir())
    ):
        raise ZooError(f"{folder} holds something else. Give --out a new or empty folder.")


def new_run_folder(recipe: str) -> Path:
    """Make the next numbered folder. Of two runs that race for a number, one moves on."""
    parent = RUNS / recipe
    parent.mkdir(parents=True, exist_ok=True)
    last = max((int(run.name) for run in parent.iterdir() if run.name.isdecimal()), default=0)
    for number in count(last + 1):
        with suppress(FileExistsError):
            (parent / str(number)).mkdir()
            break
    return parent / str(number)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out of `folder`. The lock ends with this process, however it ends."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout as error:
        raise ZooError(f"Another run is writing to {folder}. Give another --out.") from error
    with lock:
        for leftover in folder.glob(f"{PARTIAL_PREFIX}*"):
            leftover.unlink()
        yield


def is_locked(folder: Path) -> bool:
    """Whether a process is training there now."""
    from filelock import FileLock, Timeout

    if not (folder / _LOCK).is_file():
        return False
    try:
        with FileLock(folder / _LOCK).acquire(blocking=False):
            return False
    except OSError as error:  # In a folder that is read-only to us, the lock cannot be tried.
        return isinstance(error, Timeout)
