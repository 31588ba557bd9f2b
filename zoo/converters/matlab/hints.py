"""What the user tells the MATLAB converters."""

from dataclasses import dataclass

from zoo.data.readers.imdb import Imdb

SIZE_QUESTION = ("how large its images were", "--size HxW")


@dataclass(frozen=True)
class Hints:
    """What the user knows and the network does not hold. None means that they have not said.

    name:    what to call the network in a sentence.
    size:    the (height, width) of one upright image.
    upright: a toolbox network saw images as `imread` gives them, not transposed like its digits.
    pixels:  the range of the pixels in training, a key of `PIXEL_RANGES`.
    """

    name: str
    imdb: Imdb
    size: tuple[int, int] | None = None
    upright: bool | None = None
    pixels: str | None = None
