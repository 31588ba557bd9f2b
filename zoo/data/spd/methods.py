"""Matrices, recordings and digits as the float64 inputs of an SPD model."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from zoo.data.form import Doubtful, InputForm, Method, doubt_of
from zoo.data.images.methods import DIGIT, Digit
from zoo.data.spd.descriptors import describe
from zoo.data.spd.epochs import is_epochs, is_fif, read_epochs, trials_for
from zoo.data.spd.matrices import SUFFIXES, as_numbers, as_spd, is_symmetric, read_array
from zoo.data.spd.samples import as_matrices, as_recordings, padded
from zoo.errors import ZooError


class Array(Method):
    """Numbers in the form's shape, from a `.npy` or `.mat` file. The model gives them meaning."""

    suffixes: ClassVar[Collection[str]] = SUFFIXES
    reads_pictures = gives_pixels = False
    noun = "arrays"

    def read(self, path: Path, form: InputForm) -> np.ndarray:
        return self.from_array(self.contents(path, form, len(form.shape) > 2), str(path), form)

    def convert(self, value: object, name: str, form: InputForm) -> np.ndarray:
        return self.from_array(np.asarray(value), name, form)

    def contents(self, path: Path, form: InputForm, may_be_stack: bool) -> np.ndarray:
        return read_array(path, may_be_stack)

    def from_array(self, array: np.ndarray, name: str, form: InputForm) -> np.ndarray:
        _require(array.shape == form.shape, array, name, _by(form.shape))
        return as_numbers(array, name)

    def is_stack(self, array: np.ndarray, form: InputForm) -> bool:
        return array.ndim == len(form.shape) + 1

    def unpack(self, source: object, form: InputForm) -> np.ndarray | None:
        if not isinstance(source, Path):
            return None
        try:
            array = self.contents(source, form, may_be_stack=True)
        except ZooError:
            return None  # It is read again as one input, which gets the error as its answer.
        if not self.is_stack(array, form):
            return None
        # MATLAB's users count samples along the last axis.
        axes = len(form.shape)
        comes_last = array.shape[1 : 1 + axes] != form.shape == array.shape[:axes]
        return np.moveaxis(array, -1, 0) if comes_last else array

    def probes(self, count: int, form: InputForm) -> np.ndarray:
        return np.random.default_rng(0).normal(size=(count, *form.shape))


class Matrix(Array):
    """An SPD matrix, or one for each band."""

    noun = "matrices"

    def from_array(self, array: np.ndarray, name: str, form: InputForm) -> np.ndarray:
        # A recording with the right channels gets the better advice, to save its covariance.
        _require(array.shape[:-1] == form.shape[:-1], array, name, _by(form.shape))
        return as_matrices(array[None], lambda _: name)[0]

    def probes(self, count: int, form: InputForm) -> np.ndarray:
        size = form.shape[-1]
        signals = np.random.default_rng(0).normal(size=(count, *form.shape[:-1], 2 * size))
        return signals @ signals.mT / (2 * size)


class Recording(Array):
    """A (channels, time) recording of any length. The form's shape is (channels,)."""

    suffixes = (*SUFFIXES, ".fif")
    noun = "recordings"

    def contents(self, path: Path, form: InputForm, may_be_stack: bool) -> np.ndarray:
        if is_fif(path):
            return trials_for(read_epochs(path), form, str(path))
        return read_array(path, may_be_stack)

    def from_array(self, array: np.ndarray, name: str, form: InputForm) -> np.ndarray:
        channels = form.shape[0]
        _require(array.shape[:-1] == (channels,), array, name, f"{channels} channels by time")
        return as_recordings(array[None], lambda _: name)[0]

    def is_stack(self, array: np.ndarray, form: InputForm) -> bool:
        return array.ndim == 3

    def unpack(self, source: object, form: InputForm) -> np.ndarray | None:
        return trials_for(source, form) if is_epochs(source) else super().unpack(source, form)

    def stack(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return padded(inputs)

    def probes(self, count: int, form: InputForm) -> np.ndarray:
        return np.random.default_rng(0).normal(size=(count, form.shape[0], 256))


class Signal(Recording):
    """The covariance of a recording, for a model that takes that. A covariance stays as it is."""

    def from_array(self, array: np.ndarray, name: str, form: InputForm) -> np.ndarray:
        recording = super().from_array(array, name, form)
        return as_spd(recording, name, is_signal=not is_symmetric(recording))

    def probes(self, count: int, form: InputForm) -> np.ndarray:
        return Matrix().probes(count, form)


class Descriptor(Matrix):
    """A picture of a digit, cleaned and summed up as a covariance matrix; or that matrix."""

    suffixes = Digit.suffixes
    reads_pictures = True

    def read(self, path: Path, form: InputForm) -> np.ndarray:
        if path.suffix.lower() in SUFFIXES:
            return super().read(path, form)
        return _described(Digit().read(path, DIGIT))

    def convert(self, value: object, name: str, form: InputForm) -> np.ndarray:
        if isinstance(value, np.ndarray) and value.shape == form.shape and is_symmetric(value):
            return super().convert(value, name, form)
        return _described(Digit().convert(value, name, DIGIT))

    def is_stack(self, array: np.ndarray, form: InputForm) -> bool:
        return Digit().is_stack(array, DIGIT)

    def doubts(self, classes: Sequence[str]) -> bool:
        return Digit().doubts(classes)


def _described(digit: np.ndarray) -> np.ndarray:
    return Doubtful.of(describe(np.asarray(digit)[None])[0], doubt_of(digit))


def _by(shape: Sequence[int]) -> str:
    return " by ".join(map(str, shape))


def _require(fits: bool, array: np.ndarray, name: str, expected: str) -> None:
    if not fits:
        raise ZooError(f"{name} has shape {array.shape}, but the model takes {expected}.")
