"""Pictures of more than 8 bits, as infrared cameras and scanners write them."""

import re
import sys
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFile

FULL_SCALES = (1, 255, 4095, 65535)
OVERSHOOT = 0.25
"""How far bicubic resizing may have pushed pixels past black and white, as a share of white."""

_DEEP_COLOUR = re.compile(r"((?:RGB[AX]?|LA);16)([BLN])")


def in_byte_range(values: np.ndarray) -> np.ndarray:
    """(H, W) or (H, W, C) values as float32 in 0..255, with their contrast kept.

    Values that span a quarter of a usual full scale are divided by it, so that a deep copy of an
    8-bit picture reads as the original does. Any others are stretched.
    """
    finite = np.isfinite(values)
    if not finite.any():
        raise ValueError("no pixel is a finite number")
    if not finite.all():
        values = np.where(finite, values, values[finite].min())
    low, high = _range_of(values)
    full = next((scale for scale in FULL_SCALES if high <= scale), None)
    if full and low >= 0 and (high - low >= full / 4 or high == low):
        low, high = 0, full
    scaled = values.astype(np.float32).clip(low, high)
    scaled /= 2  # Halved, the widest range of float32 still fits in it.
    scaled -= low / 2
    scaled /= (high - low) / 2 or 1
    scaled *= 255
    return scaled.clip(0, 255, out=scaled)


def _range_of(values: np.ndarray) -> tuple[float, float]:
    """The lowest and highest value, but for a sensor's lone dead or hot pixels."""
    low, high = float(values.min()), float(values.max())
    a, b = values[:-1:2], values[1::2]
    corners = [a[:, :-1:2], a[:, 1::2], b[:, :-1:2], b[:, 1::2]]
    if not corners[0].size:
        return low, high
    # The range that whole blocks of 2x2 pixels reach; lone pixels count unless far outside it.
    dark, light = float(np.max(corners, 0).min()), float(np.min(corners, 0).max())
    if (span := light - dark) <= 0:
        return low, high
    usual = values[(values >= np.float64(dark - span)) & (values <= np.float64(light + span))]
    return float(usual.min()), float(usual.max())


def high_and_low_bytes(
    image: ImageFile.ImageFile, reopen: Callable[[], ImageFile.ImageFile]
) -> Image.Image | None:
    """A 16-bit colour picture brought to 8 bits with its contrast kept; None for any other.

    Pillow keeps only the high bytes of such a file. Told the other byte order, it gives the low.
    """
    if not image.tile or not _DEEP_COLOUR.search(str(image.tile[0].args)):
        return None
    is_grey = image.tile[0].args == "LA;16B"
    twin = reopen()
    twin.tile = [tile._replace(args=_byte_swapped(tile.args)) for tile in twin.tile]
    low, high = np.asarray(twin), np.asarray(image)
    if is_grey:
        low = low[..., [1, 1, 1]]
    colour = in_byte_range(high[..., :3].astype(np.uint16) << 8 | low[..., :3])
    return Image.fromarray(np.dstack([colour.round().astype(np.uint8), high[..., 3:]]))


def _byte_swapped(args: tuple | str | None) -> tuple | str:
    if isinstance(args, tuple):
        return (_byte_swapped(args[0]), *args[1:])
    if args == "LA;16B":
        return "RGBA"  # The four bytes of grey and alpha as they are; the second is the low one.
    other = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    return _DEEP_COLOUR.sub(lambda match: match[1] + other[match[2]], str(args))
