"""Pictures as the samples of a data set."""

import hashlib
from collections.abc import Sequence

import numpy as np
from PIL import Image

from zoo.console import note
from zoo.data.form import InputForm
from zoo.data.hands.casia import named_hands
from zoo.data.images.arrays import channels_last, from_rows, in_pixel_range, row_shape
from zoo.data.images.cache import decoded
from zoo.data.images.decode import IMAGE_SUFFIXES
from zoo.data.methods import method_of
from zoo.data.readers.names import words
from zoo.data.samples import Inputs, Kind, Named, Samples

_MNIST_TEST_SHA256 = "6d87418db22cc8025d05968bec9bd5c3932904b23485740db143a061a2c9d161"


class Pictures(Kind):
    suffixes = IMAGE_SUFFIXES
    expected = "images, of shape (N, H, W) or (N, H, W, C),"

    def by_convention(self, files: Sequence[tuple[str, ...]]) -> Named:
        return named_hands(files)

    def is_stack(self, value: object) -> bool:
        if isinstance(value, list):
            return bool(value) and all(_is_picture(item) for item in value)
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "buif":
            return False
        return value.size > 8 and value.ndim > 1 and (value.ndim > 2 or min(value.shape) > 1)

    def samples_first(
        self, stack: np.ndarray, count: int, name: str, is_matlab: bool
    ) -> np.ndarray:
        if len(stack) != count or (is_matlab and stack.ndim > 2 and stack.shape[-1] == count):
            stack = np.moveaxis(stack, -1, 0)
        if not is_matlab or stack.ndim != 2 or not row_shape(stack.shape[1]):
            return stack
        # MATLAB flattens a picture column by column, but DeepLearnToolbox's own files do not.
        by_row = words(name)[-2:] in (("train", "x"), ("test", "x"), ("val", "x"))
        note(f"The pictures in {name} are read {'row by row' if by_row else 'column by column'}.")
        return from_rows(stack) if by_row else from_rows(stack).swapaxes(1, 2)

    def read(self, samples: Samples, form: InputForm, source: str) -> Inputs:
        if samples.names is not None:
            return decoded(samples.inputs, form, source)
        x = samples.inputs
        if isinstance(x, list) and len({getattr(one, "shape", id(one)) for one in x}) > 1:
            # PIL images, and arrays of several sizes, are brought to the form as files are.
            convert = method_of(form).convert
            pictures = [
                convert(one, f"Sample {row} of {source}", form) for row, one in enumerate(x)
            ]
            return Inputs(np.stack(pictures), form)
        x = in_pixel_range(channels_last(np.asarray(x), source), samples.splits, source)
        if samples.transposed:
            note(f"The pictures of {source} are stored transposed, and are turned upright.")
            x = x.swapaxes(1, 2)
        method = "digit" if _holds_mnist(x, samples.splits) else "squeeze"
        return Inputs(x, InputForm(method, x.shape[1:]))


def _is_picture(value: object) -> bool:
    return isinstance(value, Image.Image) or (isinstance(value, np.ndarray) and value.size > 3)


def _holds_mnist(x: np.ndarray, splits: np.ndarray) -> bool:
    """Whether a split is MNIST's test set. A model of such data cleans the digits it is given."""
    return x.shape[1:] == (28, 28, 1) and any(
        hashlib.sha256(x[splits == split].round().astype(np.uint8).tobytes()).hexdigest()
        == _MNIST_TEST_SHA256
        for split, count in zip(*np.unique(splits, return_counts=True), strict=True)
        if count == 10_000
    )
