"""Keras models that have no card, because they were saved elsewhere."""

from functools import partial
from pathlib import Path

import keras
import numpy as np

from zoo.backend import keras_defaults
from zoo.cards import Card
from zoo.data.form import InputForm
from zoo.data.images.methods import DIGIT
from zoo.errors import UsageError
from zoo.inference.classifier import Classifier
from zoo.inference.readings import (
    PIXELS_QUESTION,
    Foreign,
    Layout,
    and_inverted,
    mnist_scalings,
    readings,
)
from zoo.metrics import as_probabilities
from zoo.models.foreign import PIXEL_RANGES, UNSCALED, Scaling, as_classifier, scales_pixels
from zoo.models.head import score_kind

_UNIT_COLUMNS = Scaling("pixels after keras.utils.normalize(x, axis=1)", unit_columns=True)


def from_keras(
    model: keras.Model,
    form: InputForm,
    name: str,
    pixels: str | None = None,
    upright: bool | None = None,
) -> Foreign:
    """The readings of a picture classifier. The options are those of `zoo.convert`."""
    is_square = form.shape[0] == form.shape[1]
    if upright is False and not is_square:
        raise UsageError(f"--transposed needs square pictures, and {name} takes {form.shape[:2]}.")
    layouts = [] if upright is False else [Layout(partial(as_classifier, model, form))]
    if is_square and not upright:  # EMNIST's files, for one, hold their pictures transposed.
        layouts.append(Layout(partial(as_classifier, model, form, transposed=True), "transposed"))
    if pixels:
        scalings = likely = [PIXEL_RANGES[pixels]]
    else:
        scalings = list(PIXEL_RANGES.values())
        likely = [UNSCALED] if scales_pixels(model) else scalings
    others = and_inverted(scalings)
    if not pixels and form.shape == DIGIT.shape:
        others += [*and_inverted([_UNIT_COLUMNS]), *mnist_scalings()]
    usual = readings(layouts[:1], likely)
    unusual = [reading for reading in readings(layouts, others) if reading not in usual]
    return Foreign(name, score_kind(layouts[0].unscaled), usual, unusual, [PIXELS_QUESTION])


def without_pixels(model: keras.Model, form: InputForm) -> tuple[keras.Model, Card]:
    """A model of something other than pictures, whose inputs are given to it as they are."""
    model = as_classifier(model, form)
    classes = tuple(map(str, range(model.output_shape[1])))
    return model, Card(classes, form, score_kind(model), "unknown data")


class Unsettled(Classifier):
    """A model whose scaling is not known. It answers as long as every reading of it agrees."""

    def __init__(self, foreign: Foreign, path: Path | None) -> None:
        layout = foreign.likely[0].layout
        super().__init__(foreign.card(layout.form), path, layout.unscaled)
        self.foreign = foreign

    def outputs(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with keras_defaults():
            scores = np.array([reading.scores(x) for reading in self.foreign.likely])
        labels = scores.argmax(axis=2)  # (readings, N)
        if (labels != labels[0]).any():
            raise self.foreign.question(f"zoo-convert {self.path or 'SAVED.keras'} NEW.keras")
        confidences = [as_probabilities(part, self.card.scores).max(axis=1) for part in scores]
        least_sure = scores[np.argmin(confidences, axis=0), np.arange(len(x))]
        return least_sure, least_sure
