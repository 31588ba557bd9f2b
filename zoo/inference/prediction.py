"""`zoo.predict`: answers for files, arrays and images."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo.inference.answers import Answers, Failure, Prediction
from zoo.inference.classifier import Classifier
from zoo.inference.opening import open_model

if TYPE_CHECKING:
    import keras


def predict(
    model: str | Path | Classifier | keras.Model,
    *inputs: Any,
    mirrored: bool = False,
    pretrained: bool = False,
    stream: bool = False,
) -> Iterable[Prediction | Failure]:
    """A list with an answer for each input, in order. One that cannot be read gets a `Failure`.

    model:      a `.keras` file, a run folder, a recipe's name, or the result of `zoo.open_model`
                or `zoo.load`.
    inputs:     paths of files or folders, PIL images, arrays, stacks of arrays, or lists of any of
                these. A picture is (H, W) or (H, W, C), and is treated as a file of it would be.
    mirrored:   the photos are mirror images, as many selfies are.
    pretrained: for a name, use the shipped weights even if there is a run of it.
    stream:     give an iterator in place of the list, so that the answers need not all be kept.
    """
    answers = open_model(model, pretrained=pretrained).answers(inputs, mirrored)
    return answers if stream else Answers(answers)
