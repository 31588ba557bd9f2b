"""Reading many files at once, on all cores."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from zoo.data.form import InputForm
from zoo.data.methods import read_input
from zoo.errors import ZooError

_WORTH_PROCESSES = 3000  # Fewer small files are read before the processes have started.


def read_files(paths: list[str], form: InputForm) -> Iterator[np.ndarray | ZooError]:
    """Each file's input, or why it has none, in order. All cores share the work."""
    workers = min(os.cpu_count() or 1, 32)
    pool: Executor
    if len(paths) < _WORTH_PROCESSES:
        pool = ThreadPoolExecutor(workers)
    else:
        # Threads would queue for Pillow's Python code. Loky's processes are fresh interpreters:
        # a fork deadlocks under TensorFlow's threads, and a spawn runs the user's script again.
        import loky

        pool = loky.ProcessPoolExecutor(workers, initializer=_follow, initargs=(os.getpid(),))
    read = partial(_input_or_error, form=form)
    try:
        with pool:
            yield from pool.map(read, paths, chunksize=32)
    except BrokenExecutor as error:
        raise ZooError(
            "A process that was reading files died, most likely for lack of memory. "
            "Save smaller copies of the largest ones."
        ) from error


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end when it does, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _input_or_error(path: str, form: InputForm) -> np.ndarray | ZooError:
    try:
        if Path(path).is_dir():
            raise ZooError(f"{path} is a folder with no files that this model reads.")
        return read_input(path, form)
    except ZooError as error:
        return error
