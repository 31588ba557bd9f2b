"""Pictures as the inputs of a model, for training, evaluation and prediction alike."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.data.dataset import Dataset
from zoo.data.decoder import decode
from zoo.data.form import InputForm
from zoo.data.margins import without_margins
from zoo.errors import ZooError

# Decoding at twice the final size hides the coarse filter of a JPEG's reduced decoding.
_OVERSAMPLING = 2
_DIGIT_PHOTO_SIDE = 360


def read_image(path: Path | str, form: InputForm) -> np.ndarray:
    """The picture as (H, W, C) upright pixels in 0..255: uint8, or float32 from a deep file."""
    is_digit = form.method == "digit"
    at_least = _DIGIT_PHOTO_SIDE if is_digit else _OVERSAMPLING * max(form.shape[:2])
    return _fit(decode(path, _mode(form), at_least), form)


def open_upright(path: Path | str, at_least: int) -> Image.Image:
    """The picture in RGB for showing, reduced while its sides stay `at_least` pixels long."""
    image = decode(path, "RGB", at_least).convert("RGB")
    return image.reduce(max(1, min(image.size) // at_least))


def conform(dataset: Dataset, form: InputForm) -> Dataset:
    """`dataset` with its pictures brought to `form`, as if each had been read from a file.

    Samples that have the right shape stay as they are.
    """
    if dataset.form.shape == form.shape:
        return dataset
    if (
        form.is_matrix
        or dataset.form.is_matrix
        or not {form.shape[2], dataset.form.shape[2]} <= {1, 3}
    ):
        raise ZooError(
            f"{dataset.source} has samples of shape {dataset.form.shape}, but the model takes "
            f"{form.shape}. Use data of the model's kind."
        )
    splits = {}
    for name, split in dataset.splits.items():
        x = np.empty(
            (len(split), *form.shape), np.uint8 if split.x.dtype == np.uint8 else np.float32
        )
        for row, pixels in enumerate(split.x):
            x[row] = _fit(_as_image(pixels, _mode(form)), form)
        splits[name] = replace(split, x=x)
    return replace(dataset, splits=splits, form=form)


def _mode(form: InputForm) -> str:
    return "RGB" if form.shape[2] == 3 and form.method != "digit" else "L"


def _as_image(pixels: np.ndarray, mode: str) -> Image.Image:
    if pixels.shape[2] == 3:
        return Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8)).convert(mode)
    return Image.fromarray(
        pixels[..., 0].astype(np.uint8 if pixels.dtype == np.uint8 else np.float32)
    )


def _fit(image: Image.Image, form: InputForm) -> np.ndarray:
    height, width, channels = form.shape
    if form.method == "digit":
        from zoo.data.digits import clean_digit  # Imports SciPy, which other photos do not need.

        image = Image.fromarray(clean_digit(image))
    if form.method == "subject":
        pixels = _padded(without_margins(image), width, height)
    else:
        pixels = _squeezed(image, width, height)
    return pixels if pixels.shape[2] == channels else pixels.repeat(channels, axis=2)


def _squeezed(image: Image.Image, width: int, height: int) -> np.ndarray:
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
    pixels = pixels.reshape(height, width, -1)
    return pixels.clip(0, 255) if image.mode == "F" else pixels


def _padded(image: Image.Image, width: int, height: int) -> np.ndarray:
    """The picture in its own proportions, on the median colour of its border.

    Opposite margins are equal, so that a mirrored picture gives exactly the mirrored result.
    """
    scale = min(width / image.width, height / image.height)
    left = min(round((width - scale * image.width) / 2), (width - 1) // 2)
    top = min(round((height - scale * image.height) / 2), (height - 1) // 2)
    inner = _squeezed(image, width - 2 * left, height - 2 * top)
    if left == top == 0:
        return inner
    border = np.sort(np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]]), axis=0)
    pixels = np.full((height, width, inner.shape[2]), border[len(border) // 2])
    pixels[top : height - top, left : width - left] = inner
    return pixels
