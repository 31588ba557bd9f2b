"""Pictures as the inputs of a model, for training, evaluation and prediction alike."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.data.form import Doubtful, InputForm, Method
from zoo.data.images.arrays import from_rows, row_shape
from zoo.data.images.decode import IMAGE_SUFFIXES, as_displayed, decode
from zoo.data.images.depth import in_byte_range
from zoo.data.images.resize import padded, squeezed
from zoo.data.readers.pixel_rows import pictures_in
from zoo.data.readers.sheets import TABLE_SUFFIXES
from zoo.errors import ZooError

DIGIT = InputForm("digit", (28, 28, 1))


class PictureMethod(Method):
    """Gives (H, W, C) upright pixels in 0..255: uint8, or float32 from a deep grey picture."""

    suffixes = IMAGE_SUFFIXES
    reads_pictures = gives_pixels = True
    noun = "pictures"

    @abstractmethod
    def resize(self, image: Image.Image, width: int, height: int) -> np.ndarray:
        """(height, width, C) pixels, with the image's own channels."""

    def mode(self, form: InputForm) -> str:
        return "RGB" if form.shape[2] == 3 else "L"

    def decoded_side(self, form: InputForm) -> int:
        """How far a JPEG may be reduced. Twice the final size hides its decoder's coarse filter."""
        return 2 * max(form.shape[:2])

    def read(self, path: Path, form: InputForm) -> np.ndarray:
        if path.suffix.lower() in TABLE_SUFFIXES:
            return self.convert(pictures_in(path)[0], str(path), form)
        return self.fit(decode(path, self.mode(form), self.decoded_side(form)), form)

    def convert(self, value: object, name: str, form: InputForm) -> np.ndarray:
        image = value if isinstance(value, Image.Image) else from_array(np.asarray(value), name)
        return self.fit(as_displayed(image, self.mode(form)), form)

    def fit(self, image: Image.Image, form: InputForm) -> np.ndarray:
        height, width, channels = form.shape
        pixels = self.resize(image, width, height)
        return pixels if pixels.shape[2] == channels else pixels.repeat(channels, axis=2)

    def unpack(self, source: object, form: InputForm) -> np.ndarray | None:
        """The pictures of a table with a row of pixels for each: a file, or an array in memory."""
        if hasattr(source, "__array__"):
            rows = np.atleast_2d(source)
            is_table = rows.ndim == 2 and rows.dtype.kind in "buif" and row_shape(rows.shape[1])
            # A plain array of any other width is one grey picture.
            fits = hasattr(source, "columns") or rows.shape[-1] == math.prod(form.shape)
            return from_rows(rows) if is_table and fits else None
        if not isinstance(source, Path) or source.suffix.lower() not in TABLE_SUFFIXES:
            return None
        try:
            return pictures_in(source)
        except ZooError:
            return None  # It is read again as one input, which gets the error as its answer.

    def is_stack(self, array: np.ndarray, form: InputForm) -> bool:
        return array.ndim == 4 or (array.ndim == 3 and array.shape[2] > 4)

    def probes(self, count: int, form: InputForm) -> np.ndarray:
        # From black to full noise: on strong noise alone, saturated scores would hide a fault.
        strength = np.linspace(0, 1, count).reshape(count, 1, 1, 1) ** 2
        return np.random.default_rng(0).uniform(0, 255, (count, *form.shape)) * strength


class Squeeze(PictureMethod):
    """The whole picture, resized whatever its proportions."""

    def resize(self, image: Image.Image, width: int, height: int) -> np.ndarray:
        return squeezed(image, width, height)


class Pad(PictureMethod):
    """The whole picture in its own proportions, on the colour of its border."""

    def resize(self, image: Image.Image, width: int, height: int) -> np.ndarray:
        # Bytes even from a deep file, or one such photo would quadruple a data set's memory.
        return padded(image, width, height).round().astype(np.uint8)


class Digit(PictureMethod):
    """One handwritten digit, cleaned to look like MNIST's."""

    def mode(self, form: InputForm) -> str:
        return "L"

    def decoded_side(self, form: InputForm) -> int:
        return 360  # A fine pen's strokes must survive until the paper has been removed.

    def resize(self, image: Image.Image, width: int, height: int) -> np.ndarray:
        from zoo.data.images.digits import find_digit  # Other pictures do not wait for SciPy.

        digit, doubt = find_digit(image)
        return Doubtful.of(squeezed(Image.fromarray(digit), width, height), doubt)

    def doubts(self, classes: Sequence[str]) -> bool:
        """A model that went on to learn other signs may well have some that come in two parts."""
        return len(classes) <= 10 and all(name.isdigit() for name in classes)


def from_array(pixels: np.ndarray, name: str) -> Image.Image:
    """(H, W) or (H, W, C) values as a picture. Any but bytes are scaled as a deep file's are."""
    is_picture = pixels.ndim in (2, 3) and pixels.shape[2:] in ((), (1,), (3,), (4,))
    if pixels.dtype.kind not in "buif" or not is_picture or not pixels.size:
        raise ZooError(
            f"{name} has {pixels.dtype} values of shape {pixels.shape}, which are not a picture. "
            "Give (H, W) or (H, W, C) pixels with 1, 3 or 4 channels."
        )
    if not np.isfinite(pixels).all() or pixels.min() < pixels.max() / -10:
        raise ZooError(
            f"{name} has values that are negative or not finite. "
            "Give the pixels as they were before any centring or standardising."
        )
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    if pixels.dtype != np.uint8:
        pixels = in_byte_range(pixels.astype(np.float64).clip(min=0))
        pixels = pixels if pixels.ndim == 2 else pixels.round().astype(np.uint8)
    return Image.fromarray(pixels)
