"""Borrowing settings that belong to the whole process, and giving them back."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any


def shared(settings: Callable[[], Iterator[None]]) -> Callable[[], Any]:
    """Like `contextmanager`, but entered by the first of several threads and left by the last.

    If each thread saved and restored for itself, one would restore what another had set.
    """
    lock, held, users = threading.Lock(), ExitStack(), 0

    @wraps(settings)
    def borrow() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                held.enter_context(contextmanager(settings)())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    held.close()

    return contextmanager(borrow)


@contextmanager
def environment(**defaults: str) -> Iterator[None]:
    """Set, for now, those of these environment variables that the user has not set."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@shared
def no_logging() -> Iterator[None]:
    """For libraries that log their inner workings, and configure the caller's logging to do so."""
    logging.root.addHandler(nowhere := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(nowhere)
