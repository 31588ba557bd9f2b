"""Data sets that came as arrays, brought to the size and colours of a trained model."""

from dataclasses import replace

import numpy as np
from PIL import Image

from zoo.data.dataset import Dataset
from zoo.data.form import InputForm
from zoo.data.images.methods import PictureMethod
from zoo.data.methods import method_of
from zoo.errors import ZooError


def conform(dataset: Dataset, form: InputForm, always: bool = False) -> Dataset:
    """`dataset` with its pictures brought to `form`, as if each had been read from a file.

    Samples that have the right shape stay as they are, unless `always` has the form's method
    applied to them too.
    """
    method = method_of(form)
    is_other_method = isinstance(method, PictureMethod) and dataset.form.method != form.method
    if dataset.form.shape == form.shape and not (always and is_other_method):
        return dataset
    if not (
        isinstance(method, PictureMethod)
        and method_of(dataset.form).gives_pixels
        and {form.shape[2], dataset.form.shape[2]} <= {1, 3}
    ):
        raise ZooError(
            f"{dataset.source} has samples of shape {dataset.form.shape}, but the model takes "
            f"{form.shape}. Use data of the model's kind."
        )

    def fitted(batch: np.ndarray) -> np.ndarray:
        pictures = [method.fit(_as_image(pixels, method.mode(form)), form) for pixels in batch]
        dtype = np.uint8 if batch.dtype == np.uint8 else np.float32
        return np.array(pictures, dtype).reshape(len(batch), *form.shape)

    splits = {name: split.map(fitted) for name, split in dataset.splits.items()}
    return replace(dataset, splits=splits, form=form)


def _as_image(pixels: np.ndarray, mode: str) -> Image.Image:
    if pixels.shape[2] == 3:
        return Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8)).convert(mode)
    return Image.fromarray(
        pixels[..., 0].astype(np.uint8 if pixels.dtype == np.uint8 else np.float32)
    )
