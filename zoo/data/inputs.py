"""From files to a model's inputs, whichever form it takes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from zoo.data.form import InputForm
from zoo.errors import ZooError


def input_files(inputs: Sequence[str | Path], form: InputForm) -> list[str]:
    """`inputs`, with each folder replaced by the files in it. One without any stays, to fail."""
    from zoo.data.layout import IMAGE_SUFFIXES, image_files

    suffixes = {".npy", ".mat"} if form.method in ("matrix", "signal") else IMAGE_SUFFIXES
    files: list[str] = []
    for given in inputs:
        found = image_files(Path(given), suffixes) if Path(given).is_dir() else []
        files += map(str, found) if found else [str(given)]
    return files


def read_inputs(paths: list[str], form: InputForm) -> Iterator[np.ndarray | ZooError]:
    """One input for each file, in order, or the reason why there is none."""
    if not form.is_matrix and len(paths) > 1:
        from zoo.data.folders import read_images

        yield from read_images(paths, form)
        return
    for path in paths:
        try:
            yield read_input(Path(path), form)
        except ZooError as error:
            yield error


def read_input(path: Path, form: InputForm) -> np.ndarray:
    if path.is_dir():
        raise ZooError(f"{path} is a folder with no files that this model reads.")
    if form.is_matrix:
        from zoo.data.matrices import read_matrix

        return read_matrix(path, form)
    from zoo.data.images import read_image

    return read_image(path, form)
