"""How a file becomes one input of a model."""

from dataclasses import dataclass
from typing import Literal

Method = Literal["squeeze", "subject", "digit", "matrix", "signal", "descriptor"]


@dataclass(frozen=True)
class InputForm:
    """The shape of one input, and the method that brings a file to it.

    squeeze:    a picture, resized to (H, W, C) whatever its proportions.
    subject:    a picture, without plain margins, fitted into (H, W, C) with its proportions kept.
    digit:      a picture of a handwritten digit, cleaned to look like MNIST's.
    matrix:     an (n, n) SPD matrix, read from a `.npy` or `.mat` file.
    signal:     a (channels, time) recording in such a file, whose covariance is the input.
    descriptor: a picture of a digit, cleaned and summed up as an (n, n) covariance matrix.
    """

    method: Method
    shape: tuple[int, ...]

    @property
    def is_matrix(self) -> bool:
        return self.method in ("matrix", "signal", "descriptor")
