"""Reading many files at once, on all cores."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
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
    try:
        with pool:
            # Only a few chunks are ahead at a time, so results never pile up in memory.
            ahead: deque[Future[list[np.ndarray | ZooError]]] = deque()
            size = min(len(paths) // (4 * workers) + 1, 64)
            for start in range(0, len(paths), size):
                ahead.append(pool.submit(_read_chunk, paths[start : start + size], form))
                if len(ahead) > 2 * workers:
                    yield from ahead.popleft().result()
            while ahead:
                yield from ahead.popleft().result()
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


def _read_chunk(paths: list[str], form: InputForm) -> list[np.ndarray | ZooError]:
    return [_input_or_error(path, form) for path in paths]


def _input_or_error(path: str, form: InputForm) -> np.ndarray | ZooError:
    try:
        if Path(path).is_dir():
            raise ZooError(f"{path} is a folder with no files that this model reads.")
        return read_input(path, form)
    except ZooError as error:
        return error
