"""Photos of hands as the inputs of a model, and as pictures to crop from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from zoo.data.dataset import Split
from zoo.data.form import InputForm
from zoo.data.hands.geometry import SIZE
from zoo.data.images.decode import as_displayed, decode
from zoo.data.images.margins import without_margins
from zoo.data.images.methods import PictureMethod, from_array
from zoo.data.images.resize import padded

FORM = InputForm("hand", (SIZE, SIZE, 3))

Source = Path | np.ndarray | Image.Image

# At this size, a hand of a sixth of the picture still fills most of the judge's crop.
_SEARCHED_SIDE = 720


class Subject(PictureMethod):
    """The picture without its plain margins, in its own proportions."""

    def resize(self, image: Image.Image, width: int, height: int) -> np.ndarray:
        return padded(without_margins(image), width, height)

    def probes(self, count: int, form: InputForm) -> np.ndarray:
        """Drawn hands, since a palm model answers 0.5 to anything else."""
        from zoo.data.hands.drawn import draw  # Prediction does not wait for SciPy.

        return np.stack([self.fit(Image.fromarray(x), form) for x in draw(count, seed=0).x])


class Picture(NamedTuple):
    """An upright RGB picture, and how many times as large its source is."""

    image: Image.Image
    scale: float


def open_picture(source: Source, name: str = "", at_least: int = _SEARCHED_SIDE) -> Picture:
    """A file, array or image. A JPEG is decoded just large enough for sides of `at_least`."""
    if isinstance(source, Path):
        image = decode(source, "RGB", at_least)
        return Picture(image.convert("RGB"), image.info["scale"])
    image = source if isinstance(source, Image.Image) else from_array(source, name)
    return Picture(as_displayed(image, "RGB").convert("RGB"), 1.0)


def picture_of(samples: Split, row: int) -> Image.Image:
    """A sample in all its detail: read again from its file, if it has one."""
    if samples.paths is not None and samples.paths[row]:
        return open_picture(Path(samples.paths[row])).image
    return Image.fromarray(samples.inputs(np.intp(row)).round().astype(np.uint8))
