"""The errors that a user can cause and mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class ZooError(Exception):
    """A problem told in one sentence that names the file or option, and the remedy."""


class UsageError(ZooError):
    """A wrong call, such as an unknown model or setting. The commands exit with status 2."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> UsageError:
    """The error for a mistyped name, offering the nearest valid ones."""
    valid = list(valid)
    if near := get_close_matches(name, valid):
        return UsageError(f"There is no {kind} '{name}'. Did you mean {' or '.join(near)}?")
    return UsageError(f"There is no {kind} '{name}'. Choose from {', '.join(valid)}.")
