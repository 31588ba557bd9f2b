"""The one image decoder: any picture file as a viewer shows it, however it was saved."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from zoo.data.images.depth import high_and_low_bytes, in_byte_range
from zoo.errors import ZooError
from zoo.process import shared

MAX_PIXELS = 250_000_000
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
    | {".pbm", ".pgm", ".ppm", ".pnm", ".heic", ".heif", ".avif"}
)

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode(path: Path | str, mode: str, at_least: int) -> Image.Image:
    """The upright, opaque picture in `mode`, "L" or "RGB"; or in "F", 0..255, if it is deep grey.

    A JPEG or HEIC is decoded at a reduced size whose sides are still `at_least` pixels long.
    Its `info["scale"]` says how many times as large the full picture is.
    """
    try:
        with _pillow_settings(), open(path, "rb") as file:  # noqa: PTH123
            if not file.peek(1):
                raise EOFError
            return _decode(file, mode, at_least)
    except Exception as error:  # Damaged files make the codecs raise errors of every type.
        raise ZooError(f"{path} {_cause(error)}.") from error


def as_displayed(image: Image.Image, mode: str) -> Image.Image:
    """A picture in memory as `decode` would give it from a file."""
    turn = _UPRIGHT.get(_orientation(image))
    image = _opaque(image, mode)
    return image if turn is None else image.transpose(turn)


def open_upright(path: Path | str, at_least: int) -> Image.Image:
    """The picture in RGB for showing, reduced while its sides stay `at_least` pixels long.

    Its `info["scale"]` says how many times as large the full picture is.
    """
    image = decode(path, "RGB", at_least).convert("RGB")
    factor = max(1, min(image.size) // at_least)
    image.info["scale"] *= factor
    return image.reduce(factor)


@shared
def _pillow_settings() -> Iterator[None]:
    """Our limit in place of Pillow's, which refuses the photos of the largest phones."""
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
    try:
        with warnings.catch_warnings():
            # Flaws in metadata do the picture no harm, and `_decode` refuses too many pixels.
            warnings.filterwarnings("ignore", module=r"PIL\.(Image|Tiff|Jpeg|Png)")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def _cause(error: Exception) -> str:
    match error:
        case Image.DecompressionBombError():
            return f"has more than {MAX_PIXELS // 10**6} megapixels; save a smaller copy"
        case UnidentifiedImageError():
            return (
                "is not a readable image: it is damaged, "
                "or not a JPEG, PNG, HEIC, TIFF, BMP, WebP, AVIF, GIF or PGM"
            )
        case OSError(strerror=str(reason)):
            return f"cannot be read: {reason}"
        case EOFError(args=()):
            return "is empty; copy it again"
    return f"is truncated or damaged ({' '.join(str(error).split())}); copy it again"


def _decode(file: BinaryIO, mode: str, at_least: int) -> Image.Image:
    stored = _identify(file)
    if stored.width * stored.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    full_width = stored.width
    draft = stored.draft(mode, (at_least, at_least))
    image: Image.Image = stored
    if both := high_and_low_bytes(stored, lambda: _identify(file)):
        image = both
    stored.load()
    turn = _UPRIGHT.get(_orientation(stored))
    image = _opaque(image, mode)
    if draft and draft[1][2:] != image.size:  # The last row and column stand for part of a block.
        image = image.resize(image.size, Image.Resampling.BICUBIC, box=draft[1])
    image.info["scale"] = full_width / image.width
    return image if turn is None else image.transpose(turn)


def _opaque(image: Image.Image, mode: str) -> Image.Image:
    if image.mode[0] in "IF":
        image = Image.fromarray(in_byte_range(np.asarray(image)))
    elif image.has_transparency_data:
        image = _on_contrasting_ground(image.convert("RGBA"))
    if image.mode not in (mode, "F"):
        image = image.convert("RGB" if image.mode == "LAB" else mode).convert(mode)
    return image


def _identify(file: BinaryIO) -> ImageFile.ImageFile:
    """Open by content. The rarer formats are imported only when the common ones do not fit."""
    try:
        return Image.open(file, formats=("JPEG", "PNG", "BMP", "PPM", "GIF"))
    except UnidentifiedImageError:
        from PIL.TiffImagePlugin import II, OPEN_INFO
        from pillow_heif import register_heif_opener

        register_heif_opener()
        # Pillow can unpack TIFFs of float64, NumPy's default type, but does not list them.
        OPEN_INFO.setdefault((II, 1, (3,), 1, (64,), ()), ("F", "F;64F"))
        return Image.open(file, formats=("TIFF", "WEBP", "AVIF", "HEIF"))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # A viewer shows a picture with broken EXIF as it is stored.
        return 1


def _on_contrasting_ground(image: Image.Image) -> Image.Image:
    """Light ink on black and dark ink on white, so that either is seen."""
    alpha = image.getchannel("A")
    counts = np.array(image.convert("L").histogram(alpha))
    is_light = counts @ (np.arange(256) - 127.5) > 0
    ground = Image.new("RGB", image.size, "black" if is_light else "white")
    ground.paste(image, mask=alpha)
    return ground
