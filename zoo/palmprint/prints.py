"""From picture files to the codes of their palms."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from zoo.console import track
from zoo.data.hands.sides import CLASSES
from zoo.data.images.decode import decode
from zoo.errors import ZooError
from zoo.inference.answers import Failure, Prediction
from zoo.inference.opening import open_model
from zoo.inference.regions import palm_region, require_regions, why_no_region
from zoo.palmprint.codes import SIDE, encode


class Print(NamedTuple):
    """A palm's code, and its side if the model is sure of it."""

    code: np.ndarray
    side: int | None = None


class NoPrint(NamedTuple):
    """A file that gave no region, and why."""

    input: str
    reason: str
    unreadable: bool = False


class PrintReader:
    """`model` finds the regions. Without one, the pictures are regions already."""

    def __init__(self, model: str | Path | None) -> None:
        self.cropped = model is None
        self._classifier = None if model is None else open_model(model)
        if self._classifier:
            require_regions(self._classifier)

    def read(self, paths: list[str]) -> list[Print | NoPrint]:
        if self._classifier:
            answers = self._classifier.answers(paths, mirrored=False)
            return list(track(map(_from_answer, answers), "Finding regions", len(paths)))
        with ThreadPoolExecutor(2) as pool:
            return list(track(pool.map(_from_region, paths), "Reading regions", len(paths)))


def _from_answer(answer: Prediction | Failure) -> Print | NoPrint:
    if isinstance(answer, Failure):
        return NoPrint(answer.input, answer.error, unreadable=True)
    if not (region := palm_region(answer, SIDE)):
        return NoPrint(answer.input, why_no_region(answer))
    return _encoded(answer.input, region, None if answer.unsure else CLASSES.index(answer.label))


def _from_region(path: str) -> Print | NoPrint:
    try:
        return _encoded(path, decode(path, "L", 2 * SIDE), None)
    except ZooError as error:
        return NoPrint(path, str(error), unreadable=True)


def _encoded(path: str, region: Image.Image, side: int | None) -> Print | NoPrint:
    code = encode(region)
    return NoPrint(path, "the region is blank") if code is None else Print(code, side)
