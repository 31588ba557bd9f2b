"""Any `.mat` file, v4 to v7.3, as plain Python values."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from zoo.errors import ZooError
from zoo.files import MAX_BYTES
from zoo.matfile import v5
from zoo.matfile.values import field


def read_mat(path: Path) -> dict[str, Any]:
    """The variables of a `.mat` file, alike in every version of the format.

    numbers: an array with MATLAB's shape, never squeezed. MATLAB stores whole numbers in small
             integer types, so convert to floats before any arithmetic.
    text:    a str; or a list of them, for several rows, a string array or a categorical.
    struct:  a dict; or a list of them, for a struct array.
    cell:    a flat list, in MATLAB's order.
    handle:  a function handle is its text, such as "@(x)max(0,x)" or "@tanh". It is never run.
    others:  None (objects, sparse matrices).
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            variables = _load(path)
        return {name: _plain(value) for name, value in variables.items() if name[:2] != "__"}
    except MemoryError as error:
        raise ZooError(
            f"{path} holds more than the limit of {MAX_BYTES >> 30} GiB, or than the memory "
            "that is free. Save only the variables that are needed."
        ) from error
    except Exception as error:  # Each way to damage a file has an exception of its own.
        if isinstance(error, OSError) and error.filename:
            raise ZooError(f"{path} cannot be opened: {error.strerror}.") from error
        raise ZooError(
            f"{path} cannot be read as a .mat file ({error}). Save it again with -v7 or -v7.3."
        ) from error


def _load(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        version, _ = scipy.io.matlab.matfile_version(file)
        if path.stat().st_size > MAX_BYTES:
            raise MemoryError
        if version < 2:
            content = v5.checked(file.read(), MAX_BYTES) if version == 1 else file.read()
            variables = scipy.io.loadmat(io.BytesIO(content), spmatrix=False)
            objects = bytes(variables.get("__function_workspace__", b""))
            # SciPy reads neither of these classes, in which MATLAB's users keep their labels.
            if b"\0string\0" not in objects and b"\0categorical\0" not in objects:
                return variables
            v5.check_objects(objects)
            return _load_with_objects(path)
    import h5py

    sizes: list[int] = []
    with h5py.File(path) as hdf:
        hdf.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    if sum(sizes) > MAX_BYTES:
        raise MemoryError
    return _load_with_objects(path)


def _load_with_objects(path: Path) -> dict[str, Any]:
    import pandas as pd  # These take a second to import, so only files that need them wait.

    # Importing mat-io switches this option on for the whole process, which breaks pandas 2.2.
    with pd.option_context("future.infer_string", pd.get_option("future.infer_string")):
        from matio import load_from_mat
    return load_from_mat(path, spmatrix=False)


def _plain(value: Any) -> Any:
    if type(value).__name__ == "MatlabFunction":  # SciPy and mat-io each have such a class.
        text = field(_plain(np.asarray(value)), "function_handle.function")
        # An anonymous function's text follows a tag, as in "sf%0@(x)x".
        return f"@{text.partition('@')[2] or text}" if isinstance(text, str) else None
    if type(value).__name__ == "Categorical":
        names = np.array([*map(str, value.categories), ""])  # The code of <undefined> is -1.
        return names[value.codes].ravel(order="F").tolist()
    if type(value) is not np.ndarray:
        return None
    if value.dtype.kind in "biufc":
        return value
    items = value.ravel(order="F")
    if value.dtype.names:
        rows = [{name: _plain(item[name]) for name in value.dtype.names} for item in items]
    elif value.dtype.kind in "UT":
        rows = items.tolist() or [""]
    else:
        return [_plain(item) for item in items]
    return rows[0] if len(rows) == 1 else rows
