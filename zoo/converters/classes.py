"""The class names that a user gives to a converted model."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from zoo.errors import ZooError


def read_classes(classes: str | Path | Iterable[str]) -> tuple[str, ...]:
    """The names in a text file that has one on each line, or in a list."""
    if isinstance(classes, str | Path):
        try:
            lines = Path(classes).read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError as error:
            raise ZooError(f"{classes} is not UTF-8 text. Save it again as that.") from error
        names = [line.strip() for line in lines if line.strip()]
        # Teachable Machine's labels.txt, for one, starts each line with its number.
        numbered = [re.fullmatch(rf"{place}\s+(.+)", name) for place, name in enumerate(names)]
        if all(numbered):
            names = [match[1] for match in numbered if match]
    else:
        names = [str(name) for name in classes]
    if not names:
        raise ZooError("--classes names no class. Give a name on each line.")
    ((name, count),) = Counter(names).most_common(1)
    if count > 1:
        raise ZooError(f"--classes has '{name}' {count} times. Give each class a name of its own.")
    return tuple(names)


def named(old: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    """The `new` names of a model's classes, if the user gave any."""
    if new and len(new) != len(old):
        raise ZooError(
            f"The model has {len(old)} classes, and --classes names {len(new)}. "
            "Give one name on each line, in the order of the model's outputs."
        )
    return new or old
