"""What the converters are told, and what they hand back."""

from dataclasses import dataclass
from functools import cache

import keras

from zoo.cards import Scores
from zoo.data.dataset import Split
from zoo.data.readers.arrays import read_mnist
from zoo.data.readers.imdb import Imdb


@dataclass(frozen=True)
class Hints:
    """What the user knows and the network does not hold.

    size:    the (height, width) of one upright image.
    upright: a toolbox network saw images as `imread` gives them, not transposed like its digits.
    """

    imdb: Imdb
    size: tuple[int, int] | None = None
    upright: bool = False


@dataclass(frozen=True)
class Network:
    """A converted network. `notes` say what was assumed about its inputs."""

    model: keras.Model
    scores: Scores
    recipe: str
    notes: list[str]


@cache
def mnist_digits() -> Split:
    """MNIST's training digits, which most of these networks were trained on."""
    return read_mnist().train
