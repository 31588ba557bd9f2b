"""Matrices, recordings and digits as the (n, n) float64 inputs of an SPD model."""

from collections.abc import Collection
from pathlib import Path
from typing import ClassVar

import numpy as np

from zoo.data.form import InputForm, Method
from zoo.data.images.methods import DIGIT, Digit
from zoo.data.spd.descriptors import describe
from zoo.data.spd.matrices import SUFFIXES, as_spd, is_symmetric, read_array
from zoo.errors import ZooError


class Matrix(Method):
    """An SPD matrix, from a `.npy` or `.mat` file."""

    suffixes: ClassVar[Collection[str]] = SUFFIXES
    reads_pictures = gives_pixels = False
    noun = "matrices"

    def read(self, path: Path, form: InputForm) -> np.ndarray:
        return self.from_array(read_array(path), str(path), form)

    def convert(self, value: object, name: str, form: InputForm) -> np.ndarray:
        return self.from_array(np.asarray(value), name, form)

    def from_array(self, array: np.ndarray, name: str, form: InputForm) -> np.ndarray:
        is_signal, size = self.is_signal(array), form.shape[0]
        if array.ndim != 2 or len(array) != size:
            raise ZooError(
                f"{name} has shape {array.shape}, but the model takes {size} "
                f"{'channels by time' if is_signal else f'by {size}'}."
            )
        return as_spd(array, name, is_signal)

    def is_signal(self, array: np.ndarray) -> bool:
        return False

    def is_stack(self, array: np.ndarray, form: InputForm) -> bool:
        return array.ndim == 3

    def probes(self, count: int, form: InputForm) -> np.ndarray:
        size = form.shape[0]
        signals = np.random.default_rng(0).normal(size=(count, size, 2 * size))
        return signals @ signals.mT / (2 * size)


class Signal(Matrix):
    """The covariance of a (channels, time) recording. A covariance itself is taken as it is."""

    noun = "recordings"

    def is_signal(self, array: np.ndarray) -> bool:
        return not is_symmetric(array)


class Descriptor(Matrix):
    """A picture of a digit, cleaned and summed up as a covariance matrix; or that matrix."""

    suffixes = Digit.suffixes
    reads_pictures = True

    def read(self, path: Path, form: InputForm) -> np.ndarray:
        if path.suffix.lower() in SUFFIXES:
            return super().read(path, form)
        return describe(Digit().read(path, DIGIT)[None])[0]

    def convert(self, value: object, name: str, form: InputForm) -> np.ndarray:
        if isinstance(value, np.ndarray) and value.shape == form.shape and is_symmetric(value):
            return super().convert(value, name, form)
        return describe(Digit().convert(value, name, DIGIT)[None])[0]

    def is_stack(self, array: np.ndarray, form: InputForm) -> bool:
        return Digit().is_stack(array, DIGIT)
