"""One SPD matrix: reading it from a file, checking it, or computing it from a recording."""

from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.readers.arrays import npy_array
from zoo.errors import ZooError
from zoo.matfile.values import flattened

SUFFIXES = (".npy", ".mat")
MAX_SIZE = 2048
MAX_VALUE = 1e100
TOLERANCE = 1e-5
"""How far rounding may take a matrix from symmetric or semidefinite, relative to its size."""


def read_array(path: Path, may_be_stack: bool = False) -> np.ndarray:
    """The one matrix of a `.npy` or `.mat` file, under any name; or perhaps its one stack."""
    if path.suffix.lower() == ".mat":
        from zoo.matfile.reader import read_mat

        values = [value for _, value in flattened(read_mat(path))]
    elif path.suffix.lower() == ".npy":
        values = [np.array(npy_array(path))]
    else:
        raise ZooError(f"{path} is not a matrix. Give a .npy or .mat file.")
    found = [value.squeeze() for value in values if is_matrix(value)]
    if may_be_stack and not found:
        found = [value for value in values if isinstance(value, np.ndarray) and value.ndim > 2]
    if len(found) != 1:
        raise ZooError(f"{path} holds {len(found)} matrices. Save exactly one, of shape (n, n).")
    return found[0]


def is_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > 0 and value.squeeze().ndim == 2


def is_symmetric(x: np.ndarray) -> bool:
    if x.shape != x.T.shape or x.dtype.kind not in "buif":
        return False
    with np.errstate(all="ignore"):
        x = x.astype(np.float64)
        return bool(np.abs(x - x.T).max() <= TOLERANCE * np.abs(x).max())


def as_numbers(x: np.ndarray, name: str) -> np.ndarray:
    """`x` in float64, or a refusal."""
    if x.dtype.kind not in "buif":
        raise ZooError(f"{name} holds {x.dtype} values. Save real numbers.")
    if len(x) > MAX_SIZE:
        raise ZooError(f"{name} has {len(x):,} rows. The limit is {MAX_SIZE:,}.")
    if not np.isfinite(x).all():
        raise ZooError(f"{name} is not finite: it holds NaN or infinity. Mend it or leave it out.")
    x = np.asarray(x, np.float64)
    if np.abs(x).max(initial=0) > MAX_VALUE:
        raise ZooError(f"{name} has values above the limit of {MAX_VALUE}. Use larger units.")
    return x


def as_spd(x: np.ndarray, name: str, is_signal: bool = False) -> np.ndarray:
    """`x`, or the covariance of its rows, as an exactly symmetric float64 matrix, or a refusal."""
    x = as_numbers(x, name)
    if is_signal:
        return covariance(x)
    if x.shape != x.T.shape:
        raise ZooError(f"{name} is not square: its shape is {x.shape}. Save its covariance.")
    if not is_symmetric(x):
        raise ZooError(f"{name} is not symmetric. Save a covariance or another SPD matrix.")
    x = (x + x.T) / 2
    lowest, highest = np.linalg.eigvalsh(x)[[0, -1]]
    if lowest < -TOLERANCE * highest:
        raise ZooError(
            f"{name} is indefinite: its eigenvalues run from {lowest:.3g} to {highest:.3g}. "
            "Save a covariance or another SPD matrix."
        )
    return x


def covariance(signals: np.ndarray) -> np.ndarray:
    """(..., channels, time) -> (..., channels, channels)."""
    centred = signals - signals.mean(axis=-1, keepdims=True)
    return centred @ centred.swapaxes(-1, -2) / (signals.shape[-1] - 1)
