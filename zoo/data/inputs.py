"""From whatever is given for prediction to a model's inputs: files, folders, arrays and images."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from zoo.data.form import InputForm
from zoo.data.methods import method_of
from zoo.data.parallel import read_files
from zoo.data.readers.layout import image_files
from zoo.errors import UsageError, ZooError


class Input(NamedTuple):
    """One thing to answer. `name` is its path, or its place among the inputs if it is no file."""

    name: str
    value: Path | np.ndarray | Image.Image


def list_inputs(given: Iterable[object], form: InputForm) -> list[Input]:
    """Each single input: folders, lists and stacks of arrays are opened up, in order."""
    inputs: list[Input] = []
    for value in _flattened(given, form):
        if not isinstance(value, str):
            inputs.append(Input(f"input {len(inputs)}", value))
        elif (stack := method_of(form).unpack(Path(value), form)) is None:
            inputs.append(Input(value, Path(value)))
        else:
            inputs += [Input(f"{value}[{row}]", sample) for row, sample in enumerate(stack)]
    return inputs


def read_inputs(inputs: Sequence[Input], form: InputForm) -> Iterator[np.ndarray | ZooError]:
    """Each input in `form`, in order, or the reason why it cannot be brought to it."""
    for are_files, group in groupby(inputs, lambda one: isinstance(one.value, Path)):
        if are_files:
            yield from read_files([one.name for one in group], form)
            continue
        for name, value in group:
            try:
                yield method_of(form).convert(value, name, form)
            except ZooError as error:
                yield error


def _flattened(given: Iterable, form: InputForm) -> Iterator[str | np.ndarray | Image.Image]:
    method = method_of(form)
    for value in given:
        if isinstance(value, str | os.PathLike):
            # A folder with nothing to read stays in the list, so that it gets an error.
            files = image_files(Path(value), method.suffixes) if Path(value).is_dir() else []
            yield from map(str, files) if files else [os.fspath(value)]
        elif isinstance(value, Image.Image):
            yield value
        elif (stack := method.unpack(value, form)) is not None:
            yield from stack
        elif hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind not in "OU":
            yield from array if method.is_stack(array, form) else [array]
        elif isinstance(value, Iterable):
            yield from _flattened(value, form)
        else:
            raise UsageError(
                f"A value of type {type(value).__name__} cannot be predicted. "
                "Give paths, arrays, PIL images, or lists of them."
            )
