"""Many samples at once: telling matrices from recordings, checking them, and stacking them."""

from collections.abc import Callable, Sequence

import numpy as np

from zoo.data.form import InputForm
from zoo.data.spd.matrices import MAX_SIZE, MAX_VALUE, TOLERANCE, as_numbers, as_spd, covariance
from zoo.errors import ZooError
from zoo.spd.threads import in_parts

Arrays = np.ndarray | Sequence[np.ndarray]
Place = Callable[[int], str]
"""What an error calls the sample at an index."""

COVARIANCES = InputForm("signal", ())
"""Asks for the covariances of any recordings, which is all that version 1 kept of them."""


def as_inputs(
    arrays: Arrays, place: Place, asked: InputForm, stated: InputForm | None = None
) -> tuple[np.ndarray, InputForm]:
    """One checked array of all samples, and its form.

    Square samples are matrices, perhaps one for each band. Others are (channels, time) recordings,
    which stay whole unless `asked` is the form of a model that takes covariances. `stated` is the
    form that their source gives them, if it says that they are recordings.
    """
    if asked.method == "array":
        _require_alike(arrays, place, slice(None))
        x = np.stack([as_numbers(array, place(row)) for row, array in enumerate(arrays)])
        return x, InputForm("array", x.shape[1:])
    shapes = [arrays.shape[1:]] if isinstance(arrays, np.ndarray) else [x.shape for x in arrays]
    oblong = sum(len(shape) == 2 and shape[0] != shape[1] for shape in shapes)
    if not stated and 2 * oblong <= len(shapes):
        x = as_matrices(arrays, place)
        return x, InputForm("matrix", x.shape[1:])
    x = as_recordings(arrays, place)
    _, rows, columns = x.shape
    if rows > 2 * columns and not stated and asked.shape[:1] not in ((), (rows,)):
        raise ZooError(
            f"{place(0)} and the rest are {rows:,} by {columns:,}, which look like time by "
            f"channels. If there are {columns:,} channels, swap those two axes. If there are "
            f"{rows:,}, save their covariances."
        )
    if asked.method not in ("signal", "matrix"):
        return x, stated or (asked if asked.shape == (rows,) else InputForm("recording", (rows,)))
    x = np.stack([covariance(np.asarray(recording, np.float64)) for recording in arrays])
    return x, InputForm("signal", x.shape[1:])


def as_matrices(arrays: Arrays, place: Place) -> np.ndarray:
    """(N, n, n) or (N, bands, n, n), as exactly symmetric float64."""
    _require_alike(arrays, place, slice(None))
    x = np.asarray(arrays)
    if x.ndim not in (3, 4) or not x.size:
        raise ZooError(
            f"{place(0)} has shape {x.shape[1:]}. Give each sample as (n, n), (bands, n, n) or "
            "(channels, time)."
        )
    if x.dtype.kind in "buif" and x.shape[-2] == x.shape[-1] <= MAX_SIZE:
        try:
            return in_parts(_surely_spd, x)
        except np.linalg.LinAlgError:
            pass
    # One by one is slow, but it has the last word, and can say which sample is wrong and how.
    bands = x.reshape(len(x), -1, *x.shape[-2:])
    checked = [as_spd(band, place(row)) for row, sample in enumerate(bands) for band in sample]
    return np.reshape(checked, x.shape)


def as_recordings(arrays: Arrays, place: Place) -> np.ndarray:
    """(N, channels, time) in float64, with zeros after the end of each shorter recording."""
    _require_alike(arrays, place, slice(-1))
    for row, recording in enumerate(arrays):
        as_numbers(recording, place(row))
        if recording.ndim != 2 or recording.shape[1] < 2:
            raise ZooError(
                f"{place(row)} has shape {recording.shape}. Give a recording as (channels, time), "
                "with two time steps or more."
            )
    return np.asarray(arrays, np.float64) if isinstance(arrays, np.ndarray) else padded(arrays)


def padded(recordings: Sequence[np.ndarray]) -> np.ndarray:
    x = np.zeros((len(recordings), len(recordings[0]), max(r.shape[1] for r in recordings)))
    for row, recording in zip(x, recordings, strict=True):
        row[:, : recording.shape[1]] = recording
    return x


def _require_alike(arrays: Arrays, place: Place, axes: slice) -> None:
    for row, x in enumerate([] if isinstance(arrays, np.ndarray) else arrays):
        if x.shape[axes] != arrays[0].shape[axes]:
            raise ZooError(
                f"{place(row)} has {len(x)} rows, but {place(0)} has {len(arrays[0])}: their "
                f"shapes are {x.shape} and {arrays[0].shape}. "
                "Give square matrices of one size, or recordings as (channels, time)."
            )


def _surely_spd(x: np.ndarray) -> np.ndarray:
    """`as_spd` for a stack, with no eigenvalues computed. Raises `LinAlgError` if in any doubt."""
    x = np.asarray(x, np.float64)
    largest = np.diagonal(x, axis1=-2, axis2=-1).max(axis=-1)
    with np.errstate(all="ignore"):
        symmetric = (x + x.mT) / 2
        asymmetry = 2 * (x - symmetric).max(axis=(-2, -1))
    # NaN fails both tests. No entry of an SPD matrix is above the largest on its diagonal.
    if not ((asymmetry <= TOLERANCE * largest) & (largest <= MAX_VALUE)).all():
        raise np.linalg.LinAlgError
    slack = TOLERANCE * largest + np.finfo(float).tiny
    np.linalg.cholesky(symmetric + slack[..., None, None] * np.eye(x.shape[-1]))
    return symmetric
