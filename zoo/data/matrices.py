"""One SPD matrix from one file: a matrix, a recording, or a picture of a digit."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data.form import InputForm
from zoo.errors import ZooError

SUFFIXES = (".npy", ".mat")
MAX_SIZE = 2048
MAX_VALUE = 1e100
TOLERANCE = 1e-5
"""How far rounding may take a matrix from symmetric or semidefinite, relative to its size."""

DESCRIPTOR = InputForm("descriptor", (24, 24))


def read_matrix(path: Path, form: InputForm) -> np.ndarray:
    """The (n, n) float64 input that `path` holds for a model of this form."""
    if form.method == "descriptor" and path.suffix.lower() not in SUFFIXES:
        from zoo.data.images import read_image

        return describe(read_image(path, InputForm("digit", (28, 28, 1)))[None])[0]
    array = read_array(path)
    is_signal = form.method == "signal" and not is_symmetric(array)
    if len(array) != form.shape[0]:
        raise ZooError(
            f"{path} has shape {array.shape}, but the model takes {form.shape[0]} "
            f"{'channels by time' if is_signal else f'by {form.shape[0]}'}."
        )
    return as_spd(array, str(path), is_signal)


def read_array(path: Path) -> np.ndarray:
    """The one two-dimensional array of a `.npy` or `.mat` file, under any name."""
    if path.suffix.lower() == ".mat":
        from zoo.matlab.matfile import read_mat

        values = [value for _, value in variables(read_mat(path))]
    elif path.suffix.lower() == ".npy":
        try:
            # Mapped, so that a damaged header cannot ask for more memory than the file has.
            values = [np.array(np.lib.format.open_memmap(path, mode="r"))]
        except Exception as error:  # Each way to damage a header has an exception of its own.
            raise ZooError(f"{path} cannot be read as a .npy file of numbers ({error}).") from error
    else:
        raise ZooError(f"{path} is not a matrix. Give a .npy or .mat file.")
    found = [value.squeeze() for value in values if is_matrix(value)]
    if len(found) != 1:
        raise ZooError(f"{path} holds {len(found)} matrices. Save exactly one, of shape (n, n).")
    return found[0]


def variables(struct: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each variable with its name, and likewise each field of a struct."""
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{field}", inner) for field, inner in variables(value))
        else:
            yield name, value


def is_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size > 0 and value.squeeze().ndim == 2


def is_symmetric(x: np.ndarray) -> bool:
    if x.shape != x.T.shape or x.dtype.kind not in "buif":
        return False
    with np.errstate(all="ignore"):
        x = x.astype(np.float64)
        return bool(np.abs(x - x.T).max() <= TOLERANCE * np.abs(x).max())


def as_spd(x: np.ndarray, name: str, is_signal: bool = False) -> np.ndarray:
    """`x`, or the covariance of its rows, as an exactly symmetric float64 matrix, or a refusal."""
    if x.dtype.kind not in "buif":
        raise ZooError(f"{name} holds {x.dtype} values. Save real numbers.")
    if len(x) > MAX_SIZE:
        raise ZooError(f"{name} has {len(x):,} rows. The limit is {MAX_SIZE:,}.")
    if not np.isfinite(x).all():
        raise ZooError(f"{name} is not finite: it holds NaN or infinity. Mend it or leave it out.")
    x = x.astype(np.float64)
    if np.abs(x).max() > MAX_VALUE:
        raise ZooError(f"{name} has values above the limit of {MAX_VALUE}. Use larger units.")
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


def describe(digits: np.ndarray) -> np.ndarray:
    """(N, 28, 28, 1) pixels -> (N, 24, 24) covariances of 24 edge features over 13 x 13 places.

    Eight features say which way an edge runs, and sixteen how much edge lies near each point of a
    4 x 4 grid. So their covariance tells which strokes are where.
    """
    pixels = digits[..., 0].astype(np.float32) / 255
    places, taps = np.arange(13, dtype=np.float32), np.arange(28, dtype=np.float32)
    offsets = taps - (2 * places[:, None] + 1.5)
    smooth = np.exp(-(offsets**2) / 2)
    slope = offsets * smooth
    across = (smooth @ pixels @ slope.T).reshape(len(pixels), 1, -1)
    down = (slope @ pixels @ smooth.T).reshape(len(pixels), 1, -1)
    strength = np.sqrt(across**2 + down**2)

    angles = np.arange(8, dtype=np.float32)[:, None] * (np.pi / 4)
    directions = np.maximum(2 * (across * np.cos(angles) + down * np.sin(angles)) - strength, 0)
    near = np.exp(-((places - np.linspace(2.5, 9.5, 4, dtype=np.float32)[:, None]) ** 2) / 4)
    features = np.concatenate([directions, strength * np.kron(near, near)], axis=1)
    matrices = covariance(features).astype(np.float64)
    return (matrices + matrices.swapaxes(1, 2)) / 2
