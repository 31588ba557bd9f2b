"""Notes and progress bars. They go to stderr, so that stdout holds results alone."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# Control codes, direction overrides, and the surrogates that stand for undecodable file names.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_is_quiet = ContextVar("is_quiet", default=False)


def printable(text: object) -> str:
    """`text` with anything that a terminal would obey spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def note(text: str) -> None:
    """Tell the user something, in one line."""
    if not _is_quiet.get():
        print(printable(text), file=sys.stderr, flush=True)


def track(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    """`items`, behind a progress bar if stderr is a terminal."""
    if _is_quiet.get() or not sys.stderr.isatty():
        return items
    return _with_progress_bar(items, description, total)


@contextmanager
def quiet() -> Iterator[None]:
    """No notes and no progress bars from this thread, for now."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def _with_progress_bar(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import Progress

    # By default the bar takes over `sys.stdout`, which two threads would not give back in order.
    streams = {"redirect_stdout": False, "redirect_stderr": False}
    with Progress(console=Console(stderr=True), transient=True, **streams) as bar:  # type: ignore[arg-type]
        yield from bar.track(items, total, description=description)
