"""Notes and progress bars. They go to stderr, so that stdout holds results alone."""

import re
import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")

# Control codes, direction overrides, and the surrogates that stand for undecodable file names.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """`text` with anything that a terminal would obey spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def note(text: str) -> None:
    """Tell the user something, in one line."""
    print(printable(text), file=sys.stderr, flush=True)


def track(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    """`items`, behind a progress bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich import console, progress

    stderr = console.Console(stderr=True)
    return progress.track(items, description, total, console=stderr, transient=True)
