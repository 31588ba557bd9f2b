"""Matrices and recordings as the samples of a data set."""

from pathlib import Path
from typing import Any

import numpy as np

from zoo.console import note, track
from zoo.data.dataset import Dataset
from zoo.data.form import InputForm
from zoo.data.samples import Inputs, Kind, Samples
from zoo.data.spd.descriptors import descriptors
from zoo.data.spd.epoch_tables import epoch_table
from zoo.data.spd.index import read_index
from zoo.data.spd.matrices import SUFFIXES, as_numbers, is_matrix, is_symmetric, read_array
from zoo.data.spd.samples import as_inputs
from zoo.errors import ZooError
from zoo.files import MAX_BYTES


class Matrices(Kind):
    suffixes = SUFFIXES
    expected = "matrices or recordings, of shape (N, n, n) or (N, channels, time),"
    labels_in_names = True

    def by_index(self, path: Path, variables: dict[str, Any]) -> Samples | None:
        return read_index(path, variables)

    def own_format(
        self, source: object, form: InputForm, label: str | None, group: str | None
    ) -> Samples | None:
        return epoch_table(source, form, label, group)

    def from_digits(self, digits: Dataset) -> Dataset:
        return descriptors(digits)

    def is_stack(self, value: object) -> bool:
        """An array of three axes, or four with bands; or a MATLAB cell of matrices."""
        if isinstance(value, list):
            return bool(value) and all(is_matrix(item) and item.ndim == 2 for item in value)
        return isinstance(value, np.ndarray) and value.ndim in (3, 4) and value.size > 0

    def samples_first(
        self, stack: np.ndarray, count: int, name: str, is_matlab: bool
    ) -> np.ndarray:
        last = np.moveaxis(stack, -1, 0)
        if len(stack) != len(last):
            stack = stack if len(stack) == count else last
        elif stack.ndim == 3:
            first_fits, last_fits = (sum(map(is_symmetric, x)) for x in (stack, last))
            stack = last if (last_fits, is_matlab) > (first_fits, not is_matlab) else stack
        if stack.ndim == 4 and stack.shape[1] == stack.shape[2] != stack.shape[3]:
            return np.moveaxis(stack, 3, 1)  # (N, n, n, bands) -> (N, bands, n, n)
        return stack

    def read(self, samples: Samples, form: InputForm, source: str) -> Inputs:
        arrays: Any = samples.inputs
        if samples.names is not None:
            arrays = [read_array(Path(path)) for path in track(arrays, "Reading", len(arrays))]

        def place(row: int) -> str:
            if samples.names is not None:
                return samples.inputs[row]
            return f"Sample {row + 1} of {len(samples)} in {samples.inputs_from} of {source}"

        if isinstance(arrays, list):  # Stacking would hide which one is of another type.
            for row, sample in enumerate(arrays):
                if sample.dtype.kind not in "buif":
                    as_numbers(sample, place(row))
        rows, columns = np.median([x.shape[-2:] for x in arrays], axis=0).astype(int)
        if 8 * rows**2 * len(arrays) > MAX_BYTES and rows <= 2 * columns:
            raise ZooError(
                f"{source} has {len(arrays):,} samples of {rows:,} rows. "
                f"The limit is {MAX_BYTES // 2**30} GiB of matrices."
            )
        store, form = as_inputs(arrays, place, form, samples.form)
        if form.method != "matrix":
            note(f"Reading {source} as recordings of {form.shape[0]} channels.")
        return Inputs(store, form)
