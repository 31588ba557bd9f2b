"""Cutting off plain margins, so that a small subject fills more of a model's few pixels."""

import numpy as np
from PIL import Image, ImageOps

_MOST_ZOOM = 2.5
_GRID = 96
_SHARE_OF_FRAME = 0.75
_FAINTEST_EDGE = 10


def without_margins(image: Image.Image) -> Image.Image:
    """The square around all of the picture's edges, or the whole picture if that is no closer.

    Light that changes slowly is no edge, and anything else keeps its place in the frame.
    """
    grid = image.resize((_GRID, _GRID), Image.Resampling.BILINEAR)
    small = np.atleast_3d(np.asarray(grid, np.float32))
    across, down = small[1:-1, 2:] - small[1:-1, :-2], small[2:, 1:-1] - small[:-2, 1:-1]
    edges = np.pad(np.hypot(across, down).max(axis=2), 1)
    rows, columns = np.nonzero(edges > min(_FAINTEST_EDGE, edges.max() / 5) + 2 * np.median(edges))
    if not rows.size:
        return image
    size = np.array(image.size)
    low = np.array([columns.min(), rows.min()]) * size / _GRID
    high = np.array([columns.max() + 1, rows.max() + 1]) * size / _GRID
    side = max((high - low).max() / _SHARE_OF_FRAME, size.max() / _MOST_ZOOM)
    if side >= size.max():
        return image
    kept = np.minimum(side, size)
    # Both margins are rounded alike, so a mirrored picture is cut at the mirrored places.
    margins = np.clip([(low + high - kept) / 2, size - (low + high + kept) / 2], 0, size - kept)
    return ImageOps.crop(image, tuple(margins.round(6).astype(int).ravel().tolist()))
