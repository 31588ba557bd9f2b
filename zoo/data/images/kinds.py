"""Telling what kind of pictures a data set holds: writing, or ordinary photos."""

import numpy as np
from scipy import ndimage

from zoo.data.dataset import Split
from zoo.data.images.decode import open_upright
from zoo.data.images.resize import border_pixels

_LARGE = 64  # Pixels on the shorter side.
_RULING = 2.5  # In grey levels: about what the lines of ruled paper leave in a small picture.


def is_writing(pictures: np.ndarray) -> bool:
    """Whether most of these small (N, H, W, C) pictures show a few strokes on a plain ground."""
    return 2 * sum(_is_strokes(picture.mean(axis=2)) for picture in pictures) > len(pictures)


def are_colour_photos(samples: Split) -> bool:
    """Whether most of these few small samples come from large colour files, and are no writing."""
    if samples.paths is None or is_writing(samples.x):
        return False
    pictures = [np.asarray(open_upright(path, _LARGE)) for path in samples.paths]
    found = [min(x.shape[:2]) >= _LARGE and np.ptp(x, axis=2).mean() > 3 for x in pictures]
    return bool(np.mean(found) > 0.5)


def _is_strokes(grey: np.ndarray) -> bool:
    # A wide median wipes out strokes, and keeps shadows and whatever lies around the page.
    third = len(grey) // 3
    ground = ndimage.median_filter(grey, third + 2)
    usual, strongest = np.percentile(np.abs(grey - ground), [50, 99.5])
    # It also keeps a solid thing on a white backdrop, which is plain but is not writing.
    middle = np.median(ground[third:-third, third:-third])
    is_solid = middle < 0.9 * np.percentile(border_pixels(ground), 25)
    return bool(usual <= max(0.08 * strongest, _RULING) and not is_solid)
