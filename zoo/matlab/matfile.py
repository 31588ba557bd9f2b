"""Any `.mat` file, v4 to v7.3, as plain Python values."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from zoo.errors import ZooError


def read_mat(path: Path) -> dict[str, Any]:
    """The variables of a `.mat` file, alike in every version of the format.

    numbers: an array with MATLAB's shape, never squeezed. MATLAB stores whole numbers in small
             integer types, so convert to floats before any arithmetic.
    text:    a str; or a list of them, for several rows.
    struct:  a dict; or a list of them, for a struct array.
    cell:    a flat list, in MATLAB's order.
    others:  None (function handles, objects).
    """
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if scipy.io.matlab.matfile_version(file)[0] == 2:
                from matio import load_from_mat  # Takes a second, and only v7.3 needs it.

                variables = load_from_mat(path)
            else:
                variables = scipy.io.loadmat(file)
        return {name: _plain(value) for name, value in variables.items() if name[:2] != "__"}
    except Exception as error:  # Each way to damage a file has an exception of its own.
        raise ZooError(
            f"{path} cannot be read as a .mat file ({error}). Save it again with -v7 or -v7.3."
        ) from error


def _plain(value: Any) -> Any:
    if scipy.sparse.issparse(value):
        return value.toarray()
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
