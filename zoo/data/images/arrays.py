"""Pictures that come as arrays, brought to (N, H, W, C) pixels in 0..255."""

import math

import numpy as np

from zoo.console import note
from zoo.data.dataset import batch_slices
from zoo.data.images.depth import FULL_SCALES, OVERSHOOT, in_byte_range
from zoo.errors import ZooError

_LOOKED_AT = 2**22
"""About how many values, from pictures spread over the whole set, settle its scale."""


def row_shape(length: int) -> tuple[int, int] | None:
    """The side and the channels of the square picture that has so many values, if there is one."""
    for channels in (1, 3):
        if channels * (side := math.isqrt(length // channels)) ** 2 == length > 3:
            return side, channels
    return None


def from_rows(rows: np.ndarray) -> np.ndarray:
    """(N, H * W * C) -> (N, H, W, C), for square pictures that were stored row by row."""
    side, channels = row_shape(rows.shape[1]) or (0, 0)
    mixed = rows.reshape(len(rows), side, side, channels)
    if channels == 1:
        return mixed
    # The colours of a pixel stand together, or each has a plane. The wrong reading is the rougher.
    planes = rows.reshape(len(rows), channels, side, side).transpose(0, 2, 3, 1)

    def roughness(x: np.ndarray) -> float:
        return sum(np.abs(np.diff(x[:100].astype(np.float32), axis=axis)).mean() for axis in (1, 2))

    return min(mixed, planes, key=roughness)


def channels_last(x: np.ndarray, source: str) -> np.ndarray:
    """(N, H, W, C), from that or from (N, H, W), (N, C, H, W) or the rows of square pictures."""
    if x.dtype.kind not in "buif" or x.ndim < 2 or not x.size:
        raise ZooError(f"{source} has {x.dtype} values of shape {x.shape} where images belong.")
    if x.ndim == 2 and row_shape(x.shape[1]):
        x = from_rows(x)
    if x.ndim == 3:
        x = x[..., None]
    if x.ndim == 4 and x.shape[1] in (1, 3) and x.shape[3] > 4:
        x = np.moveaxis(x, 1, 3)
    if x.ndim != 4 or x.shape[3] not in (1, 3):
        raise ZooError(
            f"{source} has samples of shape {x.shape[1:]}. Give grey or RGB images, as (N, H, W), "
            "(N, H, W, 3) or rows of square ones."
        )
    return x


def in_pixel_range(x: np.ndarray, splits: np.ndarray, source: str) -> np.ndarray:
    """(N, H, W, C) pictures in 0..255, on the scale that nearly all of them share.

    A picture that goes far past that scale is read alone, as a deep file is. So is every picture,
    if they span less than a quarter of it.
    """
    ranges = [_usual_range(x, np.flatnonzero(splits == split)) for split in np.unique(splits)]
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if 0 < (lower := min(top for _, top in ranges)) < high / 15:
        raise ZooError(
            f"{source} has one split in 0..{lower:.5g} and another in 0..{high:.5g}. "
            "Scale them alike."
        )
    if x.dtype == np.uint8 and (high > 1 or x.max() > 1):
        return x
    white = next((scale for scale in FULL_SCALES if high <= scale * (1 + OVERSHOOT)), math.inf)
    is_faint = high - low < white / 4 and high > low
    if is_faint:
        note(f"The pixels of {source} run from {low:.4g} to {high:.4g}. Each picture is stretched.")
    elif white != 255:
        note(f"The pixels of {source} are read as running from 0 to {white}.")
    pixels, is_whole = np.empty(x.shape, np.float32), True
    for rows in batch_slices(len(x), x.shape[1:]):
        batch, part = x[rows], pixels[rows]
        if not np.isfinite(batch).all() or batch.min() < -high / 10:
            raise ZooError(
                f"{source} has values that are not pixels: they are negative or not finite. "
                "Save the images as they were before any centring or standardising."
            )
        part[:] = batch if white == 255 else batch.astype(np.float32) / white * 255
        for row in np.flatnonzero(is_faint | (part.max(axis=(1, 2, 3)) > 255 * (1 + OVERSHOOT))):
            part[row] = in_byte_range(batch[row].astype(np.float64).clip(min=0))
        part.clip(0, 255, out=part)
        is_whole = is_whole and np.abs(part - part.round()).max() < 1e-3
    return pixels.round(out=pixels).astype(np.uint8) if is_whole else pixels


def _usual_range(x: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """Black and white, but for a few odd pictures and for two hot pixels in each."""
    size = math.prod(x.shape[1:])
    some = x[rows[:: len(rows) // max(_LOOKED_AT // size, 40) + 1]].reshape(-1, size)
    ordered = np.sort(np.nan_to_num(some.astype(np.float64)), axis=1)
    brightest = ordered[:, -3 if size >= 256 else -1]
    low = np.quantile(ordered[:, 0], 0.05, method="higher")
    return float(low), float(np.quantile(brightest, 0.95, method="lower") or ordered.max())
