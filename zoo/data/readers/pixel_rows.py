"""Tables with a row of pixels for each picture, as Kaggle keeps MNIST and its like."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from zoo.data.images.arrays import from_rows, in_pixel_range, row_shape
from zoo.data.readers.columns import Columns
from zoo.data.readers.layout import natural
from zoo.data.readers.names import is_emnist
from zoo.data.readers.sheets import Sheet, read_sheet
from zoo.errors import ZooError

_FEWEST_PIXELS = 16
_NUMBER = re.compile(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", re.IGNORECASE)


def pixel_rows(sheet: Sheet, label: str | None = None) -> tuple[np.ndarray, Columns] | None:
    """The (N, H, W, C) pictures of a table and its other columns; None if it holds no pixels.

    Columns without a header are called by their numbers, from 1. `label` may be one of those.
    """
    names, width = sheet.first, len(sheet.first)
    if width < _FEWEST_PIXELS:
        return _in_one_cell(sheet)
    are_numbers = sum(bool(_NUMBER.fullmatch(name)) for name in names) >= width - 1
    is_counter = names[-_FEWEST_PIXELS:] in (
        [str(end - back) for back in range(_FEWEST_PIXELS, 0, -1)]
        for end in range(width - 2, width + 2)
    )
    has_header = is_counter or not are_numbers
    # Pixel columns are named alike but for their numbers: pixel0, pixel1, or 1x1, 1x2.
    patterns = [re.sub(r"[\d.]+", "0", name) if has_header else "0" for name in names]
    usual, count = Counter(patterns).most_common(1)[0]
    if count < _FEWEST_PIXELS:
        return None
    pixels = [place for place, pattern in enumerate(patterns) if pattern == usual]
    if not has_header:
        names = [str(place + 1) for place in range(width)]
    if not row_shape(count) and row_shape(count - 1):
        ends = pixels[0], pixels[-1]
        place = next((end for end in ends if names[end] == label), None)
        pixels.remove(_end_with_labels(sheet, ends, names) if place is None else place)
    if not row_shape(len(pixels)):
        raise ZooError(
            f"{sheet.path} has {len(pixels):,} columns of pixels, which make no square picture. "
            "Save the pictures as an .npz file of shape (N, H, W)."
        )
    if has_header:  # A program may have sorted them as text: pixel1, pixel10, pixel100.
        pixels.sort(key=lambda place: natural(names[place]))
    others = sorted(set(range(width)).difference(pixels))
    columns = {names[at]: sheet.column(at, has_header) for at in others if names[at]}
    return from_rows(_numbers(sheet, pixels, has_header)), columns


def pictures_in(path: Path) -> np.ndarray:
    """The pictures of such a table in 0..255, for prediction. Any labels are passed over."""
    if not (found := pixel_rows(read_sheet(path))):
        raise ZooError(f"{path} has no rows of pixels. Give the pictures' files or their folder.")
    pictures = in_pixel_range(found[0], np.zeros(len(found[0])), str(path))
    pictures = pictures.round().astype(np.uint8, copy=False)
    return pictures.swapaxes(1, 2) if is_emnist(path) else pictures


def _end_with_labels(sheet: Sheet, ends: tuple[int, int], names: list[str]) -> int:
    """The first or the last column, whichever holds classes rather than a corner's pixels."""

    def could_be_classes(place: int) -> bool:
        values = set(sheet.column(place).tolist())
        if not all(map(_NUMBER.fullmatch, values - {""})):
            return True
        # Classes are numbered with few gaps, and there are fewer of them than grey levels.
        numbers = sorted(float(value) for value in values - {""})
        return 1 < len(numbers) < 200 and numbers[-1] - numbers[0] < 2 * len(numbers)

    first, last = map(could_be_classes, ends)
    if first and last:
        raise ZooError(
            f"The labels of {sheet.path} could be its first column or its last. "
            f"Give --label {names[ends[0]]} or --label {names[ends[1]]}."
        )
    return ends[last]


def _numbers(sheet: Sheet, places: list[int], has_header: bool) -> np.ndarray:
    import pandas as pd

    cells = sheet.body.iloc[:, places]
    if not all(dtype.kind in "iuf" for dtype in cells.dtypes):
        cells = cells.replace(",", ".", regex=True).apply(pd.to_numeric, errors="coerce")
    values = cells.to_numpy(np.float32)
    if not has_header:
        first = pd.to_numeric([sheet.first[place] for place in places], errors="coerce")
        values = np.vstack([first.astype(np.float32), values])
    if len(bad := np.argwhere(np.isnan(values))) or not len(values):
        where = f"row {bad[0, 0] + 1}, column {places[bad[0, 1]] + 1}" if len(bad) else "any row"
        raise ZooError(f"{sheet.path} has no number for a pixel in {where}. Mend or remove it.")
    return values


def _in_one_cell(sheet: Sheet) -> tuple[np.ndarray, Columns] | None:
    """A picture in a single cell, with spaces between its pixels, as FER-2013 has it."""
    for place, cell in enumerate(sheet.body.iloc[0] if len(sheet.body) else []):
        values = str(cell).split()
        if len(values) >= _FEWEST_PIXELS and all(map(_NUMBER.fullmatch, values)):
            try:
                cells = map(str, sheet.body.iloc[:, place])
                rows = np.loadtxt(cells, np.float32, ndmin=2)
            except ValueError as error:
                cause = str(error).split(";")[0]
                raise ZooError(f"{sheet.path} has a faulty picture: {cause}. Mend it.") from error
            if not row_shape(rows.shape[1]):
                return None
            others = {name: at for at, name in enumerate(sheet.first) if name and at != place}
            return from_rows(rows), {name: sheet.column(at) for name, at in others.items()}
    return None
