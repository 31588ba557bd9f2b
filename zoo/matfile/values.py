"""Finding and checking values among the variables of a `.mat` file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from zoo.errors import UsageError, ZooError

Struct = dict[str, Any]


class Unsupported(Exception):
    """What is wrong with a file and how to mend it, worded to follow the file's name."""


@contextmanager
def reporting_errors_in(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong while interpreting a file into a sentence that names it."""
    try:
        yield
    except UsageError as error:  # From a builder, about a shape that came from the file.
        raise ZooError(f"{path} cannot be converted: {error}") from error
    except Unsupported as error:
        raise ZooError(f"{path} {error}") from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # People edit these structs by hand, so any field may be missing or of any shape.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).split("\n")[0]
        raise ZooError(
            f"{path} is not a complete {kind} ({cause}). Check it in MATLAB and save it again."
        ) from error


def find_structs(variables: Struct, wanted: Callable[[Struct], bool]) -> dict[str, Struct]:
    """The outermost wanted structs, by name. The file itself is one, after `save -struct`."""
    level = {"": variables}
    while level and not any(map(wanted, level.values())):
        level = {
            f"{parent}.{name}".lstrip("."): value
            for parent, struct in level.items()
            for name, value in struct.items()
            if isinstance(value, dict)
        }
    return {name: struct for name, struct in level.items() if wanted(struct)}


def flattened(struct: Struct) -> Iterator[tuple[str, Any]]:
    """Each variable with its name, and likewise each field of a struct."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{field}", inner) for field, inner in flattened(value))
        else:
            yield name, value


def field(struct: Struct, *paths: str) -> Any:
    """The first of some dotted paths that leads to a value that is not empty, or else None."""
    for path in paths:
        value: Any = struct
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None and (value.size if isinstance(value, np.ndarray) else len(value)):
            return value
    return None


def floats(value: Any, axes: int = 0) -> np.ndarray:
    """Finite real numbers, with the trailing axes of size 1 that MATLAB drops put back."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError("it has something else where numbers belong, such as a gpuArray")
    if not np.isfinite(array).all():
        raise Unsupported("holds NaN or infinite numbers. Use a file saved before they arose.")
    array = array.astype(np.float32 if array.itemsize <= 4 else np.float64, copy=False)
    return array.reshape(array.shape + (1,) * (axes - array.ndim))


def integers(value: Any) -> np.ndarray:
    """Whole numbers, as a vector."""
    array = floats(value).ravel()
    if (array % 1).any() or (np.abs(array) >= 2**31).any():
        raise ValueError("it has other numbers where sizes or labels belong")
    return array.astype(int)


def scalar(struct: Struct, name: str, default: float) -> float:
    value = field(struct, name)
    return default if value is None else floats(value).item()


def class_names(struct: Struct) -> tuple[str, ...]:
    """The names that a net or an imdb gives its classes, if any."""
    value = field(struct, "meta.classes.name", "classes.name", "meta.classes", "classes")
    if value is None or isinstance(value, dict):
        return ()
    items = value
    if isinstance(value, str):  # 'a':'j' is one row of letters, each of which is a class.
        items = list(value) if len(set(value)) == len(value) else [value]
    if isinstance(items, np.ndarray):
        items = items.ravel()
    # The rows of a char matrix are padded with spaces.
    names = [i.rstrip() if isinstance(i, str) else f"{floats(i).item():.10g}" for i in items]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise Unsupported(f"has two classes named '{twice}'. Give each a name of its own.")
    return tuple(names)
